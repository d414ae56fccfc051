#include "fabricprobe/inventory/review.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {
namespace {

/// Gathers the devices that have the same symptom, on whatever host, into one finding.
class Symptoms {
 public:
  explicit Symptoms(Cause cause) : cause_(cause) {}

  /// `symptom` is what follows the list of devices in the evidence.
  void add(const std::string& symptom, const std::string& host, const std::string& device) {
    devices_[symptom][host].push_back(device);
  }

  void append_to(std::vector<Finding>& findings) const {
    for (const auto& [symptom, hosts] : devices_) {
      Finding finding{.cause = cause_, .details = {{"devices", hosts}}};
      std::set<std::vector<std::string>> patterns;
      for (const auto& [host, devices] : hosts) {
        finding.hosts.push_back(host);
        patterns.insert(devices);
      }
      std::ranges::sort(finding.hosts, natural_less);
      std::vector<std::string> places;
      for (const std::string& host : finding.hosts) {
        for (const std::string& device : hosts.at(host)) places.push_back(device + " of " + host);
      }
      finding.evidence =
          fmt::format("{}: {}", listed(patterns.size() == 1 ? *patterns.begin() : places), symptom);
      findings.push_back(std::move(finding));
    }
  }

 private:
  Cause cause_;
  std::map<std::string, std::map<std::string, std::vector<std::string>>> devices_;
};

/// Empty for a link that does what both its ends can.
std::string shortfall(const PcieLink& link) {
  PcieRate now = link.now;
  PcieRate capability = link.capability();
  if (link.idles) now.gts = capability.gts = 0;
  const bool slow = now.gts > 0 && now.gts < capability.gts;
  const bool narrow = now.width > 0 && now.width < capability.width;
  if (!slow && !narrow) return "";
  return fmt::format("the PCIe link runs at {} and is capable of {}", now.name(), capability.name());
}

void check_pcie(const HostInventory& host, Symptoms& degraded) {
  // Devices behind one switch share its link.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> behind;
  const auto check = [&](const HostDevice& device) {
    if (const std::string symptom = shortfall(device.pcie); !symptom.empty())
      degraded.add(symptom, host.host, fmt::format("{} ({})", device.name, device.pcie.pci));
    for (const PcieLink& link : device.upstream) {
      if (const std::string symptom = shortfall(link); !symptom.empty())
        behind[{link.pci, symptom}].push_back(device.name);
    }
  };
  std::ranges::for_each(host.adapters, check);
  std::ranges::for_each(host.gpus, check);
  for (const auto& [link, names] : behind)
    degraded.add(link.second, host.host, fmt::format("switch {} (above {})", link.first, listed(names)));
}

/// What is usual for a set of ports that should be alike.
struct PortNorm {
  Tally<bool> active;
  Tally<double> rate_gbs;

