#include "fabricprobe/explain/explain.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

using namespace explain;

constexpr std::size_t most_described = 4;
constexpr std::size_t most_warned = 4;

/// All series if they are few. Otherwise, of each collective and algorithm, the best one on the most nodes.
std::set<const Series*> choose_series(const std::vector<Job>& jobs, bool all, std::size_t& total) {
  std::set<const Series*> chosen;
  std::map<std::string, const Series*> best;
  const auto merit = [](const Series* s) { return std::pair(s->nodes, s->peak().busbw); };
  for (const Job& job : jobs) {
    for (const Series& series : job.series) {
      chosen.insert(&series);
      const Series*& leader = best[series.collective + " " + series.algo];
      if (leader == nullptr || merit(&series) > merit(leader)) leader = &series;
    }
  }
  total = chosen.size();
  if (all || total <= most_described) return chosen;
  chosen.clear();
  for (const auto& [name, leader] : best) chosen.insert(leader);
  return chosen;
}

std::string subject_of(const Job& job, const Series* series) {
  if (!job.imported && series != nullptr) {
    return fmt::format("{} {} of {}, {} order, {} on {}", series->algo, series->collective, series->type,
                       series->order, counted(series->ranks, "rank"), counted(series->nodes, "node"));
  }
  const bool one_of_several = series != nullptr && job.series.size() > 1;
  return fmt::format("{}{}: {}", job.name,
                     one_of_several ? fmt::format(", {} {}", series->type, series->op) : "", job.description);
}

/// Tests that print one after another leave no proof that they were one launch, so this is no finding.
void explain_lone_hosts(const std::vector<Job>& jobs, Observations& found) {
  std::map<std::string, std::set<std::string>> alone;
  std::set<std::string> settled;
  for (const Job& job : jobs) {
    if (job.hosts.size() == 1) alone[job.log].insert(job.hosts[0]);
    if (job.hosts.size() > 1 || job.separate) settled.insert(job.log);
  }
  for (const auto& [log, names] : alone) {
    if (names.size() < 2 || settled.contains(log)) continue;
    const std::vector<std::string> hosts(names.begin(), names.end());
    found.push_back(
        {.topic = "separate-tests",
         .level = Level::warning,
         .observed = fmt::format("{} holds separate tests on {}, each with its own rank 0 and no other host.",
                                 log, listed(hosts)),
         .inferred = "Its figures are those inside one node, and say nothing about the network. If it was "
                     "meant as one launch, the ranks did not find each other.",
         .next = "Build nccl-tests with MPI=1, and launch it with the MPI that it was built with.",
         .hosts = hosts});
  }
}

void file_under(const std::string& subject, Observations& found, Observations& all) {
  for (Observation& observation : found) {
    observation.subject = subject;
    all.push_back(std::move(observation));
  }
  found.clear();
}

std::vector<Record> read_result(const std::filesystem::path& path, const nccl::ImportOptions& options,
                                const Notify& notify) {
  std::error_code ignored;
  if (path.extension() == ".jsonl" || exists(path / "journal.jsonl", ignored)) return read_journal(path);
  if (is_directory(path, ignored)) return nccl::import_log(path, options, notify);
  const Input input(path);
  return contains(input.peek(), R"("kind")") ? parse_journal(read_source(input))
                                             : nccl::import_log(input, options, notify);
}

}  // namespace

std::vector<Observation> observe(const std::vector<Record>& records, const ExplainOptions& options) {
  const std::vector<Job> jobs = jobs_of(records);
  std::size_t total = 0;
  const std::set<const Series*> chosen = choose_series(jobs, options.all, total);
  Observations all;
  Observations found;

  explain_lone_hosts(jobs, found);
  explain_pairs(jobs, options.network, found);
  for (const Job& job : jobs) explain_sweep(job, found);
  explain_scaling(jobs, found);
  if (chosen.size() < total) {
    found.push_back({.topic = "selection",
                     .observed = fmt::format(
                         "There are {} series of sizes. Of each collective and algorithm, the best one on "
                         "the most nodes is described below, and the first warnings about the others.",
                         total),
                     .next = "fabricprobe explain --all describes every one."});
  }
  file_under("all runs together", found, all);

  // Of what is not described in full, every fault is still told, and the first few warnings.
  std::size_t warned = 0;
  const auto file = [&](const Job& job, const Series* series, bool in_full) {
    if (!in_full) {
      const Level least = warned < most_warned ? Level::warning : Level::fault;
      std::erase_if(found, [&](const Observation& observation) { return observation.level < least; });
      warned += found.empty() ? 0 : 1;
    }
    file_under(subject_of(job, series), found, all);
  };
  for (const Job& job : jobs) {
    bool described = job.series.empty() && (options.all || jobs.size() <= most_described);
    for (const Series& series : job.series) {
      const bool in_full = chosen.contains(&series);
      described = described || in_full;
      explain_curve(job, series, found);
      // Where a sweep's other series fall short, its orders and predictions have said why.
      if (in_full || job.imported) explain_line_rate(job, series, options, found);
      file(job, &series, in_full);
    }
    explain_wiring(job, found);
    if (options.network != nullptr && job.imported) explain_routes(job, *options.network, found);
    file(job, nullptr, described);
  }
  return all;
}

std::vector<Record> read_results(const std::vector<std::string>& paths, const nccl::ImportOptions& options,
                                 const Notify& notify) {
  std::vector<Record> records;
  for (const std::string& path : paths)
    std::ranges::move(read_result(path, options, notify), std::back_inserter(records));
  return records;
}

}  // namespace fabricprobe
