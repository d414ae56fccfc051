#include <algorithm>
#include <cmath>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

constexpr std::size_t largest_latency_size = 64U << 10U;
constexpr double slowest_usual_hop_us = 50;  // TCP takes about that; RDMA takes 2 to 20.

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// The small sizes whose time does not yet depend on the size.
std::vector<const Sample*> floor_samples(const Series& series) {
  std::vector<double> first;
  for (const Sample& sample : series.samples) {
    if (first.size() < 5 && sample.bytes <= (first.empty() ? largest_latency_size / 8 : largest_latency_size))
      first.push_back(sample.time_us);
  }
  std::vector<const Sample*> flat;
  if (first.empty()) return flat;
  std::ranges::sort(first);
  const double usual = first[(first.size() - 1) / 2];
  for (const Sample& sample : series.samples) {
    if (sample.bytes <= largest_latency_size && sample.time_us <= 1.25 * usual) flat.push_back(&sample);
  }
  return flat;
}

void interpret_floor(const Job& job, const Series& series, double floor, Observation& found) {
  found.inferred = "Up to that size the time is latency, and bandwidth figures say nothing about the links.";
  found.next = "Judge small messages by time and large ones by busbw.";
  if (series.nodes < 2 || series.ranks < 2 || series.collective != "allreduce" || !job.imported) return;

  const int steps = 2 * (series.ranks - 1);
  const int hops = 2 * static_cast<int>(std::ceil(std::log2(series.nodes)));
  found.inferred = fmt::format(
      "A ring takes 2 x ({} - 1) = {} steps, which would be {} each. A tree crosses the network 2 x log2({}) "
      "= {} times, "
      "which would be {} each.",
      series.ranks, steps, format_time(floor / steps), series.nodes, hops, format_time(floor / hops));
  const std::string forced = job.setting("NCCL_ALGO");
  if (floor / hops <= 2 * slowest_usual_hop_us || floor / steps > slowest_usual_hop_us) {
    found.inferred += floor / steps > slowest_usual_hop_us
                          ? " Either is slow for a network hop: suspect TCP, or ranks that share processors."
                          : " Launching the kernels and the steps inside the nodes are part of that.";
    if (floor / steps > slowest_usual_hop_us) {
      found.level = Level::warning;
      found.next =
          "Check the network that NCCL chose, and give each rank cores of its own (mpirun --bind-to numa).";
      found.command = rerun(job, job.hosts, "-b 8 -e 8", "NCCL_DEBUG=INFO");
    }
    return;
  }
  found.level = Level::warning;
  found.inferred += " Only the ring is plausible, though NCCL's own tuning picks a tree for small sizes. ";
  found.inferred += forced.empty() ? "Suspect NCCL_ALGO=ring, which older versions do not log."
                                   : fmt::format("The log shows NCCL_ALGO={}.", forced);
  found.next =
      "Look for NCCL_ALGO in the launch and in /etc/nccl.conf. If a forced tree is much faster, unset it.";
  found.command = rerun(job, job.hosts, size_options(8, largest_latency_size), "NCCL_ALGO=Tree");
}

std::optional<double> explain_floor(const Job& job, const Series& series, Observations& found) {
  const std::vector<const Sample*> flat = floor_samples(series);
  if (flat.empty()) {
    found.push_back({.topic = "floor",
                     .observed = fmt::format("Not measured: the smallest size is {}.",
                                             format_size(series.samples[0].bytes)),
                     .next = "Start from -b 8 to see the latency.",
                     .figures = {{"floor_us", nullptr}}});
    return std::nullopt;
  }
  std::vector<double> times;
  for (const Sample* sample : flat) times.push_back(sample->time_us);
  const double floor = median(times);
  Observation& made = found.emplace_back(
      Observation{.topic = "floor", .figures = {{"floor_us", floor}, {"up_to_bytes", flat.back()->bytes}}});
  made.observed =
      flat.size() == 1
          ? fmt::format("{} at {}.", format_time(floor), format_size(flat[0]->bytes))
          : fmt::format("{}, the median of {} sizes from {} to {}, which take {} to {}.", format_time(floor),
                        flat.size(), format_size(flat.front()->bytes), format_size(flat.back()->bytes),
                        format_time(std::ranges::min(times)), format_time(std::ranges::max(times)));
  interpret_floor(job, series, floor, made);
  return floor;
}

