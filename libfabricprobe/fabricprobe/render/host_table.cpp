#include "fabricprobe/render/text.hpp"

#include <algorithm>
#include <cmath>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/cards.hpp"

namespace fabricprobe {
namespace {

using TableRow = std::vector<std::string>;

/// Columns that are empty below the heading are left out.
std::string table(const std::vector<TableRow>& rows) {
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

TableRow device_row(const HostDevice& device, const std::string& firmware, const std::string& ports) {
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

std::string count_adapters(const HostInventory& host) {
  const std::size_t cabled = cabled_adapters(host).size();
  if (cabled == 0) return "no RDMA adapter";
  const std::size_t others = host.adapters.size() - cabled;
  return counted(cabled, "RDMA adapter") + (others > 0 ? " with " + counted(others, "virtual function") : "");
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

  std::vector<TableRow> rows{{"device", "PCI", "model", "NUMA", "PCIe", "firmware", "ports"}};
  for (const HostAdapter* adapter : cabled_adapters(host))
    rows.push_back(device_row(*adapter, adapter->firmware, describe_ports(*adapter)));
  for (const HostDevice& gpu : host.gpus) rows.push_back(device_row(gpu, "", ""));
  return fmt::format("  {}\n  {}, {}\n{}", facts.empty() ? "unknown processors" : listed(facts, facts.size()),
                     count_adapters(host), host.gpus.empty() ? "no GPU" : counted(host.gpus.size(), "GPU"),
                     table(rows));
}

std::string describe_ranks(const HostInventory& host) {
  std::vector<TableRow> rows{{"rank", "CPUs", "NUMA", "adapter", "GPU"}};
  for (const RankBinding& rank : host.ranks)
    rows.push_back(
        {std::to_string(rank.rank), format_cpus(rank.cpus), numa_name(rank.numa), rank.adapter, rank.gpu});
  return table(rows);
}

}  // namespace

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
