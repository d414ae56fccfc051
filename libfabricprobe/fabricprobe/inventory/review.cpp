#include "fabricprobe/inventory/review.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "fabricprobe/error.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/inventory/findings.hpp"
#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/text/source.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

using Row = std::vector<std::string>;

std::vector<Record> read_records(const std::string& path, const Notify& notify) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(path, unreadable) || path.ends_with("journal.jsonl"))
    return read_journal(path);
  std::vector<Record> records;
  std::vector<std::string> others;
  for_each_line(read_source(path), [&](std::string_view line, int /*number*/) {
    // pdsh, clush and `srun --label` put the host or the task before each line.
    const std::size_t start = line.find('{');
    if (line.starts_with('#')) return;
    if (start == std::string_view::npos) return others.push_back(excerpt(line));
    Record record = parse_record(line.substr(start));
    if (!record.contains("kind")) throw InputError("this is not a whole record of `fabricprobe host --json`");
    check_format(record);
    records.push_back(std::move(record));
  });
  if (!others.empty() && !records.empty())
    notify(fmt::format("a host may have failed to answer, since not every line is a record: {}",
                       listed(others, 3)));
  return records;
}

/// Columns that are empty below the heading are left out.
std::string table(const std::vector<Row>& rows) {
  if (rows.size() == 1) return "";
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 1; i < rows.size(); ++i) width = std::max(width, rows[i][column].size());
    if (width == 0) continue;
    width = std::max(width, rows.front()[column].size());
    for (std::size_t i = 0; i < rows.size(); ++i) lines[i] += fmt::format("{:{}}  ", rows[i][column], width);
  }
  std::string text;
  for (const std::string& line : lines) text += fmt::format("  {}\n", trim(line));
  return text;
}

std::string numa_name(std::optional<int> numa) {
  return numa ? std::to_string(*numa) : "-";
}

std::string describe_link(const PcieLink& link) {
  std::string now = link.now.name();
  if (now.empty() || link.now == link.card || link.card.width == 0) return now;
  const PcieRate capability = link.capability();
  if (link.now == capability) return fmt::format("{} (the slot's limit; card {})", now, link.card.name());
  const bool resting = link.idles && link.now.width == capability.width;
  return fmt::format("{} ({} {})", now, resting ? "up to" : "capable of", capability.name());
}

Row device_row(const HostDevice& device, const std::string& firmware, const std::string& ports) {
  return {device.name,
          device.pcie.pci,
          device.model,
          numa_name(device.numa),
          describe_link(device.pcie),
          firmware,
          ports};
}

std::string describe_ports(const HostAdapter& adapter) {
  std::vector<std::string> ports;
  for (const AdapterPort& port : adapter.ports) {
    const std::string rate = port.rate_gbs > 0 ? fmt::format(" {:.4g} GB/s", port.rate_gbs) : "";
    ports.emplace_back(trim(fmt::format("{}: {} {}{}", port.port, port.state, port.link_layer, rate)));
  }
  return fmt::format("{}", fmt::join(ports, ", "));
}

std::string describe_hardware(const HostInventory& host) {
  std::vector<std::string> facts;
  if (!host.cpu.empty()) facts.push_back(host.cpu);
  for (const auto& [count, noun] : {std::pair{host.sockets, "socket"},
                                    {host.cores, "core"},
                                    {host.threads, "thread"},
                                    {host.numa_nodes, "NUMA node"}}) {
    if (count > 0) facts.push_back(counted(count, noun));
  }
  if (host.memory_bytes > 0)
    facts.push_back(fmt::format("{:.0f} GiB", std::ldexp(static_cast<double>(host.memory_bytes), -30)));
  if (!host.kernel.empty()) facts.push_back("kernel " + host.kernel);

  std::vector<Row> rows{{"device", "PCI", "model", "NUMA", "PCIe", "firmware", "ports"}};
  for (const HostAdapter& adapter : host.adapters)
    rows.push_back(device_row(adapter, adapter.firmware, describe_ports(adapter)));
  for (const HostDevice& gpu : host.gpus) rows.push_back(device_row(gpu, "", ""));
  return fmt::format(
      "  {}\n  {}, {}\n{}", facts.empty() ? "unknown processors" : listed(facts, facts.size()),
      host.adapters.empty() ? "no RDMA adapter" : counted(host.adapters.size(), "RDMA adapter"),
      host.gpus.empty() ? "no GPU" : counted(host.gpus.size(), "GPU"), table(rows));
}

std::string describe_ranks(const HostInventory& host) {
  std::vector<Row> rows{{"rank", "CPUs", "NUMA", "adapter", "GPU"}};
  for (const RankBinding& rank : host.ranks)
    rows.push_back(
        {std::to_string(rank.rank), format_cpus(rank.cpus), numa_name(rank.numa), rank.adapter, rank.gpu});
  return table(rows);
}

}  // namespace

HostReview review_host(const InventorySource& source) {
  HostReview review{.hosts = {read_inventory(source)}};
  review.findings = inventory_findings(review.hosts);
  return review;
}

HostReview review_recorded_hosts(const std::string& path, const Notify& notify) {
  const std::vector<Record> records = read_records(path, notify);
  HostReview review{.hosts = inventories_of(records), .counters = counter_changes_of(records)};
  if (review.hosts.empty())
    throw InputError("{} has no host records: measured runs and `fabricprobe host --json` write them", path);
  review.findings = inventory_findings(review.hosts);
  attach_errors(review.findings, review.counters.errors);
  return review;
}

std::string describe_hosts(const std::vector<HostInventory>& hosts) {
  std::map<std::string, std::vector<std::string>> alike;
  for (const HostInventory& host : hosts) alike[describe_hardware(host)].push_back(host.host);
  std::vector<std::pair<std::string, std::vector<std::string>>> kinds(alike.begin(), alike.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second.size(); });

  constexpr std::size_t most_kinds = 3;
  std::string text;
  std::size_t left = hosts.size();
  for (std::size_t i = 0; i < std::min(kinds.size(), most_kinds); ++i) {
    text += fmt::format("{}\n{}", fold_hostlist(kinds[i].second), kinds[i].first);
    left -= kinds[i].second.size();
  }
  if (left > 0) text += fmt::format("Not shown: {}, which --json lists.\n", counted(left, "other host"));
  return hosts.size() == 1 ? text + describe_ranks(hosts.front()) : text;
}

}  // namespace fabricprobe
