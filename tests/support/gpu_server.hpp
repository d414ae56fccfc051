#pragma once

#include <fmt/format.h>

#include "fabricprobe/inventory/inventory.hpp"
#include "support/scratch_dir.hpp"

/// The files of a healthy, idle server. Each of its two sockets has four cores of two threads and two PCIe
/// switches, and each switch two GPUs and two HDR adapters. The adapters are numbered from the far end, so
/// that pairing by number is wrong.
class GpuServer {
 public:
  static constexpr int devices = 8;

  GpuServer() {
    write("proc/sys/kernel/hostname", "n001");
    write("proc/sys/kernel/osrelease", "6.1.0");
    write("proc/cpuinfo", "processor\t: 0\nmodel\t\t: 49\nmodel name\t: AMD EPYC 7742");
    for (int cpu = 0; cpu < 16; ++cpu) {
      const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/topology/", cpu);
      write(folder + "physical_package_id", std::to_string(cpu % 8 / 4));
      write(folder + "thread_siblings_list", fmt::format("{},{}", cpu % 8, cpu % 8 + 8));
    }
    add_node(0, "0-3,8-11");
    add_node(1, "4-7,12-15");
    for (int s = 0; s < devices / 2; ++s) {
      add_pci(root_port(s), s / 2);
      add_pci(pcie_switch(s), s / 2);
    }
    for (int i = 0; i < devices; ++i) {
      add_pci(slot(i, 0), i / 4);
      add_pci(slot(i, 1), i / 4);
      add_pci(gpu(i), i / 4, "0x10de", "0x030200");
      write(gpu(i) + "/current_link_speed", "2.5 GT/s PCIe");
      write("proc/driver/nvidia/gpus/" + address(gpu(i)) + "/information",
            "Model: \t\t A100\nIRQ:   \t\t 99");
      add_pci(adapter(i), 1 - i / 4, "0x15b3", "0x020700");
      add_adapter(fmt::format("mlx5_{}", i), adapter(i), "InfiniBand", "200 Gb/sec (4X HDR)");
    }
    add_pci("sys/devices/pci0000:00/0000:00:03.0", 0, "0x1a03", "0x030000");
  }

  // The folders of the PCI devices.
  static std::string root_port(int s) {
    return fmt::format("sys/devices/pci0000:{0}0/0000:{0}0:01.0", s + 1);
  }
  static std::string pcie_switch(int s) { return fmt::format("{}/0000:{}1:00.0", root_port(s), s + 1); }
  static std::string slot(int place, int side) {
    return fmt::format("{}/0000:{}2:0{}.0", pcie_switch(place / 2), place / 2 + 1, place % 2 * 2 + side);
  }
  static std::string card(int place, int side) {
    return fmt::format("{}/0000:{}{}:00.0", slot(place, side), place / 2 + 1, 3 + place % 2 * 2 + side);
  }
  static std::string gpu(int i) { return card(i, 0); }
  static std::string adapter(int i) { return card(devices - 1 - i, 1); }
  static std::string address(const std::string& folder) { return std::filesystem::path(folder).filename(); }
  static std::string port(int i) { return fmt::format("sys/class/infiniband/mlx5_{}/ports/1", i); }

  void write(const std::string& file, const std::string& text) { dir_.write(file, text + "\n"); }

  void add_node(int node, const std::string& cpus) {
    write(fmt::format("sys/devices/system/node/node{}/cpulist", node), cpus);
    write(fmt::format("sys/devices/system/node/node{}/meminfo", node),
          fmt::format("Node {0} MemTotal:       268435456 kB\nNode {0} MemFree:        1024 kB", node));
  }

  void add_pci(const std::string& folder, int numa, const char* vendor = "0x1000",
               const char* type = "0x060400") {
    write(folder + "/vendor", vendor);
    write(folder + "/device", "0x20b0");
    write(folder + "/class", type);
    write(folder + "/numa_node", std::to_string(numa));
    for (const std::string which : {"/current", "/max"}) {
      write(folder + which + "_link_speed", "16.0 GT/s PCIe");
      write(folder + which + "_link_width", "16");
    }
    link("sys/bus/pci/devices/" + address(folder), folder);
  }

