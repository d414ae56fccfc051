#include <algorithm>

#include "fabricprobe/nccl/import.hpp"

namespace fabricprobe::nccl {
namespace {

template <typename W, typename Visit>
void for_each_count(W& wiring, const Visit& visit) {
  visit("ranks", wiring.ranks);
  visit("channels", wiring.channels);
  visit("network_edges", wiring.network_edges);
  visit("unpaired_edges", wiring.unpaired_edges);
  visit("local_edges", wiring.local_edges);
  visit("staged_edges", wiring.staged_edges);
  visit("nvlink_edges", wiring.nvlink_edges);
  visit("one_adapter", wiring.one_adapter);
  visit("several_communicators", wiring.several_communicators);
  visit("overflowed", wiring.overflowed);
}

template <typename H, typename Visit>
void for_each_trait(H& host, const Visit& visit) {
  visit("name", host.name);
  visit("network_lines", host.network_lines);
  visit("gpudirect_lines", host.gpudirect_lines);
  visit("silent_ranks", host.silent_ranks);
}

template <typename T, typename Visit>
void for_each_figure(T& tree, const Visit& visit) {
  visit("channel", tree.channel);
  visit("root", tree.root);
  visit("ranks", tree.ranks);
  visit("depth", tree.depth);
  visit("crossings", tree.crossings);
  visit("problem", tree.problem);
  visit("hosts", tree.hosts);
}

auto writer(Record& record) {
  return [&record](const char* key, const auto& value) { record[key] = value; };
}

auto reader(const Record& record) {
  return [&record](const char* key, auto& value) { record.at(key).get_to(value); };
}

Wiring read(const Record& record) {
  Wiring wiring;
  for_each_count(wiring, reader(record));
  for (const Record& entry : record.at("hosts")) {
    HostWiring& host = wiring.hosts.emplace_back();
    for_each_trait(host, reader(entry));
    for (const Record& device : entry.at("devices"))
      host.devices.push_back({device.at("name"), device.at("sends")});
  }
  for (const Record& entry : record.at("trees")) for_each_figure(wiring.trees.emplace_back(), reader(entry));
  for (const bool tree : {false, true}) {
    for (const Record& f : record.at(tree ? "tree_flows" : "ring_flows"))
      wiring.flows.push_back({tree, f.at(0), f.at(1), f.at(2), f.at(3), f.at(4)});
  }
  return wiring;
}

}  // namespace

Record to_record(const Wiring& wiring) {
  Record record{{"kind", "wiring"}};
  for_each_count(wiring, writer(record));
  for (const char* key : {"hosts", "trees", "ring_flows", "tree_flows"}) record[key] = Record::array();
  for (const HostWiring& host : wiring.hosts) {
    Record& entry = record["hosts"].emplace_back();
    for_each_trait(host, writer(entry));
    entry["devices"] = Record::array();
    for (const Device& device : host.devices)
      entry["devices"].push_back({{"name", device.name}, {"sends", device.sends}});
  }
  for (const TreeCheck& tree : wiring.trees) for_each_figure(tree, writer(record["trees"].emplace_back()));
  for (const Flow& f : wiring.flows)
    record[f.tree ? "tree_flows" : "ring_flows"].push_back(
        std::array{f.channel, f.from, f.to, f.from_device, f.to_device});
  return record;
}

Wiring to_wiring(const Record& record) {
  try {
    Wiring wiring = read(record);
    const auto is_host = [&](int host) { return host >= 0 && host < std::ssize(wiring.hosts); };
    if (std::ranges::all_of(
            wiring.flows,
            [&](const Flow& f) { return is_host(f.from) && is_host(f.to) && f.channel >= 0; }) &&
        std::ranges::all_of(wiring.trees,
                            [&](const TreeCheck& t) { return std::ranges::all_of(t.hosts, is_host); })) {
      return wiring;
    }
    throw InputError("a wiring record names a host that it does not list");
  } catch (const Record::exception& error) {
    throw InputError("a wiring record is damaged: {}", reason_of(error));
  }
}

}  // namespace fabricprobe::nccl
