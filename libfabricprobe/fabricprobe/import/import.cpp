#include "fabricprobe/import/import.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/import/collective.hpp"
#include "fabricprobe/import/test.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe::nccl {
namespace {

namespace fs = std::filesystem;

/// Null where no connection over the network was logged.
Value gpudirect_setting(const Test& run) {
  const auto [lines, direct] = run.wiring ? gpudirect_of(*run.wiring) : GpuDirect();
  if (lines == 0) return {};
  if (direct == 0) return "no";
  return std::string(direct == lines ? "yes" : "partly");
}

Record config_of(const Test& run, const std::string& collective, const std::vector<std::string>& hosts) {
  std::set<std::string> gpus;
  for (const auto& [rank, process] : run.ranks) gpus.insert(process.gpu);
  Record config{{"collective", collective}, {"library", run.rccl ? "rccl" : "nccl"}};
  if (!hosts.empty()) {
    config.update({{"hosts", fold_hostlist(hosts)},
                   {"nodes", hosts.size()},
                   {"ranks", run.ranks.size()},
                   {"ppn", run.ranks.size() / hosts.size()},
                   {"gpu", listed({gpus.begin(), gpus.end()})}});
  }
  if (run.groups > 1) config.set("groups", run.groups);
  config.update({{"nccl_version", Value()}, {"network", Value()}, {"gpudirect", gpudirect_setting(run)}});
  if (run.wiring && run.wiring->channels > 0) config.set("channels", run.wiring->channels);
  for (const auto& [key, value] : run.settings) {
    const auto number = to_number<int>(value);
    config.set(key, number ? Value(*number) : Value(value));
  }
  return config;
}

/// Logs give only the size as rounded to 16 bytes for each rank. Runs on other node counts must meet at the
/// power of two that was asked for.
std::size_t size_asked(const Test& run, const std::string& collective, std::size_t bytes) {
  const bool divided = bus_factor(collective, 2) < 1;
  if (!divided || bytes == 0 || bytes > SIZE_MAX / 2 || (run.plan && run.plan->step_factor < 2)) return bytes;
  return std::bit_ceil(bytes) - bytes < 16 * run.ranks.size() ? std::bit_ceil(bytes) : bytes;
}

/// The point of one half of a row. `point` has what is the same throughout the run.
Point point_of(Point point, const Test& run, const Row& row, const Half& half, double per_bus) {
  point.size = size_asked(run, point.collective, row.size);
  point.bytes = row.size;
  point.type = row.type;
  point.op = row.op.empty() ? "none" : row.op;
  point.time_us = half.time_us;
  point.time_min_us = half.min_us;
  point.time_max_us = half.max_us;
  point.samples = half.samples;
  point.algbw = half.algbw;
  point.busbw = half.busbw;
  point.node_gbs = half.busbw * per_bus;
  if (!row.ran.empty()) point.ran = row.ran;
  if (half.wrong) point.wrong = static_cast<std::size_t>(std::clamp(*half.wrong, 0.0, 1e18));
  if (half.deviation && half.deviation != Half::not_a_number &&
      (run.out_of_bounds == 0 || !deviates(half, row.type, point.ranks)))
    point.wrong = 0;
  if (row.root >= 0) point.root = row.root;
  point.deviation = half.deviation;
  check(point);
  return point;
}

/// In sendrecv each rank sends to the next. This many do so out of the busiest node.
int most_leaving(const std::map<int, RankProcess>& ranks) {
  std::map<std::string, int> leaving;
  int most = 1;
  const std::string* previous = &ranks.rbegin()->second.host;
  for (const auto& [rank, process] : ranks) {
    if (process.host != *previous) most = std::max(most, ++leaving[*previous]);
    previous = &process.host;
  }
  return most;
}

void add_points(const Test& run, const std::string& collective, int nodes, Run& imported) {
  const auto ranks = static_cast<int>(run.ranks.size());
  // What the groups of a split test send out of a node depends on which ranks they hold.
  double per_bus = 0;
  const Volume volume = volume_of(collective, 1, ranks, nodes);
  if (nodes > 1) per_bus = run.groups > 1 ? 1 : volume.node / volume.bus;
  if (nodes > 1 && run.groups == 1 && collective == "sendrecv") per_bus = most_leaving(run.ranks);
  Point common{.collective = collective,
               .algo = run.rccl ? "rccl" : "nccl",
               .order = "given",
               .nodes = std::max(1, nodes),
               .ranks = ranks,
               .pacing = "free"};
  for (const Row& row : run.table.rows()) {
    for (const bool in_place : {false, true}) {
      common.in_place = in_place;
      if (const auto& half = row.halves.at(in_place ? 1 : 0))
        imported.add(point_of(common, run, row, *half, per_bus));
    }
  }
}

void remark_on(const Test& run, const std::string& name, const std::string& collective,
               const Notify& notify) {
  const std::size_t rows = run.table.rows().size();
  if (rows == 0) return;
  if (collective == "unknown")
    notify(fmt::format("{} does not say which collective it ran: --collective names it", name));
  if (run.ranks.empty())
    notify(fmt::format("{} has lost its list of ranks, so it is recorded as one node", name));
  if (run.table.seen() > rows) {
    notify(fmt::format("{}: {} rows of {} were condensed into {}, with their mean and range", name,
                       run.table.seen(), counted(run.repeats, "run"), rows));
  }
}

Runs import_file(const Input& input, const ImportOptions& options, const Notify& notify) {
  try {
    return to_runs(read_log(*input.stream, input.bytes), input.name, options, notify);
  } catch (const InputError& error) {
    throw InputError("{}: {}", input.name, error.what());
  }
}

/// A folder with no log gives the journals in its subfolders instead, if `or_journals`.
Runs import_folder(const fs::path& folder, const ImportOptions& options, const Notify& notify,
                   bool or_journals) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file(error) && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  std::ranges::sort(files, natural_less);

