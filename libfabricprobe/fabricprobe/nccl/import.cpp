#include "fabricprobe/nccl/import.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <set>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/nccl/findings.hpp"
#include "fabricprobe/nccl/log.hpp"
#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/results/point.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::nccl {
namespace {

namespace fs = std::filesystem;

/// Null where no connection over the network was logged.
Record gpudirect_setting(const Run& run) {
  const auto [lines, direct] = run.wiring ? gpudirect_of(*run.wiring) : GpuDirect();
  if (lines == 0) return nullptr;
  if (direct == 0) return "no";
  return direct == lines ? "yes" : "partly";
}

Record config_of(const Run& run, const std::string& collective, const std::vector<std::string>& hosts) {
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
  if (run.groups > 1) config["groups"] = run.groups;
  config.update({{"nccl_version", nullptr}, {"network", nullptr}, {"gpudirect", gpudirect_setting(run)}});
  if (run.wiring && run.wiring->channels > 0) config["channels"] = run.wiring->channels;
  for (const auto& [key, value] : run.settings) {
    const auto number = to_number<int>(value);
    config[key] = number ? Record(*number) : Record(value);
  }
  return config;
}

/// Logs give only the size as rounded to 16 bytes for each rank. Runs on other node counts must meet at the
/// power of two that was asked for.
std::size_t size_asked(const Run& run, const std::string& collective, std::size_t bytes) {
  const bool divided = bus_factor(collective, 2) < 1;
  if (!divided || bytes == 0 || bytes > SIZE_MAX / 2 || (run.plan && run.plan->step_factor < 2)) return bytes;
  return std::bit_ceil(bytes) - bytes < 16 * run.ranks.size() ? std::bit_ceil(bytes) : bytes;
}

/// The point of one half of a row. `point` has what is the same throughout the run.
Record point_of(Point point, const Run& run, const Row& row, const Half& half, double per_bus) {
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
  Record record = to_record(point);
  to_point(record);  // Refuses figures that no journal could be opened with.
  if (row.root >= 0) record["root"] = *row.root;
  if (half.deviation) record["deviation"] = *half.deviation;
  return record;
}

/// In sendrecv each rank sends to the next. This many do so out of the busiest node.
int most_leaving(const std::map<int, Process>& ranks) {
  std::map<std::string, int> leaving;
  int most = 1;
  const std::string* previous = &ranks.rbegin()->second.host;
  for (const auto& [rank, process] : ranks) {
    if (process.host != *previous) most = std::max(most, ++leaving[*previous]);
    previous = &process.host;
  }
  return most;
}

void add_points(const Run& run, const std::string& collective, int nodes, std::vector<Record>& records) {
  const auto ranks = static_cast<int>(run.ranks.size());
  // What the groups of a split test send out of a node depends on which ranks they hold.
  double per_bus = 0;
  if (nodes > 1)
    per_bus = run.groups > 1 ? 1 : node_factor(collective, ranks, nodes) / bus_factor(collective, ranks);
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
        records.push_back(point_of(common, run, row, *half, per_bus));
    }
  }
}

void remark_on(const Run& run, const std::string& name, const std::string& collective, const Notify& notify) {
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

std::vector<Record> import_folder(const fs::path& folder, const ImportOptions& options,
                                  const Notify& notify) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file(error) && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  std::ranges::sort(files, natural_less);
  std::vector<Record> records;
  std::vector<std::string> left_out;
  for (const std::string& file : files) {
    try {
      std::ranges::move(import_log(file, options, notify), std::back_inserter(records));
    } catch (const InputError& refusal) {
      notify(fmt::format("left out {}", refusal.what()));
      left_out.push_back(fs::path(file).filename());
    }
  }
  if (records.empty()) throw InputError("{} holds no log of nccl-tests", folder.string());
  if (!left_out.empty()) {
    records.push_back(to_record(
        Finding{.cause = "left-out",
                .evidence = fmt::format("{} in {} could not be read as a log: {}",
                                        counted(left_out.size(), "file"), folder.string(), listed(left_out)),
                .advice = "If these are tests that died before their first line, their hosts are suspects "
                          "that nothing here counts."}));
  }
  return records;
}

}  // namespace

std::vector<Record> to_records(const std::vector<Run>& runs, const std::string& log,
                               const ImportOptions& options, const Notify& notify) {
  const auto hint =
      options.collective ? options.collective : collective_named_in(fs::path(log).filename().string());
  std::vector<Record> records;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    const std::string name = runs.size() == 1 ? log : fmt::format("run {} of {}", i + 1, log);
    const std::vector<std::string> hosts = hosts_of(run.ranks);
    std::string collective = collective_of(run, hint);
    if (collective == "unknown") collective = options.collective.value_or(collective);
    if (options.collective && collective != options.collective)
      notify(fmt::format("{} is taken as {}: its name or its columns rule out {}", name, collective,
                         *options.collective));
    remark_on(run, name, collective, notify);

    Record& head = records.emplace_back(run_record(options.command, /*measured=*/true));
    head.update({{"log", log},
                 {"name", name},
                 {"hosts", hosts},
                 {"rows", run.table.seen()},
                 {"average_busbw", run.average_busbw},
                 {"out_of_bounds", run.out_of_bounds},
                 {"config", config_of(run, collective, hosts)}});
    for (const Complaint& warning : run.warnings) head["warnings"].push_back(warning.quote());
    if (run.wiring) records.push_back(to_record(*run.wiring));
    add_points(run, collective, static_cast<int>(hosts.size()), records);
    const std::vector<Finding> findings = findings_of(run, name);
    for (const Finding& finding : findings) records.push_back(to_record(finding));
    if (std::ranges::all_of(findings, [](const Finding& f) { return f.cause == "wrong-data"; }))
      records.push_back({{"kind", "end"}});
  }
  if (const auto separate = find_separate_tests(runs, log)) records.push_back(to_record(*separate));
  return records;
}

std::vector<Record> import_log(const std::string& path, const ImportOptions& options, const Notify& notify) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return import_folder(path, options, notify);
  return import_log(Input(path), options, notify);
}

std::vector<Record> import_log(const Input& input, const ImportOptions& options, const Notify& notify) {
  try {
    return to_records(read_log(*input.stream), input.name, options, notify);
  } catch (const InputError& error) {
    throw InputError("{}: {}", input.name, error.what());
  }
}

std::string describe_run(const Record& run) {
  const Record config = run.value("config", Record::object());
  const auto text = [&](const char* key) { return text_at(config, key); };
  std::string description = text("collective") == "unknown" ? "a test" : text("collective");
  if (const auto hosts = run.value("hosts", std::vector<std::string>()); !hosts.empty()) {
    description += fmt::format(", {} on {} ({})", counted(config.value("ranks", 0), "rank"),
                               counted(hosts.size(), "host"), brief_hostlist(hosts));
  }
  if (config.contains("groups"))
    description += fmt::format(", split into {} groups that run at once", text("groups"));
  for (const auto& [key, prefix] : {std::pair{"gpu", ""},
                                    {"nccl_version", text("library") == "rccl" ? "RCCL " : "NCCL "},
                                    {"network", "network "},
                                    {"gpudirect", "GPUDirect: "}}) {
    if (!text(key).empty()) description += fmt::format(", {}{}", prefix, text(key));
  }
  return description;
}

}  // namespace fabricprobe::nccl
