#include "fabricprobe/inventory/inventory.hpp"

#include <hwloc.h>

#include <algorithm>
#include <memory>
#include <pugixml.hpp>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/known_formats.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/sysfs.hpp"

namespace fabricprobe {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// Of the whole machine, whatever share of it the job has.
Topology new_topology(unsigned long flags) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  hwloc_topology_set_flags(topology, flags | HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  return {topology, hwloc_topology_destroy};
}

/// Only what the job's control group allows.
const Topology& job_topology() {
  static const Topology loaded = [] {
    Topology topology = new_topology(0);
    hwloc_topology_set_flags(topology.get(), 0);
    if (hwloc_topology_load(topology.get()) != 0) throw RunError("hwloc cannot read this host's processors");
    return topology;
  }();
  return loaded;
}

std::vector<hwloc_obj_t> objects(const Topology& topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(topology.get(), type, object)) != nullptr;)
    found.push_back(object);
  return found;
}

std::string info(hwloc_obj_t object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value == nullptr ? "" : std::string(trim(value));
}

HostInventory read_processors(const Topology& topology) {
  hwloc_obj_t machine = hwloc_get_root_obj(topology.get());
  const auto packages = objects(topology, HWLOC_OBJ_PACKAGE);
  const auto threads = objects(topology, HWLOC_OBJ_PU);
  HostInventory host{.host = info(machine, "HostName"),
                     .kernel = info(machine, "OSRelease"),
                     .cpu = info(packages.empty() ? machine : packages.front(), "CPUModel"),
                     .sockets = static_cast<int>(packages.size()),
                     .cores = static_cast<int>(objects(topology, HWLOC_OBJ_CORE).size()),
                     .threads = static_cast<int>(threads.size())};
  for (hwloc_obj_t memory : objects(topology, HWLOC_OBJ_NUMANODE)) {
    // Further memory beside the same CPUs, such as a GPU's, is a node without CPUs to the kernel.
    if (memory->sibling_rank > 0) continue;
    NumaNode node{.node = static_cast<int>(memory->os_index)};
    for (hwloc_obj_t thread : threads) {
      if (hwloc_bitmap_isset(memory->cpuset, thread->os_index) != 0)
        node.cpus.push_back(static_cast<int>(thread->os_index));
    }
    if (node.cpus.empty()) continue;
    std::ranges::sort(node.cpus);
    if (hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(topology.get(), HWLOC_OBJ_PACKAGE, memory))
      node.socket = static_cast<int>(package->logical_index);
    host.memory_bytes += memory->attr->numanode.local_memory;
    host.numa.push_back(std::move(node));
  }
  return host;
}

/// Of a PCI device or of a bridge, whose attributes start alike.
std::string address_of(hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_BRIDGE && object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST) {
    const auto& buses = object->attr->bridge.downstream.pci;
    return fmt::format("pci{:04x}:{:02x}", buses.domain, buses.secondary_bus);
  }
  const auto& pci = object->attr->pcidev;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
}

HostDevice read_device(const HostInventory& host, hwloc_obj_t object) {
  if (object->type != HWLOC_OBJ_PCI_DEVICE) return {};
  HostDevice device{.model = info(object, "PCIDevice"), .pcie = {.pci = address_of(object)}};
  if (device.model.empty())
    device.model =
        fmt::format("{:04x}:{:04x}", object->attr->pcidev.vendor_id, object->attr->pcidev.device_id);
  hwloc_obj_t above = object->parent;
  for (; above->cpuset == nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_BRIDGE) device.bridges.insert(device.bridges.begin(), address_of(above));
  }
  const auto near = [&](const NumaNode& node) { return hwloc_bitmap_isset(above->nodeset, node.node) != 0; };
  if (std::ranges::count_if(host.numa, near) == 1) device.numa = std::ranges::find_if(host.numa, near)->node;
  return device;
}

