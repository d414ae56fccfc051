#include "fabricprobe/inventory/acs.hpp"

#include <algorithm>
#include <ranges>

#include "fabricprobe/inventory/devices.hpp"

namespace fabricprobe {
namespace {

template <typename Device>
std::vector<const Device*> switch_mates(const HostDevice& gpu, const std::vector<Device>& devices) {
  std::vector<const Device*> mates;
  int most = 2;  // The root complex and its port, below which only a switch can part them.
  for (const Device& device : devices) {
    const int shared = shared_bridges(gpu, device);
    if (&device == &gpu || shared < most) continue;
    if (shared > most) mates.clear();
    most = shared;
    mates.push_back(&device);
  }
  return mates;
}

PeerPath path_between(const HostInventory& host, const HostDevice& gpu, const HostDevice& peer, bool ats) {
  PeerPath path{.ends = gpu.name + " and " + peer.name};
  for (const HostDevice* end : {&gpu, &peer}) {
    for (const std::string& bridge : end->bridges | std::views::drop(shared_bridges(gpu, peer))) {
      const auto control = host.acs.find(bridge);
      if (control == host.acs.end()) {
        path.unread = true;
      } else if (acs_redirects(control->second, ats)) {
        path.redirecting.push_back(bridge);
      }
    }
  }
  return path;
}

}  // namespace

std::vector<PeerPath> peer_paths(const HostInventory& host) {
  std::vector<PeerPath> paths;
  for (const HostDevice& gpu : host.gpus) {
    const auto adapters = switch_mates(gpu, host.adapters);
    for (const HostAdapter* adapter : adapters)
      paths.push_back(path_between(host, gpu, *adapter, adapter->ats));
    if (!adapters.empty()) continue;
    for (const HostDevice* other : switch_mates(gpu, host.gpus)) {
      if (other > &gpu) paths.push_back(path_between(host, gpu, *other, /*ats=*/false));
    }
  }
  return paths;
}

}  // namespace fabricprobe
