#include "fabricprobe/inventory/review.hpp"

#include <filesystem>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/journal/journal.hpp"

namespace fabricprobe {
namespace {

Runs read_records(const std::string& path, const Notify& notify) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(path, unreadable) || path.ends_with("journal.jsonl"))
    return read_journals({path});
  Runs runs;
  std::vector<std::string> others;
  for_each_line(read_source(path), [&](std::string_view line, int /*number*/) {
    // pdsh, clush and `srun --label` put the host or the task before each line.
    const std::size_t start = line.find('{');
    if (line.starts_with('#')) return;
    if (start == std::string_view::npos) return others.push_back(excerpt(line));
    if (!is_whole(line.substr(start)) || !contains(line, "\"kind\""))
      throw InputError("this is not a whole record of `fabricprobe host --json`");
    if (auto entry = parse_entry(line.substr(start))) add_entry(runs, std::move(*entry));
  });
  if (!others.empty() && !runs.empty())
    notify(fmt::format("a host may have failed to answer, since not every line is a record: {}",
                       listed(others, 3)));
  return runs;
}

}  // namespace

HostReview review_host(const InventorySource& source) {
  HostReview review{.hosts = {read_inventory(source)}};
  review.findings = inventory_findings(review.hosts);
  return review;
}

HostReview review_recorded_hosts(const std::string& path, const Notify& notify) {
  const Runs runs = read_records(path, notify);
  HostReview review{.hosts = inventories_of(runs), .counters = counter_changes_of(runs)};
  if (review.hosts.empty())
    throw InputError("{} has no host records: measured runs and `fabricprobe host --json` write them", path);
  review.findings = inventory_findings(review.hosts);
  attach_errors(review.findings, review.counters.errors);
  return review;
}

}  // namespace fabricprobe
