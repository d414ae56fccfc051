#include <algorithm>
#include <span>

#include "fabricprobe/analysis/explainers.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/import/collective.hpp"

namespace fabricprobe::explain {
namespace {

/// NCCL has made its last change of protocol by then, on all but the largest jobs.
constexpr std::size_t last_protocol_change = 512U << 20U;

/// Two neighbouring sizes.
struct SizeStep {
  const Sample* from;
  const Sample* to;

  [[nodiscard]] double growth() const {
    return static_cast<double>(to->bytes) / static_cast<double>(from->bytes);
  }
  [[nodiscard]] double ratio() const { return to->time_us / from->time_us; }
  [[nodiscard]] std::optional<double> in_place_ratio() const {
    return from->in_place_us && to->in_place_us ? std::optional(*to->in_place_us / *from->in_place_us)
                                                : std::nullopt;
  }
  /// Whether the in-place half, if there is one, has the cliff or the reversal too.
  [[nodiscard]] bool confirmed() const {
    const auto second = in_place_ratio();
    return !second || (ratio() > 1 ? *second >= 1.1 * growth() : *second <= 0.95);
  }
};

/// Describes the first of them, and lists the others.
Finding describe_worst(const Run& run, const std::vector<SizeStep>& steps, bool cliff) {
  const SizeStep& step = steps[0];
  Finding made{
      .cause = cliff ? Cause("cliff") : Cause("reversal"),
      .details = {{"bytes", step.to->bytes}, {"from_bytes", step.from->bytes}, {"time_ratio", step.ratio()}}};
  made.evidence = fmt::format("{} takes {} where {} takes {}: ", format_size(step.to->bytes),
                              format_time(step.to->time_us), format_size(step.from->bytes),
                              format_time(step.from->time_us));
  made.evidence += cliff ? fmt::format("{:.1f}x the time for {:.3g}x the bytes.", step.ratio(), step.growth())
                         : fmt::format("{:.0f}% less time for more bytes.", 100 * (1 - step.ratio()));
  const auto second = step.in_place_ratio();
  if (second) made.evidence += fmt::format(" In place it is {:.2f}x the time.", *second);
  const bool logged = !step.from->ran.empty() && !step.to->ran.empty();
  const bool changed = logged && step.from->ran != step.to->ran;
  if (changed) made.evidence += fmt::format(" It changed from {} to {}.", step.from->ran, step.to->ran);
  std::vector<std::string> others;
  std::vector<std::size_t> other_bytes;
  for (const SizeStep& other : std::span(steps).subspan(1)) {
    others.push_back(fmt::format("{} ({:.2f}x)", format_size(other.to->bytes), other.ratio()));
    other_bytes.push_back(other.to->bytes);
  }
  if (!others.empty()) made.evidence += fmt::format(" Also at {}.", listed(others, 4));
  if (!others.empty()) made.details.set("other_bytes", other_bytes);

  const std::string sizes = size_options(step.from->bytes, step.to->bytes);
  if (!step.confirmed()) {
    made.level = Level::note;
    made.inferred = "The in-place half does not share it, so it is probably a passing disturbance.";
    made.advice = "Repeat these sizes with more iterations.";
    made.command = rerun(run, sizes + " -n 100");
  } else if (!run.imported()) {
    made.inferred =
        "The algorithm or the MPI library's protocol probably changes here, as from eager to rendezvous.";
    made.advice =
        "Sweep these sizes with several --algo, and let fabricprobe tuning write pick the crossovers.";
  } else if (changed) {
    const std::string& better = (cliff ? step.from : step.to)->ran;
    made.inferred = fmt::format("NCCL's tuning switches too {} for this machine.", cliff ? "early" : "late");
    made.advice = fmt::format(
        "Force {} at both sizes. If that is faster, set it for such jobs, or use a tuner plugin.", better);
    const std::size_t slash = better.find('/');
    const bool same_algorithm = algorithm_at(run, *step.from) == algorithm_at(run, *step.to);
    std::string name = same_algorithm ? better.substr(slash + 1) : better.substr(0, slash);
    std::erase(name, '_');
    made.command = rerun(run, sizes, (same_algorithm ? "NCCL_PROTO=" : "NCCL_ALGO=") + shell_quote(name));
  } else if (logged || step.from->bytes >= last_protocol_change ||
             nccl::is_point_to_point(run.config().collective)) {
    made.inferred =
        "NCCL is not changing its algorithm here, so suspect what longer bursts bring out: congestion, a "
        "link with errors, or other traffic.";
    made.advice =
        "Repeat these sizes, and compare the ports' error and congestion counters before and after.";
    made.command = rerun(run, sizes);
  } else {
    made.inferred = cliff ? "NCCL probably changes its protocol or algorithm here, as from LL to Simple, "
                            "earlier than suits this machine."
                          : "NCCL probably changes its protocol, algorithm or chunk size here, and the "
                            "smaller size ran with a choice that does not suit this machine.";
    made.advice =
        "Run these sizes with NCCL_PROTO=LL and then Simple. If each alone is smooth, the cause is the "
        "tuning and not the fabric.";
    made.command = rerun(run, sizes, cliff ? "NCCL_PROTO=LL" : "NCCL_PROTO=Simple");
  }
  return made;
}

}  // namespace

void explain_steps(const Run& run, const Curve& series, std::optional<double> floor, Findings& found) {
  std::vector<SizeStep> cliffs;
  std::vector<SizeStep> reversals;
  for (std::size_t i = 1; i < series.samples.size(); ++i) {
    const SizeStep step{&series.samples[i - 1], &series.samples[i]};
    if (step.ratio() > 1.25 * step.growth()) cliffs.push_back(step);
    // Near the floor, jitter and the first size's warm-up would pass for reversals.
    const bool clear = step.to->time_us > 1.25 * floor.value_or(0) && (i > 1 || step.in_place_ratio());
    if (step.ratio() < 0.85 && clear) reversals.push_back(step);
  }
  std::ranges::stable_sort(cliffs, std::greater(), [](const SizeStep& step) {
    return std::pair(step.confirmed(), step.ratio() / step.growth());
  });
  std::ranges::stable_sort(reversals, {},
                           [](const SizeStep& step) { return std::pair(!step.confirmed(), step.ratio()); });
  if (!cliffs.empty()) found.push_back(describe_worst(run, cliffs, /*cliff=*/true));
  if (!reversals.empty()) found.push_back(describe_worst(run, reversals, /*cliff=*/false));
}

}  // namespace fabricprobe::explain
