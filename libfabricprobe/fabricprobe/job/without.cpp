#include "fabricprobe/job/without.hpp"

#include <algorithm>
#include <filesystem>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/journal/journal.hpp"

namespace fabricprobe {
namespace {

Outage found_in(const std::string& folder) {
  constexpr double least_share = 0.01;
  const Runs runs = read_journals({folder});
  if (std::ranges::none_of(runs, [](const Run& run) { return run.opening.measured; }))
    throw InputError("--without: {} holds no measured run", folder);
  Outage outage;
  for (const Finding& finding : all<Finding>(runs)) {
    if (finding.level != Level::fault) continue;
    if (finding.cause->drains) {
      for (const std::string& host : finding.hosts) outage[host] = 0;
    } else if (finding.cause->check == Check::probes) {
      // One that loses packets or stalls has no rate, and is best avoided altogether.
      const bool timed = finding.measured_gbs && finding.expected_gbs > 0;
      const double share =
          timed ? std::clamp(*finding.measured_gbs / *finding.expected_gbs, least_share, 1.0) : least_share;
      for (const std::string& part : finding.links.empty() ? finding.switches : finding.links)
        outage[part] = finding.cause == "dead-link" || finding.cause == "dead-switch" ? 0 : share;
    }
  }
  return outage;
}

}  // namespace

Outage outage_of(const std::vector<std::string>& items, const Notify& notify) {
  Outage outage;
  for (const std::string& item : items) {
    if (std::error_code absent; !item.ends_with(".jsonl") && !std::filesystem::is_directory(item, absent)) {
      outage[item] = 0;
      continue;
    }
    std::vector<std::string> said;
    for (const auto& [part, share] : found_in(item)) {
      outage.emplace(part, share);
      said.push_back(share > 0 ? fmt::format("{} at {:.0f}% of its rate", part, 100 * share) : "no " + part);
    }
    notify(said.empty() ? fmt::format("{} names no faulty part", item)
                        : fmt::format("as {} found: {}", item, listed(said, 12)));
  }
  return outage;
}

}  // namespace fabricprobe
