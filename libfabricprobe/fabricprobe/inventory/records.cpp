#include <algorithm>
#include <map>

#include "fabricprobe/error.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

template <typename T>
Record or_null(const T& value) {
  return value == T{} ? Record() : Record(value);
}

/// A key that is absent or null leaves `value` as it is.
template <typename T>
void take(const Record& record, const std::string& key, T& value) {
  if (const auto found = record.find(key); found != record.end() && !found->is_null())
    value = found->template get<T>();
  if constexpr (std::is_same_v<T, std::string>) value = std::string(trim(value));
}

template <typename Item>
void take_each(const Record& record, const std::string& key, std::vector<Item>& items,
               void (*read)(const Record&, Item&)) {
  const auto found = record.find(key);
  if (found == record.end() || found->is_null()) return;
  if (!found->is_array() || !std::ranges::all_of(*found, &Record::is_object))
    throw InputError("\"{}\" is not a list of objects", key);
  for (const Record& item : *found) read(item, items.emplace_back());
}

template <typename Item>
Record each(const std::vector<Item>& items, Record (*write)(const Item&)) {
  Record list = Record::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

constexpr std::array pcie_rates{std::pair{"pcie_", &PcieLink::now}, std::pair{"pcie_max_", &PcieLink::card},
                                std::pair{"pcie_slot_", &PcieLink::slot}};

Record write_link(const PcieLink& link) {
  Record record{{"pci", or_null(link.pci)}};
  for (const auto& [prefix, rate] : pcie_rates) {
    record[std::string(prefix) + "gts"] = or_null((link.*rate).gts);
    record[std::string(prefix) + "width"] = or_null((link.*rate).width);
  }
  if (link.idles) record["pcie_idles"] = true;
  return record;
}

void read_link(const Record& record, PcieLink& link) {
  take(record, "pci", link.pci);
  link.pci = pci_address(link.pci);
  for (const auto& [prefix, rate] : pcie_rates) {
    take(record, std::string(prefix) + "gts", (link.*rate).gts);
    take(record, std::string(prefix) + "width", (link.*rate).width);
  }
  take(record, "pcie_idles", link.idles);
}

Record write_device(const HostDevice& device) {
  Record record{{"name", device.name}, {"model", or_null(device.model)}, {"numa", device.numa}};
  record.update(write_link(device.pcie));
  record["upstream"] = each(device.upstream, write_link);
  record["bridges"] = device.bridges;
  return record;
}

void read_device(const Record& record, HostDevice& device) {
  take(record, "name", device.name);
  take(record, "model", device.model);
  take(record, "numa", device.numa);
  if (device.numa < 0) device.numa.reset();
  read_link(record, device.pcie);
  take_each(record, "upstream", device.upstream, read_link);
  take(record, "bridges", device.bridges);
}

Record write_port(const AdapterPort& port) {
  return {{"port", port.port},
          {"state", or_null(port.state)},
          {"link_layer", or_null(port.link_layer)},
          {"rate_gbs", or_null(port.rate_gbs)},
          {"guid", port.guid == 0 ? Record() : Record(fmt::format("{:#018x}", port.guid))}};
}

void read_port(const Record& record, AdapterPort& port) {
  take(record, "port", port.port);
  take(record, "state", port.state);
  port.state = lower_case(port.state);
  take(record, "link_layer", port.link_layer);
  take(record, "rate_gbs", port.rate_gbs);
  std::string guid;
  take(record, "guid", guid);
  port.guid = parse_guid(guid);
}

Record write_adapter(const HostAdapter& adapter) {
  Record record = write_device(adapter);
  record["firmware"] = or_null(adapter.firmware);
  record["board"] = or_null(adapter.board);
  record["ports"] = each(adapter.ports, write_port);
  return record;
}

void read_adapter(const Record& record, HostAdapter& adapter) {
  read_device(record, adapter);
  take(record, "firmware", adapter.firmware);
  take(record, "board", adapter.board);
  take_each(record, "ports", adapter.ports, read_port);
}

CpuSet cpus_of(const Record& record) {
  std::string text;
  take(record, "cpus", text);
  return parse_cpus(text);
}

Record write_numa(const NumaNode& node) {
  return {{"node", node.node}, {"socket", node.socket}, {"cpus", format_cpus(node.cpus)}};
}

void read_numa(const Record& record, NumaNode& node) {
  take(record, "node", node.node);
  take(record, "socket", node.socket);
  node.cpus = cpus_of(record);
}

Record write_rank(const RankBinding& rank) {
  return {{"rank", rank.rank},          {"cpus", or_null(format_cpus(rank.cpus))},
          {"numa", rank.numa},          {"adapter", or_null(rank.adapter)},
          {"port", or_null(rank.port)}, {"gpu", or_null(rank.gpu)}};
}

void read_rank(const Record& record, RankBinding& rank) {
  take(record, "rank", rank.rank);
  rank.cpus = cpus_of(record);
  take(record, "numa", rank.numa);
  if (rank.numa < 0) rank.numa.reset();
  take(record, "adapter", rank.adapter);
  take(record, "port", rank.port);
  take(record, "gpu", rank.gpu);
}

}  // namespace

Record to_record(const HostInventory& host) {
  return {{"kind", "host"},
          {"host", host.host},
          {"kernel", or_null(host.kernel)},
          {"cpu", or_null(host.cpu)},
          {"sockets", or_null(host.sockets)},
          {"cores", or_null(host.cores)},
          {"threads", or_null(host.threads)},
          {"numa_nodes", or_null(host.numa_nodes)},
          {"memory_bytes", or_null(host.memory_bytes)},
          {"numa", each(host.numa, write_numa)},
          {"adapters", each(host.adapters, write_adapter)},
          {"gpus", each(host.gpus, write_device)},
          {"ranks", each(host.ranks, write_rank)}};
}

HostInventory to_inventory(const Record& record) {
  HostInventory host;
  try {
    host.host = record.at("host").get<std::string>();
    take(record, "kernel", host.kernel);
    take(record, "cpu", host.cpu);
    take(record, "sockets", host.sockets);
    take(record, "cores", host.cores);
    take(record, "threads", host.threads);
    take(record, "numa_nodes", host.numa_nodes);
    take(record, "memory_bytes", host.memory_bytes);
    take_each(record, "numa", host.numa, read_numa);
    take_each(record, "adapters", host.adapters, read_adapter);
    take_each(record, "gpus", host.gpus, read_device);
    take_each(record, "ranks", host.ranks, read_rank);
  } catch (const std::exception& error) {
    throw InputError("the record of host '{}' is damaged: {}", excerpt(host.host), error.what());
  }
  for (HostDevice& gpu : host.gpus) gpu.pcie.idles = true;
  return host;
}

std::vector<HostInventory> inventories_of(const std::vector<Record>& records) {
  std::map<std::string, HostInventory> latest;
  for (const Record& record : records) {
    if (!is_kind(record, "host")) continue;
    HostInventory host = to_inventory(record);
    const std::string name = host.host;
    latest[name] = std::move(host);
  }
  std::vector<HostInventory> hosts;
  for (auto& [name, host] : latest) hosts.push_back(std::move(host));
  std::ranges::sort(hosts, natural_less, &HostInventory::host);
  return hosts;
}

}  // namespace fabricprobe