/// "2 x 63/64".
std::string spell_factor(const std::string& collective, int ranks) {
  return fmt::format("{}{}/{}", collective == "allreduce" ? "2 x " : "", ranks - 1, ranks);
}

/// Returns whether the curve has levelled off.
bool explain_peak(const Job& job, const Series& series, Observations& found) {
  const Sample& peak = series.peak();
  const Sample& last = series.samples.back();
  Observation& made = found.emplace_back(Observation{.topic = "peak",
                                                     .figures = {{"busbw", peak.busbw},
                                                                 {"algbw", peak.algbw},
                                                                 {"bytes", peak.bytes},
                                                                 {"sizes", series.samples.size()}}});
  made.observed =
      fmt::format("busbw {} GB/s at {}, of {} measured: {} B / {} = {} GB/s algbw", format_figure(peak.busbw),
                  format_size(peak.bytes), counted(series.samples.size(), "size"), peak.bytes,
                  format_time(peak.time_us), format_figure(peak.algbw));
  const int ranks = series.ranks / std::max(1, job.number("groups", 1));
  const bool scaled =
      ranks > 1 && series.collective != "unknown" && nccl::bus_factor(series.collective, ranks) != 1;
  made.observed +=
      scaled ? fmt::format(", and that x {} is the busbw.", spell_factor(series.collective, ranks)) : ".";

  const auto smaller = std::ranges::upper_bound(series.samples, last.bytes / 2, {}, &Sample::bytes);
  const bool alone = smaller == series.samples.begin();
  const bool rising =
      alone ? last.bytes < (128U << 20U) : &peak == &last && last.algbw > 1.1 * std::prev(smaller)->algbw;
  if (ranks == 1) {
    made.inferred = "With one rank nothing is exchanged: this is the speed of a copy in one GPU.";
    made.next = "Run with -g N, or with one process for each GPU.";
  } else if (rising) {
    made.inferred = alone ? "One size cannot show whether the curve has levelled off."
                          : "The curve is still rising, so the links can carry more than this.";
    made.next = "Measure larger sizes before judging the bandwidth.";
    made.command =
        rerun(job, job.hosts, size_options(last.bytes, std::max<std::size_t>(4 * last.bytes, 1U << 30U)));
  } else if (last.busbw < 0.9 * peak.busbw) {
    made.observed += fmt::format(" At {} it is {}, {:.0f}% less.", format_size(last.bytes),
                                 format_figure(last.busbw), 100 * (1 - (last.busbw / peak.busbw)));
    made.inferred =
        "A healthy curve stays flat past its peak. A sag suggests congestion, or buffers that outgrow a "
        "cache.";
    made.next =
        "Repeat the large sizes. A sag that moves from run to run is other traffic or a link with errors.";
    made.command = rerun(job, job.hosts, size_options(peak.bytes, last.bytes));
    if (last.busbw < 0.75 * peak.busbw) made.level = Level::warning;
  } else {
    made.inferred = fmt::format("This is the plateau, set by the slowest link {}.",
                                series.nodes > 1 ? "inside or between the nodes" : "inside the node");
    made.next = job.imported
                    ? "Quote this figure, and not the footer's average, which mixes in the small sizes."
                    : "Keep this folder, and check later runs against it with fabricprobe compare.";
  }
  return !rising;
}

void explain_half(const Series& series, std::optional<double> floor, bool level, Observations& found) {
  const Sample& peak = series.peak();
  const auto half =
      std::ranges::find_if(series.samples, [&](const Sample& s) { return s.algbw >= peak.algbw / 2; });
  if (half == series.samples.begin() || half == series.samples.end() || !level) return;
  Observation& made = found.emplace_back(Observation{
      .topic = "half-bandwidth",
      .observed = fmt::format("Half of the peak is first reached at {}, with busbw {} GB/s; {} gives {}.",
                              format_size(half->bytes), format_figure(half->busbw),
                              format_size(std::prev(half)->bytes), format_figure(std::prev(half)->busbw)),
      .next = fmt::format(
          "Have the application send at least {} at a time, for example through its gradient buckets.",
          format_size(half->bytes)),
      .figures = {{"bytes", half->bytes}}});
  if (!floor) return;
  const double expected = *floor * peak.algbw * 1e3;
  made.inferred =
      fmt::format("If time were floor + size / peak, it would be at {} x {} GB/s = {}.", format_time(*floor),
                  format_figure(peak.algbw), format_size(static_cast<std::size_t>(std::min(expected, 1e18))));
  if (static_cast<double>(half->bytes) > 3 * expected)
    made.inferred += " It comes later, so the middle sizes cost more than latency and bandwidth account for.";
}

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
  [[nodiscard]] std::string describe() const {
    return fmt::format("{} takes {} and {} takes {}", format_size(from->bytes), format_time(from->time_us),
                       format_size(to->bytes), format_time(to->time_us));
  }
};