  Runs runs;
  std::vector<std::string> left_out;
  std::vector<std::string> refusals;
  for (const std::string& file : files) {
    try {
      std::ranges::move(import_file(Input(file), options, notify), std::back_inserter(runs));
    } catch (const InputError& refusal) {
      refusals.push_back(fmt::format("left out {}", refusal.what()));
      left_out.push_back(fs::path(file).filename());
    }
  }
  if (runs.empty() && or_journals && !journals_in(folder).empty()) return read_journals({folder});
  std::ranges::for_each(refusals, notify);
  if (runs.empty())
    throw InputError("{} holds no {}log of nccl-tests", folder.string(),
                     or_journals ? "journal, and no " : "");
  if (!left_out.empty()) {
    runs.back().add(Finding{
        .cause = "left-out",
        .evidence = fmt::format("{} in {} could not be read as a log: {}", counted(left_out.size(), "file"),
                                folder.string(), listed(left_out))});
  }
  return runs;
}

Runs read_path(const fs::path& path, const ImportOptions& options, const Notify& notify, bool or_journals) {
  std::error_code ignored;
  if (or_journals && (path.extension() == ".jsonl" || exists(path / "journal.jsonl", ignored)))
    return read_journals({path});
  if (is_directory(path, ignored)) return import_folder(path, options, notify, or_journals);
  const Input input(path);
  return or_journals && contains(input.peek(), R"("kind")") ? parse_journals({read_source(input)})
                                                            : import_file(input, options, notify);
}

Runs read_paths(const std::vector<std::string>& paths, const ImportOptions& options, const Notify& notify,
                bool or_journals) {
  Runs runs;
  for (const std::string& path : paths)
    std::ranges::move(read_path(path, options, notify, or_journals), std::back_inserter(runs));
  return runs;
}

}  // namespace

Runs to_runs(const std::vector<Test>& tests, const std::string& log, const ImportOptions& options,
             const Notify& notify) {
  const auto hint =
      options.collective ? options.collective : collective_named_in(fs::path(log).filename().string());
  Runs runs;
  for (std::size_t i = 0; i < tests.size(); ++i) {
    const Test& run = tests[i];
    const std::string name = tests.size() == 1 ? log : fmt::format("run {} of {}", i + 1, log);
    const std::vector<std::string> hosts = hosts_of(run.ranks);
    std::string collective = collective_of(run, hint);
    if (collective == "unknown") collective = options.collective.value_or(collective);
    if (options.collective && collective != options.collective)
      notify(fmt::format("{} is taken as {}: its name or its columns rule out {}", name, collective,
                         *options.collective));
    remark_on(run, name, collective, notify);

    Run& imported = runs.emplace_back(opening_of(options.command, /*measured=*/true));
    Opening& opening = imported.opening;
    opening.config = Config(config_of(run, collective, hosts));
    opening.log = log;
    opening.name = name;
    opening.hosts = hosts;
    opening.rows = run.table.seen();
    opening.average_busbw = run.average_busbw;
    opening.out_of_bounds = run.out_of_bounds;
    for (const Complaint& warning : run.warnings) opening.warnings.push_back(warning.quote());
    if (run.wiring) imported.add(*run.wiring);
    add_points(run, collective, static_cast<int>(hosts.size()), imported);
    for (const Finding& finding : findings_of(run, name)) imported.add(finding);
    if (!imported.found("no-rows") && !imported.found("stopped-early")) imported.add(End{});
  }
  if (const auto separate = find_separate_tests(tests, log)) runs.back().add(*separate);
  return runs;
}

Runs import_logs(const std::vector<std::string>& paths, const ImportOptions& options, const Notify& notify) {
  return read_paths(paths, options, notify, /*or_journals=*/false);
}

Runs read_results(const std::vector<std::string>& paths, const ImportOptions& options, const Notify& notify) {
  return read_paths(paths, options, notify, /*or_journals=*/true);
}

std::string describe_run(const Run& run) {
  const Config& config = run.config();
  std::string description = config.collective == "unknown" ? "a test" : config.collective;
  if (const std::vector<std::string>& hosts = run.opening.hosts; !hosts.empty())
    description += fmt::format(", {} on {} ({})", counted(config.ranks, "rank"),
                               counted(hosts.size(), "host"), brief_hostlist(hosts));
  if (config.groups > 1) description += fmt::format(", split into {} groups that run at once", config.groups);
  for (const auto& [prefix, value] : {NamePair{"", config.gpu},
                                      {config.library == "rccl" ? "RCCL " : "NCCL ", config.nccl_version},
                                      {"network ", config.network},
                                      {"GPUDirect: ", config.gpudirect}}) {
    if (!value.empty()) description += fmt::format(", {}{}", prefix, value);
  }
  return description;
}

}  // namespace fabricprobe::nccl
