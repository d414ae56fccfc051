#include "fabricprobe/job/recorder.hpp"

#include "fabricprobe/analysis/assess.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/job/fabric_view.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/render/tables.hpp"

namespace fabricprobe {
namespace {

void check_same_config(const Record& before, const Record& now, const std::string& folder) {
  // A key that only one of the two releases knows is no difference.
  for (const auto& [key, value] : now.fields()) {
    const auto old = std::ranges::find(before.fields(), key, &Record::Field::key);
    if (old == before.fields().end() || old->value.json() == value.json()) continue;
    throw InputError("cannot resume {}: its configuration differs in {}, which was {} and is now {}", folder,
                     key, excerpt(old->value.json()), excerpt(value.json()));
  }
}

/// Only rank 0 has read the topology, and it may be the silent one. A pipe or a query could block, and a hang
/// is no time to find out.
std::optional<Network> reload_network(const NetworkSource& source) {
  const auto rereadable = [](const std::string& path) {
    return path.empty() || std::filesystem::is_regular_file(path);
  };
  try {
    const bool safe = rereadable(source.topology) || source.topology.starts_with("fattree:");
    if (!safe || !rereadable(source.routes) || !rereadable(source.node_name_map)) return std::nullopt;
    return load_network(source, [](const std::string& /*already said*/) {});
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

Recorder::Recorder(Console& console, const JobRequest& request, const Allocation& allocation,
                   const Record& config, bool measured)
    : console_(&console), folder_(request.out) {
  if (request.resume && folder_.empty()) throw InputError("--resume needs the --out of the run to continue");
  if (!folder_.empty())
    runs_ =
        journal_.emplace(folder_, request.resume ? Journal::Mode::resume : Journal::Mode::fresh).earlier();

  if (const auto& crowding = allocation.crowding()) console.notify(*crowding);
  Opening opening = opening_of(request.command, measured);
  std::string heading =
      fmt::format("# {}\n# {}, {} on each\n", request.command, counted(allocation.pool().size(), "host"),
                  counted(allocation.per_node(), "rank"));
  if (const Network* network = allocation.network()) {
    opening.topology = network->fabric().source();
    opening.routing = network->routing().label();
    heading +=
        fmt::format("# topology: {}\n# routes: {}\n", network->fabric().source(), network->routing().label());
  }
  if (measured) {
    const Cpu cpu = allocation.rank_map().common_cpu(
        allocation.rank_map().members(allocation.pool(), allocation.per_node()));
    opening.cpu_vendor = cpu.vendor;
    opening.cpu_model = cpu.model;
  }
  opening.config = Config(config);
  // A launch that hung at start-up has left a run record with no configuration.
  if (runs_.empty() || run().config().all.fields().empty()) {
    add(opening, heading);
    if (journal_ && allocation.network() != nullptr) keep(FabricView(allocation).cabling());
    return;
  }

  if (run().opening.measured != measured)
    throw InputError("cannot resume {}: it does not hold a measured sweep", request.out);
  check_same_config(run().config().all, config, request.out);
  console.show_entry(opening, heading);
  keep(Resume{opening});
}

void Recorder::add(const Entry& entry, const std::string& text) {
  keep(entry);
  console_->show_entry(entry, text);
}

void Recorder::add_finding(const Finding& finding) {
  keep(finding);
  console_->show_finding(finding, "# ");
}

void Recorder::keep(const Entry& entry) {
  if (journal_) journal_->append(entry);
  add_entry(runs_, entry);
}

ExitStatus Recorder::finish() {
  keep(End{});
  if (journal_ && !write_tables(runs_, folder_).empty()) draw_plots(folder_, console_->notifier());
  return assess({run()}).status();
}

void report_hang(const HangState& state, const JobRequest& request, Console console) noexcept {
  try {
    const bool all_alive =
        std::ranges::all_of(ids<coll::WorldRank>(state.hosts), [&](auto rank) { return state.heard(rank); });
    const auto network = all_alive ? reload_network(request.network) : std::nullopt;
    const Finding hang = diagnose_hang(state, network ? &*network : nullptr);
    console.notify(describe_finding(hang));
    console.show_entry(hang, "");
    if (request.out.empty()) return;
    // Before any command was given, a journal in that folder may be another run's.
    const bool ours = state.activity != start_up || request.resume;
    Journal journal(request.out, ours ? Journal::Mode::guest : Journal::Mode::fresh);
    if (journal.earlier().empty()) journal.append(opening_of(request.command, /*measured=*/true));
    journal.append(hang);
  } catch (const std::exception& error) {
    console.notify(fmt::format("the hang could not be recorded: {}", error.what()));
  }
}

}  // namespace fabricprobe
