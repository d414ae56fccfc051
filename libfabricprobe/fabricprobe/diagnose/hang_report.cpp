#include "fabricprobe/diagnose/hang_report.hpp"

#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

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

void report_hang(const Inquest& inquest, const JobRequest& request, Console console) noexcept {
  try {
    const bool all_alive = std::ranges::all_of(ids<coll::WorldRank>(inquest.hosts),
                                               [&](auto rank) { return inquest.heard(rank); });
    const auto network = all_alive ? reload_network(request.network) : std::nullopt;
    const Record record = to_record(diagnose_hang(inquest, network ? &*network : nullptr));
    console.notify(std::string(trim(describe_finding(record))));
    console.show(record, "");
    if (request.out.empty()) return;
    // Before any command was given, a journal in that folder may be another run's.
    const bool ours = inquest.activity != start_up || request.resume;
    Journal journal(request.out, ours ? Journal::Mode::guest : Journal::Mode::fresh);
    if (journal.records().empty()) journal.append(run_record(request.command, /*measured=*/true));
    journal.append(record);
  } catch (const std::exception& error) {
    console.notify(fmt::format("the hang could not be recorded: {}", error.what()));
  }
}

}  // namespace fabricprobe
