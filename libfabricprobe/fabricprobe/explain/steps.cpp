#include <algorithm>
#include <span>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

/// NCCL has made its last change of protocol by then, on all but the largest jobs.
constexpr std::size_t last_protocol_change = 512U << 20U;

/// Two neighbouring sizes.
struct Step {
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
Observation describe_worst(const Job& job, const std::vector<Step>& steps, bool cliff) {
  const Step& step = steps[0];
  Observation made{
      .topic = cliff ? "cliff" : "reversal",
      .level = Level::warning,
      .figures = {{"bytes", step.to->bytes}, {"from_bytes", step.from->bytes}, {"time_ratio", step.ratio()}}};
  made.observed = fmt::format("{} takes {} where {} takes {}: ", format_size(step.to->bytes),
                              format_time(step.to->time_us), format_size(step.from->bytes),
                              format_time(step.from->time_us));
  made.observed += cliff ? fmt::format("{:.1f}x the time for {:.3g}x the bytes.", step.ratio(), step.growth())
                         : fmt::format("{:.0f}% less time for more bytes.", 100 * (1 - step.ratio()));
  const auto second = step.in_place_ratio();
  if (second) made.observed += fmt::format(" In place it is {:.2f}x the time.", *second);
  const bool logged = !step.from->ran.empty() && !step.to->ran.empty();
  const bool changed = logged && step.from->ran != step.to->ran;
  if (changed) made.observed += fmt::format(" It changed from {} to {}.", step.from->ran, step.to->ran);
  std::vector<std::string> others;
  for (const Step& other : std::span(steps).subspan(1)) {
    others.push_back(fmt::format("{} ({:.2f}x)", format_size(other.to->bytes), other.ratio()));
    made.figures["other_bytes"].push_back(other.to->bytes);
  }
  if (!others.empty()) made.observed += fmt::format(" Also at {}.", listed(others, 4));

  const std::string sizes = size_options(step.from->bytes, step.to->bytes);
  if (!step.confirmed()) {
    made.level = Level::note;
    made.inferred = "The in-place half does not share it, so it is probably a passing disturbance.";
    made.next = "Repeat these sizes with more iterations.";
    made.command = rerun(job, job.hosts, sizes + " -n 100");
  } else if (!job.imported) {
    made.inferred =
        "The algorithm or the MPI library's protocol probably changes here, as from eager to rendezvous.";
    made.next =
        "Sweep these sizes with several --algo, and let fabricprobe tuning write pick the crossovers.";
  } else if (changed) {
    const std::string& better = (cliff ? step.from : step.to)->ran;
    made.inferred = fmt::format("NCCL's tuning switches too {} for this machine.", cliff ? "early" : "late");
    made.next = fmt::format(
        "Force {} at both sizes. If that is faster, set it for such jobs, or use a tuner plugin.", better);
    const std::size_t slash = better.find('/');
    const bool same_algorithm = job.algorithm_at(*step.from) == job.algorithm_at(*step.to);
    std::string name = same_algorithm ? better.substr(slash + 1) : better.substr(0, slash);
    std::erase(name, '_');
    made.command =
        rerun(job, job.hosts, sizes, (same_algorithm ? "NCCL_PROTO=" : "NCCL_ALGO=") + shell_quote(name));
  } else if (logged || step.from->bytes >= last_protocol_change ||
             nccl::is_point_to_point(job.setting("collective"))) {
    made.inferred =
        "NCCL is not changing its algorithm here, so suspect what longer bursts bring out: congestion, a "
        "link with errors, or other traffic.";
    made.next = "Repeat these sizes, and compare the ports' error and congestion counters before and after.";
    made.command = rerun(job, job.hosts, sizes);
  } else {
    made.inferred = cliff ? "NCCL probably changes its protocol or algorithm here, as from LL to Simple, "
                            "earlier than suits this machine."
                          : "NCCL probably changes its protocol, algorithm or chunk size here, and the "
                            "smaller size ran with a choice that does not suit this machine.";
    made.next =
        "Run these sizes with NCCL_PROTO=LL and then Simple. If each alone is smooth, the cause is the "
        "tuning and not the fabric.";
    made.command = rerun(job, job.hosts, sizes, cliff ? "NCCL_PROTO=LL" : "NCCL_PROTO=Simple");
  }
  return made;
}

}  // namespace

void explain_steps(const Job& job, const Series& series, std::optional<double> floor, Observations& found) {
  std::vector<Step> cliffs;
  std::vector<Step> reversals;
  for (std::size_t i = 1; i < series.samples.size(); ++i) {
    const Step step{&series.samples[i - 1], &series.samples[i]};
    if (step.ratio() > 1.25 * step.growth()) cliffs.push_back(step);
    // Near the floor, jitter and the first size's warm-up would pass for reversals.
    const bool clear = step.to->time_us > 1.25 * floor.value_or(0) && (i > 1 || step.in_place_ratio());
    if (step.ratio() < 0.85 && clear) reversals.push_back(step);
  }
  std::ranges::stable_sort(cliffs, std::greater(), [](const Step& step) {
    return std::pair(step.confirmed(), step.ratio() / step.growth());
  });
  std::ranges::stable_sort(reversals, {},
                           [](const Step& step) { return std::pair(!step.confirmed(), step.ratio()); });
  if (!cliffs.empty()) found.push_back(describe_worst(job, cliffs, /*cliff=*/true));
  if (!reversals.empty()) found.push_back(describe_worst(job, reversals, /*cliff=*/false));
}

}  // namespace fabricprobe::explain
