#include "fabricprobe/inventory/traffic_meter.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/sysfs.hpp"

namespace fabricprobe {
namespace {

/// This file follows the process's network namespace, and /sys/class/net does not.
std::map<std::string, double> read_interfaces(TrafficMeter::Way way) {
  std::map<std::string, double> bytes;
  std::ifstream table("/proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    const std::size_t colon = line.rfind(':');
    if (colon == std::string::npos) continue;
    std::istringstream numbers(line.substr(colon + 1));
    std::array<double, 9> columns{};  // Eight for what was received, and then the bytes sent.
    for (double& column : columns) numbers >> column;
    bytes.emplace(trim(line.substr(0, colon)), way == TrafficMeter::in ? columns.front() : columns.back());
  }
  bytes.erase("lo");
  return bytes;
}

}  // namespace

TrafficMeter::TrafficMeter(const HostInventory& host, const std::string& port, const std::string& sysfs)
    : any_port_(port.empty()) {
  const Sysfs root(sysfs);
  for (const HostAdapter& adapter : host.adapters) {
    for (const AdapterPort& own : adapter.ports) {
      if (!own.active() || (!any_port_ && adapter.name_of(own) != port)) continue;
      const auto folder = root.sys / "class/infiniband" / adapter.name / "ports" / std::to_string(own.port);
      folders_[adapter.name_of(own)] = folder;
      if (!own.infiniband()) interface_ = read_attribute(folder / "gid_attrs/ndevs/0");
    }
  }
}

std::map<std::string, double> TrafficMeter::read_rdma(Way way) const {
  // The first counts words of four bytes. EFA has only the second.
  const std::array files{std::pair{way == in ? "counters/port_rcv_data" : "counters/port_xmit_data", 4},
                         std::pair{way == in ? "hw_counters/rx_bytes" : "hw_counters/tx_bytes", 1}};
  std::map<std::string, double> bytes;
  for (const auto& [port, folder] : folders_) {
    for (const auto& [file, unit] : files) {
      if (const auto count = to_number<double>(read_attribute(folder / file)))
        bytes.emplace(port, unit * *count);
    }
  }
  return bytes;
}

TrafficMeter::Mark TrafficMeter::read(Way way) const {
  Mark mark{.way = way, .bytes = read_rdma(way)};
  if (any_port_ || !interface_.empty()) {
    for (const auto& [name, bytes] : read_interfaces(way)) {
      if (any_port_ || name == interface_) mark.bytes.emplace(name, bytes);
    }
  }
  mark.time = std::chrono::steady_clock::now();
  return mark;
}

std::optional<double> TrafficMeter::gbs_since(const Mark& mark, double own_bytes) const {
  const Mark now = read(mark.way);
  std::vector<double> with_own;
  double without_own = 0;
  for (const auto& [name, bytes] : now.bytes) {
    const double rise = mark.bytes.contains(name) ? std::max(0.0, bytes - mark.bytes.at(name)) : 0;
    if (rise >= own_bytes) {
      with_own.push_back(rise);
    } else {
      without_own += rise;
    }
  }
  if (with_own.empty()) return std::nullopt;
  // Of several ports that fit, the quietest cannot flatter the host. One RoCE port has two counters, since
  // most adapters count RDMA apart from the kernel's packets.
  const double bytes = any_port_ ? std::ranges::min(with_own) : std::ranges::max(with_own) + without_own;
  return bytes / std::chrono::duration<double>(now.time - mark.time).count() / 1e9;
}

}  // namespace fabricprobe
