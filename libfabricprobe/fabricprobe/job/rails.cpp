#include "fabricprobe/job/rails.hpp"

#include <algorithm>

#include "coll/verbs/verbs.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {
namespace {

std::vector<Attachment> attachments_of(const HostInventory& host, bool only_best) {
  const std::vector<Rail> best = best_rails(host);
  std::vector<Attachment> attachments;
  for (const HostAdapter& adapter : host.adapters) {
    const RankBinding& nearest = *std::ranges::min_element(host.ranks, {}, [&](const RankBinding& rank) {
      return std::pair(rank.adapter != adapter.name, distance(host, rank, adapter));
    });
    for (const AdapterPort& port : adapter.ports) {
      if (only_best ? std::ranges::count(best, &port, &Rail::port) > 0 : port.active())
        attachments.push_back({host.host, adapter.name, port, coll::WorldRank(nearest.rank)});
    }
  }
  return attachments;
}

}  // namespace

HostInventory with_usable_ports(HostInventory host, const std::vector<std::string>& devices) {
  std::vector<std::string> all;
  for (HostAdapter& adapter : host.adapters) {
    for (const AdapterPort& port : adapter.ports)
      all.push_back(fmt::format("{} ({})", adapter.name_of(port), port.state));
    std::erase_if(adapter.ports, [&](const AdapterPort& port) {
      return !devices.empty() && std::ranges::none_of(devices, [&](const std::string& device) {
        return device == adapter.name || device == adapter.name_of(port);
      });
    });
  }
  if (const std::vector<Rail> best = best_rails(host); !best.empty()) {
    if (best.front().port->link_layer != "Unknown") return host;
    throw InputError("--transport verbs cannot run on {}: {} {}", host.host, best.front().adapter->name,
                     coll::unreliable_advice);
  }
  if (all.empty()) throw InputError("--transport verbs cannot run on {}: it has no RDMA device", host.host);
  throw InputError("--transport verbs cannot run on {}: it has no active port{}, only {}", host.host,
                   devices.empty() ? "" : " among " + listed(devices), listed(all, all.size()));
}

std::vector<std::vector<Attachment>> find_rails(const std::vector<HostInventory>& hosts, bool only_best) {
  std::vector<std::vector<Attachment>> by_host;
  Tally<std::size_t> counts;
  for (const HostInventory& host : hosts)
    counts.add(by_host.emplace_back(attachments_of(host, only_best)).size());
  const auto& usual = *std::ranges::find(by_host, counts.commonest(), &std::vector<Attachment>::size);

  std::vector<std::vector<Attachment>> rails(usual.size());
  for (const std::vector<Attachment>& own : by_host) {
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      const auto named = std::ranges::find_if(own, [&](const Attachment& attachment) {
        return attachment.adapter == usual[rail].adapter && attachment.port.port == usual[rail].port.port;
      });
      if (own.size() == usual.size()) {
        rails[rail].push_back(own[rail]);
      } else if (named != own.end()) {
        rails[rail].push_back(*named);
      }
    }
  }
  return rails;
}

}  // namespace fabricprobe
