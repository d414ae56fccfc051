#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

/// Descriptions to use instead of the nodes' own.
struct NodeNameMap {
  std::unordered_map<Guid, std::string> by_guid;  ///< Of a node or a port.
  std::unordered_map<std::string, std::string>
      hosts;  ///< By the `host_key` of another name, such as AWS's instance ID.
};

/// Reads the node-name map of infiniband-diags: lines of `0xGUID "name"`. The GUID may be written as
/// ibnetdiscover does, and an instance ID may stand for it.
NodeNameMap read_node_name_map(const Source& source);

/// How adapters become hosts.
struct Naming {
  NodeNameMap descriptions;
  /// Shell patterns such as `mlx5_[0-3]` or `HCA-1:2`. Hosts use only matching adapters; empty allows all.
  std::vector<std::string> adapters;

  [[nodiscard]] bool allows(const std::string& adapter, int port) const;
};

/// By convention an adapter describes itself as "host adapter".
struct AdapterName {
  std::string host;  ///< Empty if the description is a factory or boot-time default.
  std::string adapter;
  int port = 0;
};

AdapterName parse_adapter_description(std::string_view description);

/// Takes the host's name from all adapters that cannot be one host's, such as several `ubuntu mlx5_0`, and
/// says so. It also says where adapters that are described alike are taken for one host's.
void drop_shared_names(std::vector<AdapterName>& names, const std::string& source, const Notify& notify);

bool is_aggregation_node(std::string_view description);

}  // namespace fabricprobe