  void add(const AdapterPort& port) {
    if (!port.state.empty()) active.add(port.active());
    if (port.active() && port.rate_gbs > 0) rate_gbs.add(port.rate_gbs);
  }
};

/// The same port of the same adapter, on each host.
using PortRole = std::tuple<std::string, std::string, int>;

PortRole role_of(const HostAdapter& adapter, const AdapterPort& port) {
  return {adapter.name, adapter.model, port.port};
}

/// For a port that no other host has, its like on the host's other cards. The second port of a card, which
/// is often left without a cable, is compared only with second ports.
PortNorm sibling_norm(const HostInventory& host, const HostAdapter& adapter, const AdapterPort& port) {
  const auto kind = [](const HostAdapter& a, const AdapterPort& p) {
    const char function = a.pcie.pci.empty() ? ' ' : a.pcie.pci.back();
    return std::tuple(a.model, a.board, function, p.port, p.link_layer);
  };
  PortNorm norm;
  for (const HostAdapter& other : host.adapters) {
    for (const AdapterPort& sibling : other.ports) {
      if (kind(other, sibling) == kind(adapter, port)) norm.add(sibling);
    }
  }
  // One of two says nothing: the other may serve another network, or none.
  return norm.active.total() > 2 ? norm : PortNorm{};
}

/// Empty if nothing suggests that the port should be up.
std::string outage(const HostInventory& host, const AdapterPort& port, const PortNorm& norm) {
  if (port.active() || port.state.empty()) return "";
  if (port.infiniband() && port.state != "down")
    return fmt::format("the link is up, but no subnet manager has taken it past {}", port.state);
  if (norm.active.commonest()) return fmt::format("the port is {} and its peers are active", port.state);
  if (port.infiniband() && best_rails(host).empty())
    return "the port is down, and the host has no active one";
  return "";
}

void check_ports(const HostInventory& host, const std::map<PortRole, PortNorm>& norms, Symptoms& down,
                 Symptoms& slow) {
  for (const HostAdapter& adapter : host.adapters) {
    if (adapter.management) continue;
    for (const AdapterPort& port : adapter.ports) {
      const PortNorm& peers = norms.at(role_of(adapter, port));
      const PortNorm norm = peers.active.total() > 1 ? peers : sibling_norm(host, adapter, port);
      const std::string name = fmt::format("{}:{}", adapter.name, port.port);
      if (const std::string symptom = outage(host, port, norm); !symptom.empty())
        down.add(symptom, host.host, name);
      const double usual_gbs = norm.rate_gbs.commonest();
      if (port.active() && port.rate_gbs > 0 && port.rate_gbs < usual_gbs) {
        slow.add(
            fmt::format("the port runs at {:.4g} GB/s and its peers at {:.4g}", port.rate_gbs, usual_gbs),
            host.host, name);
      }
    }
  }
}

/// Ranks that fill a host must use a device across sockets if their own socket has none.
void check_distance(const HostInventory& host, const RankBinding& rank, const HostDevice* device,
                    const std::vector<const HostDevice*>& alternatives, const char* kind, Symptoms& far) {
  const auto apart = [&](const RankBinding& r, const HostDevice* d) {
    return distance(host, r, *d) == Distance::other_socket;
  };
  if (device == nullptr || !apart(rank, device)) return;
  const bool other_device =
      std::ranges::any_of(alternatives, [&](const HostDevice* d) { return !apart(rank, d); });
  const bool empty_socket =
      std::ranges::all_of(host.ranks, [&](const RankBinding& r) { return apart(r, device); });
  if (other_device || empty_socket) {
    far.add(fmt::format("the rank is bound to another socket than its {}", kind), host.host,
            fmt::format("rank {} (CPUs {}) with {} (NUMA node {})", rank.rank, format_cpus(rank.cpus),
                        device->name, *device->numa));
  }
}

void check_ranks(const HostInventory& host, Symptoms& far) {
  std::vector<const HostDevice*> adapters;
  std::vector<const HostDevice*> gpus;
  for (const Rail& rail : best_rails(host)) adapters.push_back(rail.adapter);
  for (const HostDevice& gpu : host.gpus) gpus.push_back(&gpu);
  for (const RankBinding& rank : host.ranks) {
    check_distance(host, rank, host.find_adapter(rank.adapter), adapters, "adapter", far);
    check_distance(host, rank, host.find_gpu(rank.gpu), gpus, "GPU", far);
  }
}

}  // namespace

std::vector<Finding> inventory_findings(const std::vector<HostInventory>& hosts) {
  std::map<PortRole, PortNorm> norms;
  for (const HostInventory& host : hosts) {
    for (const HostAdapter& adapter : host.adapters) {
      for (const AdapterPort& port : adapter.ports) norms[role_of(adapter, port)].add(port);
    }
  }

  Symptoms degraded("pcie-degraded");
  Symptoms down("port-down");
  Symptoms slow("slow-port");
  Symptoms far("far-device");
  for (const HostInventory& host : hosts) {
    check_pcie(host, degraded);
    check_ports(host, norms, down, slow);
    check_ranks(host, far);
  }

  std::vector<Finding> findings;
  for (const Symptoms* symptoms : {&degraded, &down, &slow, &far}) symptoms->append_to(findings);
  std::ranges::move(find_odd_hosts(hosts), std::back_inserter(findings));
  return findings;
}

}  // namespace fabricprobe
