// How long `trend` takes over a year of nights on 1,024 hosts. One simulated run of fabric-isolate is stored
// 365 times with fresh noise, and with the inventory and counters of eight adapters a host. Usage:
// bench-trend [RAILS [FOLDER]], where RAILS of the adapters are probed (default: 8).
#include <fmt/chrono.h>
#include <sys/resource.h>

#include <chrono>
#include <cmath>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/history/trend.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "simulation/cluster.hpp"
#include "support/gpu_server.hpp"

namespace {

using namespace fabricprobe;

constexpr int nights = 365;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A fabric's run with as much to say of each host as a real one has.
Run first_night(int rails) {
  ScratchDir dir;
  const simulation::Wiring wiring({.leaves = 16, .hosts = 64, .uplinks = 64, .rails = rails});
  simulation::Cluster(wiring, 1).isolate(
      {dir.write("cabling", wiring.ibnetdiscover()), dir.write("tables", wiring.dump_fts())}, false,
      dir / "run");
  return read_journals({dir / "run"}).at(0);
}

std::string bulk_of(const Run& run) {
  const GpuServer server;
  HostInventory host = read_inventory({.sysfs = server.path()});
  CounterSnapshot counters;
  for (const HostAdapter& adapter : host.adapters) {
    for (const char* name :
         {"symbol_error", "link_downed", "port_rcv_errors", "port_xmit_discards", "port_xmit_wait"})
      counters.ports[adapter.name + ":1"][name] = 0;
  }
  std::string lines;
  for (const std::string& name : run.hosts()) {
    host.host = counters.host = name;
    lines += to_line(to_record(host)) + to_line(to_record(counters)) + to_line(to_record(counters));
  }
  return lines;
}

/// The first adapter loses 0.1% a night.
void store_year(const Run& run, const std::filesystem::path& store) {
  const std::string bulk = bulk_of(run);
  coll::Random random(1);
  const auto shake = [&](std::optional<double>& share, double level = 1) {
    if (share) share = std::round(level * static_cast<double>(980 + (random.next() % 41))) / 1000;
  };
  for (int night = 0; night < nights; ++night) {
    std::string lines;
    for (Entry& entry : run.entries()) {
      if (auto* opening = std::get_if<Opening>(&entry))
        opening->started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time_t{86'400} * (20'454 + night)));
      if (auto* probed = std::get_if<Probed>(&entry); probed != nullptr && probed->up && probed->down) {
        for (Probed::Adapter& adapter : probed->hosts) {
          const double level = &adapter == probed->hosts.data() ? 1 - (0.001 * night) : 1;
          shake(adapter.sends, level);
          shake(adapter.receives, level);
        }
        std::ranges::for_each(*probed->up, shake);
        std::ranges::for_each(*probed->down, shake);
        lines += bulk;
      }
      if (!std::holds_alternative<HostInventory>(entry)) lines += to_line(to_record(entry));
    }
    std::filesystem::create_directories(store / std::to_string(night));
    write_file(store / std::to_string(night) / "journal.jsonl", lines);
  }
}

}  // namespace

int main(int argc, char** argv) {
  constexpr double target = 10;
  const std::span<char*> arguments(argv, argc);
  const ScratchDir scratch;
  const std::filesystem::path store = argc > 2 ? arguments[2] : scratch.path();
  store_year(first_night(argc > 1 ? to_number<int>(arguments[1]).value_or(1) : 8), store);

  const auto journals = stored_journals({store});
  std::size_t bytes = 0;
  const double reading = seconds_of([&] {
    for (const auto& journal : journals) bytes += read_source(journal).text.size();
  });
  const double seconds = seconds_of([&] {
    const History history =
        read_history(journals, {}, [](const std::string& remark) { fmt::print("{}\n", remark); });
    fmt::print("{} gauges. {}.\n", history.at(0).tracks.size(), follow(history).headline);
  });
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(
      "{} nights, {} MB: {:.2f} s (target: {} s), {:.1f} times as long as reading the files. Peak memory: {} "
      "MB\n",
      nights, bytes / 1'000'000, seconds, target, seconds / reading, usage.ru_maxrss / 1000);
  return seconds <= target ? 0 : 1;
}