  /// A device's configuration space as root reads it, with the error reporting and one more capability.
  void add_capability(const std::string& folder, char id, unsigned control) {
    std::string config(4096, '\0');
    config.replace(0x100, 4, {'\x01', '\0', '\x01', '\x17'});
    config.replace(
        0x170, 8,
        {id, '\0', '\x01', '\0', '\x5f', '\0', static_cast<char>(control), static_cast<char>(control >> 8U)});
    dir_.write(folder + "/config", config);
  }
  void set_acs(const std::string& bridge, unsigned control) { add_capability(bridge, '\x0d', control); }

  /// Soft-RoCE has no `device`.
  void add_adapter(const std::string& name, const std::string& device, const char* layer, const char* rate) {
    const std::string folder = "sys/class/infiniband/" + name;
    write(folder + "/ports/1/state", "4: ACTIVE");
    write(folder + "/ports/1/link_layer", layer);
    write(folder + "/ports/1/rate", rate);
    if (device.empty()) return;
    write(folder + "/ports/1/counters/link_downed", "0");
    write(folder + "/hca_type", "MT4123");
    write(folder + "/fw_ver", "20.39.1");
    link(folder + "/device", device);
  }

  [[nodiscard]] std::string path() const { return dir_.path(); }
  [[nodiscard]] fabricprobe::HostInventory inventory() const {
    return fabricprobe::read_inventory({.sysfs = path()});
  }

  /// The same server as hwloc describes it. Returns the file's path.
  std::string write_xml() {
    const auto cpus = [](const std::string& type, int index, unsigned set, unsigned nodes,
                         const std::string& rest) {
      return fmt::format(R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}" )"
                         R"(nodeset="{3:#x}" complete_nodeset="{3:#x}"{4}</object>)"
                         "\n",
                         type, index, set, nodes, rest);
    };
    std::string machine = R"(><info name="HostName" value="n001"/>)";
    for (int socket = 0; socket < 2; ++socket) {
      const unsigned set = 0x0f0fU << (4 * socket);
      const unsigned node = 1U << socket;
      std::string package = R"(><info name="CPUModel" value="AMD EPYC 7742"/>)" +
                            cpus("NUMANode", socket, set, node, R"( local_memory="274877906944">)");
      for (int core = 4 * socket; core < 4 * socket + 4; ++core) {
        package += cpus(
            "Core", core, 0x101U << core, node,
            ">" + cpus("PU", core, 1U << core, node, ">") + cpus("PU", core + 8, 0x100U << core, node, ">"));
      }
      machine +=
          cpus("Package", socket, set, node, package + switch_xml(2 * socket) + switch_xml(2 * socket + 1));
    }
    return dir_.write(
        "lstopo.xml",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
        "<topology version=\"2.0\">\n" +
            cpus("Machine", 0, 0xffff, 3, machine) + "</topology>\n");
  }

 private:
  void link(const std::string& name, const std::string& target) {
    const std::filesystem::path from = dir_.path() / name;
    std::filesystem::create_directories(from.parent_path());
    std::filesystem::create_symlink((dir_.path() / target).lexically_relative(from.parent_path()), from);
  }

  static std::string switch_xml(int s) {
    const auto bridge = [&](const std::string& folder, const std::string& below) {
      return fmt::format(
          R"(<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[{0}1-{0}f]" pci_busid="{1}" )"
          R"(pci_type="0604 [1000:c010] [0000:0000] 00">{2}</object>)",
          s + 1, address(folder), below);
    };
    const auto device = [](const std::string& folder, const char* type, const std::string& below) {
      return fmt::format(R"(<object type="PCIDev" pci_busid="{}" pci_type="{} [0000:0000] 00">{}</object>)",
                         address(folder), type, below);
    };
    std::string slots;
    for (const int place : {2 * s, 2 * s + 1}) {
      const std::string verbs = fmt::format(R"(<object type="OSDev" name="mlx5_{}" osdev_type="3">)"
                                            R"(<info name="Port1State" value="4"/>)"
                                            R"(<info name="Port1LID" value="0x2a"/></object>)",
                                            devices - 1 - place);
      slots += bridge(slot(place, 0), device(card(place, 0), "0302 [10de:20b0]", "")) + "\n" +
               bridge(slot(place, 1), device(card(place, 1), "0207 [15b3:101b]", verbs)) + "\n";
    }
    return fmt::format(
        R"(<object type="Bridge" bridge_type="0-1" bridge_pci="0000:[{0}0-{0}f]">{1}</object>)", s + 1,
        bridge(root_port(s), bridge(pcie_switch(s), slots)));
  }

  ScratchDir dir_;
};
