#include "fabricprobe/judge/blame.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace fabricprobe {
namespace {

/// How often a part passed and failed.
struct PartRecord {
  Part part;
  std::size_t good = 0;
  std::vector<const PathOutcome*> bad;
};
using PartRecords = std::map<std::string_view, PartRecord>;

/// A fault that comes and goes lets a path pass now and then. But where the other parts of its paths fail as
/// often, as hosts do across a weak spine, it is not this part's.
bool is_cleared(std::string_view name, const PartRecords& records) {
  const PartRecord& own = records.at(name);
  const auto as_often = [&](const std::string& other) {
    return other != name && 2 * records.at(other).bad.size() > own.bad.size();
  };
  return own.good > 0 &&
         (own.bad.size() <= 2 * own.good || std::ranges::any_of(own.bad, [&](const PathOutcome* path) {
            return std::ranges::any_of(path->parts, as_often);
          }));
}

}  // namespace

std::vector<Suspect> find_suspects(const std::vector<std::vector<Part>>& bad_paths) {
  std::map<Part, std::set<std::size_t>> unexplained;
  std::set<Part> certain;
  for (std::size_t i = 0; i < bad_paths.size(); ++i) {
    for (const Part part : bad_paths[i]) unexplained[part].insert(i);
    if (bad_paths[i].size() == 1) certain.insert(bad_paths[i].front());
  }

  std::vector<Suspect> found;
  while (!unexplained.empty()) {
    const auto [likeliest, paths] = *std::ranges::max_element(unexplained, {}, [&](const auto& entry) {
      return std::pair(certain.contains(entry.first), entry.second.size());
    });
    Suspect& suspect = found.emplace_back(Suspect{.bad_paths = {paths.begin(), paths.end()}});
    for (const Part part : bad_paths[*paths.begin()]) {
      if (unexplained.at(part) == paths) suspect.parts.push_back(part);
    }
    std::ranges::sort(suspect.parts);
    for (const std::size_t i : paths) {
      for (const Part part : bad_paths[i]) {
        if (unexplained[part].erase(i); unexplained[part].empty()) unexplained.erase(part);
      }
    }
  }
  return found;
}

std::vector<Culprit> blame(const std::vector<PathOutcome>& paths) {
  PartRecords records;
  for (const PathOutcome& path : paths) {
    for (const std::string& name : path.parts)
      path.bad ? records[name].bad.push_back(&path) : void(++records[name].good);
  }
  std::vector<std::string_view> names;
  for (auto& [name, record] : records) {
    if (is_cleared(name, records)) continue;
    record.part = Part(names.size());
    names.push_back(name);
  }

  std::vector<std::vector<Part>> uncleared(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (const std::string& name : std::set(paths[i].parts.begin(), paths[i].parts.end())) {
      if (paths[i].bad && records.at(name).part.valid()) uncleared[i].push_back(records.at(name).part);
    }
  }

  std::vector<Culprit> culprits;
  for (const Suspect& suspect : find_suspects(uncleared)) {
    Culprit& culprit = culprits.emplace_back(Culprit{.bad_paths = suspect.bad_paths});
    for (const Part part : suspect.parts) culprit.parts.emplace_back(names[part]);
    const PartRecord& own = records.at(culprit.parts[0]);
    const auto fits_worse = [&](const std::string& name) {
      const PartRecord& other = records.at(name);
      return &other == &own || other.good > 0 || other.bad.size() < own.bad.size();
    };
    culprit.proven =
        culprit.parts.size() == 1 && std::ranges::count_if(culprit.bad_paths, [&](std::size_t i) {
                                       return std::ranges::all_of(paths[i].parts, fits_worse);
                                     }) >= 2;
  }
  return culprits;
}

std::vector<std::string> sole_causes(const std::vector<PathOutcome>& paths) {
  const std::vector<Culprit> culprits = blame(paths);
  const bool explains_all = !culprits.empty() && std::ssize(culprits[0].bad_paths) ==
                                                     std::ranges::count(paths, true, &PathOutcome::bad);
  return explains_all ? culprits[0].parts : std::vector<std::string>();
}

}  // namespace fabricprobe