HostAdapter read_adapter(const HostInventory& host, hwloc_obj_t object) {
  HostAdapter adapter{read_device(host, object->parent)};
  adapter.name = object->name == nullptr ? adapter.pcie.pci : object->name;
  for (int port = 1;; ++port) {
    const std::string state = info(object, fmt::format("Port{}State", port));
    if (state.empty()) return adapter;
    // Only InfiniBand has LIDs.
    const std::string lid = info(object, fmt::format("Port{}LID", port));
    adapter.ports.push_back({port, port_state_name(state), lid.empty() || lid == "0x0" ? "" : "InfiniBand"});
  }
}

/// hwloc's own parser takes XML only as hwloc lays it out, and does not say what is wrong with it.
std::string tidy_xml(const Source& source) {
  struct Text : pugi::xml_writer {
    std::string text;
    void write(const void* data, std::size_t size) override {
      text.append(static_cast<const char*>(data), size);
    }
  } tidy;
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_string(source.text.c_str());
  if (!parsed || !document.child("topology").child("object")) {
    refuse_known_format(source, InputKind::hwloc);
    throw InputError("{} is not the output of `lstopo --of xml`: {}", source.name,
                     parsed ? "it has no <topology> with objects" : lower_case(parsed.description()));
  }
  struct Depth : pugi::xml_tree_walker {
    bool for_each(pugi::xml_node& /*node*/) override { return depth() < max_nesting; }
  } shallow;
  if (!document.traverse(shallow))
    throw InputError("{} is nested deeper than the limit of {} levels", source.name, max_nesting);
  document.child("topology").print(tidy, "");
  return tidy.text;
}

}  // namespace

HostInventory discover_processors() {
  // Otherwise hwloc would move the calling thread to each processor in turn.
  const Topology topology = new_topology(HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  return hwloc_topology_load(topology.get()) == 0 ? read_processors(topology) : HostInventory{};
}

bool bind_thread_to_node(int node) {
  hwloc_topology_t topology = job_topology().get();
  hwloc_obj_t memory = hwloc_get_numanode_obj_by_os_index(topology, node);
  const bool has_cores = memory != nullptr && hwloc_bitmap_iszero(memory->cpuset) == 0;
  // The launcher may have bound the rank to one core, which its threads must not all share.
  const bool moved =
      hwloc_set_cpubind(topology, has_cores ? memory->cpuset : hwloc_get_root_obj(topology)->cpuset,
                        HWLOC_CPUBIND_THREAD) == 0;
  if (memory == nullptr) return false;
  // Containers often forbid a memory policy, but a page goes by default to the node that first touches it.
  return hwloc_set_membind(topology, memory->nodeset, HWLOC_MEMBIND_BIND,
                           HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0 ||
         (has_cores && moved);
}

int allowed_cores() {
  return static_cast<int>(objects(job_topology(), HWLOC_OBJ_PU).size());
}

HostInventory read_hwloc_xml(const std::string& path) {
  const Source source = read_source(path);
  const std::string xml = tidy_xml(source);
  const Topology topology = new_topology(0);
  hwloc_topology_set_io_types_filter(topology.get(), HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_set_xmlbuffer(topology.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw InputError(
        "hwloc {} cannot load {}: it is damaged, or from a newer hwloc (HWLOC_XML_VERBOSE=1 says more)",
        HWLOC_VERSION, source.name);
  }

  HostInventory host = read_processors(topology);
  for (hwloc_obj_t object : objects(topology, HWLOC_OBJ_OS_DEVICE)) {
    if (object->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
      host.adapters.push_back(read_adapter(host, object));
  }
  for (hwloc_obj_t object : objects(topology, HWLOC_OBJ_PCI_DEVICE)) {
    if (!is_gpu(object->attr->pcidev.vendor_id, object->attr->pcidev.class_id)) continue;
    host.gpus.push_back(read_device(host, object));
    host.gpus.back().pcie.idles = true;
  }
  return host;
}

}  // namespace fabricprobe
