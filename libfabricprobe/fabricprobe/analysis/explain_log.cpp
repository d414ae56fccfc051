#include "fabricprobe/analysis/explain_log.hpp"

#include <algorithm>

#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/import/import.hpp"

namespace fabricprobe::explain {
namespace {

using nccl::ErrorRole;

bool is_serious(const Run& run, const nccl::Complaint& warning) {
  if (warning.known == nullptr) return run.opening.rows == 0 || contains(warning.text, "NET/");
  // A plugin that does not start costs nothing where another fast network is found.
  const std::string& network = run.config().network;
  if (warning.role() == ErrorRole::detour) return network.empty() || network == "Socket";
  return warning.role() >= ErrorRole::consequence;
}

void explain_first_warning(const Run& run, Findings& found) {
  std::vector<nccl::Complaint> warnings;
  for (const std::string& text : run.opening.warnings)
    warnings.push_back({"", text, nccl::known_error(text), warnings.size()});
  const nccl::Complaint* first = nccl::first_cause(warnings);
  if (first == nullptr) return;
  // The finding about sockets quotes a plugin that did not start.
  const auto quotes = [&](const Finding& said) {
    return said.cause == "sockets" && contains(said.evidence, first->text);
  };
  if (std::ranges::any_of(found, quotes)) return;
  const char* outcome =
      run.opening.rows > 0 ? "The run went on." : "The log does not show that it ended the job.";
  const nccl::KnownError* known = first->known;
  found.push_back(
      {.cause = "warnings",
       .level = is_serious(run, *first) ? Level::warning : Level::note,
       .evidence = fmt::format("In {} of NCCL's, {}.",
                               warnings.size() == 1 ? "a warning" : "one of several warnings", first->text),
       .inferred = fmt::format(
           "{} {}", known != nullptr ? known->meaning : "It is not one that fabricprobe knows.", outcome),
       .advice = known != nullptr ? std::string(trim(fmt::format("{} {}", known->advice, known->nccl_advice)))
                                  : "Search the log for NCCL WARN."});
}

}  // namespace

void qualify_curve(const Run& run, const Curve& series, Findings& found) {
  if (nccl::config_text(run, "streams") != "true") return;
  // A stream's time for each message is far below its latency.
  std::erase_if(found, [](const Finding& finding) { return finding.cause == "floor"; });
  const bool both_ways = nccl::config_text(run, "both_ways") == "true";
  const int pairs = std::max(1, series.ranks / run.config().groups / 2);
  const int flows = pairs * (both_ways ? 2 : 1);
  for (Finding& finding : found) {
    if (finding.cause == "half-bandwidth") finding.inferred.clear();
    if (finding.cause != "peak" || flows == 1) continue;
    const double printed = flows * series.peak().algbw;
    finding.evidence +=
        fmt::format(" That is one direction of one pair: the test prints {:.2f} GB/s, for {}{}{} together.",
                    printed, pairs > 1 ? counted(pairs, "pair") : "", pairs > 1 && both_ways ? " and " : "",
                    both_ways ? "both ways" : "");
    finding.details.set("printed_gbs", printed);
  }
}

void explain_messages(const Run& run, Findings& found) {
  // The finding of a run that stopped has said all this.
  if (!run.imported() || stopped(run)) return;
  if (run.opening.rows == 0) {
    found.push_back({.cause = "peak",
                     .evidence = "Not measured: the log has NCCL's lines, but no timings.",
                     .inferred = "It shows how NCCL set the job up, and not how fast that was.",
                     .advice = "Run all_reduce_perf on the same hosts, with the job's NCCL_ variables.",
                     .details = {{"busbw", Value()}}});
  }
  explain_first_warning(run, found);
  for (const Record::Field& setting : run.config().all.fields()) {
    if (!setting.key.starts_with("NCCL_")) continue;
    if (const std::string mistake = nccl::misread_list(setting.key, setting.value.text()); !mistake.empty()) {
      found.push_back(
          {.cause = "warnings",
           .level = Level::warning,
           .evidence = fmt::format("NCCL does not read {} as it was probably meant.", setting.key),
           .advice = mistake});
    }
  }
  if (nccl::config_text(run, "minimum_bandwidth") == "FAILED") {
    found.push_back({.cause = "expected",
                     .level = Level::fault,
                     .evidence = fmt::format("The footer says FAILED of the average busbw, {} GB/s.",
                                             format_figure(run.opening.average_busbw.value_or(0))),
                     .inferred = "That is under 90% of the NCCL_TESTS_MIN_BW that the test was given, which "
                                 "the log does not show.",
                     .advice = "The average includes the small sizes, so check that the minimum was set for "
                               "these. If it was, fabric-isolate finds a slow host or link.",
                     .title = "Below the test's minimum bandwidth"});
  }
}

}  // namespace fabricprobe::explain
