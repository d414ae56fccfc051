#include "commands.hpp"
#include "fabricprobe/inventory/review.hpp"
#include "fabricprobe/render/text.hpp"

namespace fabricprobe::app {
namespace {

struct HostArguments {
  std::string results;
  InventorySource source;
};

void show_counters(const char* kind, const char* heading, const std::vector<CounterRise>& rises,
                   Console& console) {
  if (rises.empty()) return;
  const std::string evidence = describe_rises(rises);
  console.show({{"kind", kind}, {"evidence", evidence}}, fmt::format("{}: {}.\n", heading, evidence));
}

ExitStatus run(const HostArguments& request, Console& console) {
  if (!request.results.empty() && !(request.source.sysfs.empty() && request.source.hwloc_xml.empty()))
    throw InputError("give either recorded hosts or a dump (--sysfs, --hwloc), not both");
  const HostReview review = request.results.empty()
                                ? review_host(request.source)
                                : review_recorded_hosts(request.results, console.notifier());

  if (!review.excerpt) {
    console.show(describe_hosts(review.hosts));
    for (const HostInventory& host : review.hosts) console.show_entry(host, "");
  }
  for (const Finding& finding : review.findings) console.show_finding(finding);
  show_counters("congestion", "Congestion, which is load and not a fault", review.counters.congestion,
                console);
  show_counters("saturated", "At their limit, and blind until `perfquery -R` clears them",
                review.counters.saturated, console);
  const Result passed = review.unchecked.empty() ? Result::pass : Result::incomplete;
  console.show(
      {{"kind", "summary"},
       {"hosts", review.hosts.size()},
       {"findings", review.findings.size()},
       {"result", coll::name(review.findings.empty() ? passed : Result::fail)},
       {"unchecked", review.unchecked}},
      fmt::format("{} on {}.{}\n",
                  review.findings.empty() ? "No findings" : counted(review.findings.size(), "finding"),
                  counted(review.hosts.size(), "host"),
                  review.unchecked.empty()
                      ? ""
                      : fmt::format(" Not checked: {}.", fmt::join(review.unchecked, "; "))));
  return review.findings.empty() ? ExitStatus::fine : ExitStatus::fault;
}

}  // namespace

Action host_command(const Options& options) {
  auto request = std::make_shared<HostArguments>();
  options.argument(
      "[DIR]",
      "A results folder, the joined --json output of many hosts, or `lspci -vvv` (default: this host)",
      set_text(request->results));
  options.value("--sysfs", "DIR", "A copy of another host's /sys", set_text(request->source.sysfs));
  options.value("--hwloc", "FILE", "Another host's `lstopo --of xml`", set_text(request->source.hwloc_xml));
  return [request](Console& console) { return run(*request, console); };
}

}  // namespace fabricprobe::app
