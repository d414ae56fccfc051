#include "fabricprobe/isolate/evidence.hpp"

#include <algorithm>

namespace fabricprobe {
namespace {

std::set<Part> parts_of(const std::vector<Fault>& faults) {
  std::set<Part> parts;
  for (const Fault& fault : faults) parts.insert(fault.parts.begin(), fault.parts.end());
  return parts;
}

std::size_t count_among(const std::vector<Part>& parts, const std::set<Part>& wholes) {
  return std::ranges::count_if(parts, [&](Part part) { return wholes.contains(ProbeMap::whole(part)); });
}

}  // namespace

bool Fault::hidden() const {
  return std::ranges::all_of(paths, [](const PathRecord* record) { return record->path.hidden; });
}

bool Fault::unsteady() const {
  return std::ranges::count(paths, Condition::unsteady, &PathRecord::condition) > 0;
}

bool Fault::silent() const {
  return std::ranges::any_of(paths, [](const PathRecord* record) {
    return record->condition == Condition::slow && record->level <= Reading::silent;
  });
}

Evidence::Evidence(const ProbeMap& map, double noise)
    : map_(&map), tolerance_{noise}, parts_(map.part_count()) {}

PathRecord& Evidence::record_of(const Path& path) {
  const auto [found, added] = records_.try_emplace({path.from, path.to}, PathRecord{path});
  for (const Part part : path.parts) {
    if (added) parts_[part].paths.push_back(&found->second);
  }
  return found->second;
}

const PathRecord* Evidence::find(const Path& path) const {
  const auto found = records_.find({path.from, path.to});
  return found == records_.end() ? nullptr : &found->second;
}

void Evidence::add(const Path& path, const Reading& reading) {
  PathRecord& record = record_of(path);
  const bool was_watched = record.watched;
  record.add(reading, tolerance_);
  const bool good = record.condition == Condition::good;
  for (const Part part : path.parts) {
    auto& [best, second] = parts_[part].best;
    const double level = reading.level + (map_->is_nic(part) ? reading.allowance : 0);
    second = std::max(second, std::min(best, level));
    best = std::max(best, level);
    parts_[part].watched += static_cast<int>(record.watched) - static_cast<int>(was_watched);
  }
  unsettled_[{path.from, path.to}] = &record;
  if (good && record.retests >= record.retests_wanted) unsettled_.erase({path.from, path.to});
}

bool Evidence::is_cleared(const Path& path) const {
  return std::ranges::all_of(path.parts, [&](Part part) { return is_cleared(part); });
}

std::vector<double> Evidence::levels_across(Part part) const {
  std::vector<double> levels;
  for (const PathRecord* record : parts_[part].paths)
    std::ranges::transform(record->readings, std::back_inserter(levels), &Reading::level);
  return levels;
}

std::vector<Part> Evidence::always_slow(const PathRecord& record) const {
  std::vector<Part> parts = record.path.parts;
  const double worst = std::ranges::min(record.readings, {}, &Reading::level).level;
  const double clears = tolerance_.clears(record.level < tolerance_.slow() ? record.level : worst);
  std::erase_if(parts, [&](Part part) { return ceiling(part) >= clears; });
  return parts;
}

std::vector<Part> Evidence::in_doubt(const PathRecord& record) const {
  std::vector<Part> parts = record.condition == Condition::slow ? always_slow(record) : std::vector<Part>();
  if (parts.empty())
    std::ranges::copy_if(record.path.parts, std::back_inserter(parts),
                         [&](Part p) { return parts_[p].watched == 0; });
  return parts;
}

/// Healthy paths differ a little by their length, so it takes more to accuse one that no part explains.
bool Evidence::is_confirmed(const PathRecord& record) const {
  constexpr double more = 1.5;
  return record.bad() && (record.level < more * tolerance_.slow() || !always_slow(record).empty());
}

std::vector<Fault> Evidence::faults() const {
  std::vector<const PathRecord*> bad;
  std::vector<std::vector<Part>> doubts;
  Fault unexplained;
  for (const auto& [ends, record] : unsettled_) {
    if (!is_confirmed(*record)) continue;
    bad.push_back(record);
    std::vector<Part>& parts = doubts.emplace_back(in_doubt(*record));
    std::ranges::transform(parts, parts.begin(), ProbeMap::whole);
    if (parts.empty()) unexplained.paths.push_back(record);
  }

  std::vector<Fault> faults;
  for (const Suspect& suspect : find_suspects(doubts)) {
    Fault& fault = faults.emplace_back(Fault{suspect.parts});
    for (const std::size_t i : suspect.bad_paths) {
      const Path& path = fault.paths.emplace_back(bad[i])->path;
      fault.certain |= doubts[i].size() == 1 && !path.hidden &&
                       (map_->near(path.from, path.to) || !map_->is_nic(doubts[i][0]));
    }
  }
  if (!unexplained.paths.empty()) faults.push_back(unexplained);
  return faults;
}

std::vector<const PathRecord*> Evidence::open_paths(const std::vector<Fault>& faults) const {
  const std::set<Part> suspects = parts_of(faults);
  std::set<Part> unsteady;
  for (const Fault& fault : faults) {
    if (std::ranges::any_of(fault.paths,
                            [&](const PathRecord* r) { return in_doubt(*r) != always_slow(*r); }) ||
        fault.unsteady())
      unsteady.insert(fault.parts.begin(), fault.parts.end());
  }
  std::vector<const PathRecord*> open;
  for (const auto& [ends, record] : unsettled_) {
    if (record->bad() || record->condition == Condition::good) continue;
    if (count_among(always_slow(*record), suspects) + count_among(record->path.parts, unsteady) == 0)
      open.push_back(record);
  }
  return open;
}

/// Chooses the path across a part that has least to do with other suspects, if it has at most so much.
void Evidence::call_witness(Part part, const std::set<Part>& shunned, std::size_t most_shunned, int retests,
                            const Finder& finder) {
  constexpr int most_witnesses = 3;
  constexpr int most_searches = 8;
  PartRecord& own = parts_[part];
  const auto testifies = [](const PathRecord* r) {
    return r->retests_wanted > 0 && !r->bad() &&
           (r->retests < r->retests_wanted || r->condition != Condition::good);
  };
  if (own.witnesses >= most_witnesses || std::ranges::any_of(own.paths, testifies)) return;

  std::vector<Path> paths = own.searches < most_searches ? finder(part) : std::vector<Path>();
  for (const PathRecord* record : own.paths) paths.push_back(record->path);
  const auto taint = [&](const Path& path) {
    return count_among(path.parts, shunned) - shunned.count(ProbeMap::whole(part));
  };
  std::erase_if(paths, [&](const Path& path) {
    const PathRecord* known = find(path);
    return taint(path) > most_shunned || (known != nullptr && (known->bad() || known->retests >= retests));
  });
  ++(paths.empty() ? own.searches : own.witnesses);
  if (paths.empty()) return;
  PathRecord& witness = record_of(std::ranges::min(paths, {}, [&](const Path& path) {
    const PathRecord* known = find(path);
    const bool was_good = known != nullptr && known->condition == Condition::good;
    return std::tuple(taint(path), !was_good, path.hidden, path.parts.size());
  }));
  witness.retests_wanted = retests;
  unsettled_[{witness.path.from, witness.path.to}] = &witness;
}

void Evidence::call_witnesses(const Fault& fault, const std::set<Part>& suspects, const Finder& finder) {
  const PathRecord& first = *fault.paths.front();
  const bool steady = first.condition == Condition::slow && !always_slow(first).empty();
  // A second path shows that a fault which comes and goes is the part's, and not one pair's.
  const bool settled = fault.certain || (fault.parts.size() == 1 && map_->knowledge() == Knowledge::nothing);
  if (settled && fault.paths.size() > (!steady ? 2 : fault.certain ? 0 : 1)) return;
  const std::vector<Part> doubts = in_doubt(first);
  std::set<Part> shunned = suspects;
  std::ranges::transform(doubts, std::inserter(shunned, shunned.end()), ProbeMap::whole);
  for (const Part part : doubts)
    call_witness(part, shunned, std::max<std::size_t>(doubts.size(), 2) - 2, steady ? 2 : PathRecord::watch,
                 finder);
}

std::vector<const PathRecord*> Evidence::next_paths(const Finder& finder) {
  const std::vector<Fault> found = faults();
  const std::set<Part> suspects = parts_of(found);
  for (const Fault& fault : found) call_witnesses(fault, suspects, finder);

  std::vector<const PathRecord*> next = open_paths(found);
  // Once a hidden cable has slowed two paths, others that are slow apart from the rest add nothing.
  if (!found.empty() && found.back().parts.empty() && found.back().paths.size() > 1) {
    std::erase_if(next, [&](const PathRecord* r) {
      return r->path.hidden && (r->condition != Condition::crowded || r->retests > 0) &&
             always_slow(*r).empty();
    });
  }
  if (std::ranges::all_of(next, [](const PathRecord* r) { return r->condition == Condition::crowded; })) {
    for (Part part(0); part < map_->part_count(); ++part) {
      if (map_->needs_check(part) && !is_cleared(part) && !suspects.contains(ProbeMap::whole(part)))
        call_witness(part, suspects, 0, 2, finder);
    }
  }
  std::erase_if(next, [](const PathRecord* record) { return record->retests_wanted > 0; });
  for (const auto& [ends, r] : unsettled_) {
    if (r->retests_wanted > 0 && !r->bad()) next.push_back(r);
  }
  // What has been begun is finished first, so that a watch has no gaps.
  std::ranges::stable_sort(next, {}, [](const PathRecord* r) {
    return std::tuple(-r->retests, r->retests_wanted == 0, r->condition == Condition::crowded,
                      r->path.parts.size(), r->level);
  });
  return next;
}

}  // namespace fabricprobe