Observation describe_step(const Job& job, const Step& step, bool cliff, std::size_t others) {
  Observation made{
      .topic = cliff ? "cliff" : "reversal",
      .level = Level::warning,
      .figures = {{"bytes", step.to->bytes}, {"from_bytes", step.from->bytes}, {"time_ratio", step.ratio()}}};
  made.observed = cliff
                      ? fmt::format("At {}: {}, {:.1f}x the time for {:.3g}x the bytes.",
                                    format_size(step.to->bytes), step.describe(), step.ratio(), step.growth())
                      : fmt::format("At {}: {}, {:.0f}% less time for more bytes.",
                                    format_size(step.to->bytes), step.describe(), 100 * (1 - step.ratio()));
  const auto second = step.in_place_ratio();
  if (second) made.observed += fmt::format(" In place the time changes {:.2f}x.", *second);
  if (step.from->ran != step.to->ran)
    made.observed += fmt::format(" It changed from {} to {}.", step.from->ran, step.to->ran);
  if (others > 0) made.observed += fmt::format(" There {} {} more.", others == 1 ? "is" : "are", others);

  const std::string sizes = size_options(step.from->bytes, step.to->bytes);
  if (second && (cliff ? *second < 1.1 * step.growth() : *second > 0.95)) {
    made.level = Level::note;
    made.inferred = "The in-place half does not share it, so it is probably a passing disturbance.";
    made.next = "Repeat these sizes with more iterations.";
    made.command = rerun(job, job.hosts, sizes + " -n 100");
  } else if (!job.imported) {
    made.inferred =
        "The algorithm or the MPI library's protocol probably changes here, as from eager to rendezvous.";
    made.next =
        "Sweep these sizes with several --algo, and let fabricprobe tuning write pick the crossovers.";
  } else {
    made.inferred =
        cliff ? "NCCL probably changes its protocol or algorithm here, as from LL to Simple, earlier than "
                "suits this machine. If the rate never recovers, congestion is as likely."
              : "NCCL probably changes its protocol, algorithm or chunk size here, and the smaller size "
                "ran with a choice that does not suit this machine.";
    made.next =
        "Run these sizes with NCCL_PROTO=LL and then Simple. If each alone is smooth, the cause is the "
        "tuning "
        "and not the fabric.";
    made.command = rerun(job, job.hosts, sizes, cliff ? "NCCL_PROTO=LL" : "NCCL_PROTO=Simple");
  }
  return made;
}

void explain_steps(const Job& job, const Series& series, std::optional<double> floor, Observations& found) {
  constexpr std::size_t most_shown = 2;
  std::vector<Step> cliffs;
  std::vector<Step> reversals;
  for (std::size_t i = 1; i < series.samples.size(); ++i) {
    const Step step{&series.samples[i - 1], &series.samples[i]};
    if (step.ratio() > 1.25 * step.growth()) cliffs.push_back(step);
    // Near the floor, jitter and the first size's warm-up would pass for reversals.
    if (step.ratio() < 0.85 && step.to->time_us > 1.25 * floor.value_or(0)) reversals.push_back(step);
  }
  std::ranges::stable_sort(cliffs, std::greater(),
                           [](const Step& step) { return step.ratio() / step.growth(); });
  std::ranges::stable_sort(reversals, {}, &Step::ratio);
  for (const std::vector<Step>* steps : {&cliffs, &reversals}) {
    for (std::size_t i = 0; i < std::min(most_shown, steps->size()); ++i)
      found.push_back(describe_step(job, (*steps)[i], steps == &cliffs,
                                    i + 1 == most_shown ? steps->size() - most_shown : 0));
  }
}

}  // namespace

void explain_curve(const Job& job, const Series& series, Observations& found) {
  const std::optional<double> floor = explain_floor(job, series, found);
  const bool level = explain_peak(job, series, found);
  explain_half(series, floor, level, found);
  explain_steps(job, series, floor, found);
}

}  // namespace fabricprobe::explain
