#include "fabricprobe/explain/study.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/nccl/import.hpp"
#include "fabricprobe/results/point.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

const Point& median_of(std::vector<const Point*>& repeats) {
  std::ranges::stable_sort(repeats, {}, [](const Point* point) { return *point->time_us; });
  return *repeats[repeats.size() / 2];
}

std::vector<Series> series_of(const std::vector<Point>& points) {
  using Halves = std::array<std::vector<const Point*>, 2>;
  std::map<std::string, std::size_t> places;
  std::vector<Series> all;
  std::vector<std::map<std::size_t, Halves>> sizes;
  for (const Point& p : points) {
    std::string means = p.pacing;
    for (const auto& part : {p.transport, p.memory, p.path}) means += part ? " " + *part : "";
    const auto [place, added] =
        places.try_emplace(fmt::format("{} {} {} {} {} {} {} {}", p.collective, p.algo, p.order, p.type, p.op,
                                       means, p.nodes, p.ranks),
                           all.size());
    if (added) {
      all.push_back({p.collective, p.algo, p.order, p.type, p.op, means, p.nodes, p.ranks});
      sizes.emplace_back();
    }
    sizes[place->second][p.bytes].at(p.in_place ? 1 : 0).push_back(&p);
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (auto& [bytes, halves] : sizes[i]) {
      const Point& p = median_of(halves[0].empty() ? halves[1] : halves[0]);
      all[i].samples.push_back(
          {bytes, *p.time_us, *p.algbw, *p.busbw, p.node_gbs.value_or(0),
           halves[0].empty() || halves[1].empty() ? std::nullopt : median_of(halves[1]).time_us,
           p.predicted_gbs, p.ran.value_or(""), p.verdict.value_or(""), p.busiest_link.value_or("")});
    }
  }
  return all;
}

Job job_of(const Record& run) {
  Job job{.imported = run.contains("log"), .config = run.value("config", Record::object())};
  job.name = job.imported ? run.value("name", "") : "the sweep of " + run.value("started", "");
  if (job.imported) {
    job.description = nccl::describe_run(run);
    job.log = run.value("log", "");
    job.hosts = run.value("hosts", job.hosts);
    job.warnings = run.value("warnings", job.warnings);
  }
  return job;
}

void add(const Record& record, Job& job, std::vector<Point>& points) {
  if (is_kind(record, "point")) {
    Point point = to_point(record);
    if (point.time_us > 0 && point.algbw && point.busbw && point.bytes > 0 && point.nodes > 0)
      points.push_back(std::move(point));
  } else if (is_kind(record, "wiring")) {
    job.wiring = nccl::to_wiring(record);
  } else if (is_kind(record, "end")) {
    job.ended = true;
  } else if (is_kind(record, "rates")) {
    job.line_gbs = record.value("line_gbs", Record()).get<std::optional<double>>();
  } else if (is_kind(record, "finding")) {
    job.stopped |= record.at("cause") == "no-rows" || record.at("cause") == "stopped-early";
    job.wrong |= record.at("cause") == "wrong-data";
    job.separate |= record.at("cause") == "separate-tests";
  }
}

std::string compact_size(std::size_t bytes) {
  std::size_t unit = 0;
  for (; bytes > 0 && bytes % 1024 == 0 && unit < 3; ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, std::array{"", "K", "M", "G"}.at(unit));
}

}  // namespace

const Sample& Series::peak() const {
  return *std::ranges::max_element(samples, {}, [](const Sample& s) {
    return std::tuple(s.busbw, s.algbw, static_cast<double>(s.bytes) / s.time_us);
  });
}

const Sample* Series::at(std::size_t bytes) const {
  // Collectives round a size down to whole elements for each rank.
  const auto found = std::ranges::lower_bound(samples, bytes - (bytes / 100), {}, &Sample::bytes);
  return found != samples.end() && found->bytes <= bytes + (bytes / 100) ? &*found : nullptr;
}

bool Series::levels_off() const {
  const Sample& last = samples.back();
  const auto smaller = std::ranges::upper_bound(samples, last.bytes / 2, {}, &Sample::bytes);
  if (smaller == samples.begin()) return last.bytes >= (128U << 20U);
  // Rates come from the times, since a log rounds its smallest to 0.00.
  const auto rate = [](const Sample& s) { return static_cast<double>(s.bytes) / s.time_us; };
  return &peak() != &last || rate(last) <= 1.1 * rate(*std::prev(smaller));
}

std::string Job::algorithm_at(const Sample& sample) const {
  if (!sample.ran.empty()) return sample.ran.substr(0, sample.ran.find('/'));
  // The variable may also list several, or exclude some.
  const std::string forced = lower_case(setting("NCCL_ALGO"));
  return forced.find_first_of(",;:^") == std::string::npos ? forced : "";
}

std::string Job::setting(const char* key) const {
  return text_at(config, key);
}

int Job::number(const char* key, int otherwise) const {
  return to_number<int>(setting(key)).value_or(otherwise);
}

std::vector<Job> jobs_of(const std::vector<Record>& records) {
  std::vector<Job> jobs;
  std::vector<Point> points;
  const auto finish = [&] {
    if (!jobs.empty()) jobs.back().series = series_of(points);
    points.clear();
  };
  try {
    for (const Record& record : records) {
      if (is_kind(record, "run")) {
        finish();
        jobs.push_back(job_of(record));
      } else if (!jobs.empty()) {
        add(record, jobs.back(), points);
      }
    }
  } catch (const Record::exception& error) {
    throw InputError("a record is damaged: {}", reason_of(error));
  }
  finish();
  return jobs;
}

std::string format_time(double microseconds) {
  if (microseconds < 1e3) return format_figure(microseconds) + " us";
  return microseconds < 1e6 ? format_figure(microseconds / 1e3) + " ms"
                            : format_figure(microseconds / 1e6) + " s";
}

std::string size_options(std::size_t least, std::size_t most) {
  return fmt::format("-b {} -e {} -f 2", compact_size(least), compact_size(most));
}

std::string rerun(const Job& job, const std::vector<std::string>& hosts, const std::string& sizes,
                  const std::string& variable) {
  if (!job.imported) return "";
  const std::string test = fmt::format("{} {}", nccl::program_for(job.setting("collective")), sizes);
  const int per_node = job.per_node();
  const std::string assignment = variable.empty() ? "" : variable + " ";
  if (hosts.size() < 2) return fmt::format("{}{} -g {}", assignment, test, per_node);

  // A long list is better left to the scheduler or a hostfile.
  constexpr std::size_t most_named = 4;
  std::vector<std::string> slots;
  for (const std::string& host : hosts) slots.push_back(fmt::format("{}:{}", host, per_node));
  const std::string where = hosts.size() <= most_named
                                ? "-H " + shell_quote(fmt::format("{}", fmt::join(slots, ",")))
                                : fmt::format("-N {}", per_node);
  return fmt::format("mpirun -np {} {} {}{}{}", hosts.size() * per_node, where, variable.empty() ? "" : "-x ",
                     assignment, test);
}

}  // namespace fabricprobe::explain
