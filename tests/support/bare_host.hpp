#pragma once

#include <fmt/format.h>

#include "fabricprobe/inventory/inventory.hpp"
#include "support/scratch_dir.hpp"

/// The files of a host with two NUMA nodes, to which a test adds its own PCI devices. Functions that add one
/// return its folder.
class BareHost {
 public:
  struct Card {
    const char* layer = "InfiniBand";
    int gbits = 400;
    const char* model = "MT4129";
    int gts = 32;
  };

  BareHost() {
    write("proc/sys/kernel/hostname", "n001");
    for (const std::string node : {"0", "1"}) write("sys/devices/system/node/node" + node + "/cpulist", node);
  }

  void write(const std::string& file, const std::string& text) { dir_.write(file, text + "\n"); }

  void link(const std::string& name, const std::string& target) {
    const std::filesystem::path from = dir_.path() / name;
    std::filesystem::create_directories(from.parent_path());
    std::filesystem::create_symlink((dir_.path() / target).lexically_relative(from.parent_path()), from);
  }

  /// A virtual machine has its devices right there.
  static std::string root_bus(int domain) { return fmt::format("sys/devices/pci{:04x}:00", domain); }

  /// The device is in its parent's domain, on the next bus.
  std::string add_pci(const std::string& parent, int numa, int gts = 32, const char* slot = "00.0") {
    const std::string domain = parent.substr(std::string_view("sys/devices/pci").size(), 4);
    const std::string address =
        fmt::format("{}:{:02x}:{}", domain, std::ranges::count(parent, '/') - 2, slot);
    const std::string folder = parent + "/" + address;
    write(folder + "/numa_node", std::to_string(numa));
    for (const std::string which : {"/current", "/max"}) {
      write(folder + which + "_link_speed", fmt::format("{}.0 GT/s PCIe", gts));
      write(folder + which + "_link_width", "16");
    }
    if (!std::filesystem::exists(dir_.path() / "sys/bus/pci/devices" / address))
      link("sys/bus/pci/devices/" + address, folder);
    return folder;
  }

  std::string add_root_port(int domain, int numa) { return add_pci(root_bus(domain), numa); }

  std::string add_gpu(const std::string& parent, int numa, int gts = 32, const char* slot = "00.0") {
    const std::string folder = add_pci(parent, numa, gts, slot);
    write(folder + "/vendor", "0x10de");
    write(folder + "/class", "0x030200");
    return folder;
  }

  std::string add_adapter(int number, const std::string& parent, int numa, const Card& card,
                          const char* slot = "00.0") {
    const std::string folder = add_pci(parent, numa, card.gts, slot);
    write(verbs(number) + "/hca_type", card.model);
    write(port(number) + "/state", "4: ACTIVE");
    write(port(number) + "/link_layer", card.layer);
    write(port(number) + "/rate", fmt::format("{} Gb/sec", card.gbits));
    write(port(number) + "/counters/link_downed", "0");
    link(verbs(number) + "/device", folder);
    return folder;
  }

  /// Four GPUs and four compute cards, each on a root port of its own, and two cards for storage.
  void make_grace(const Card& compute, const Card& storage) {
    for (int i = 0; i < 4; ++i) {
      add_gpu(add_root_port(8 + i, i / 2), i / 2);
      add_adapter(i, add_root_port(i, i / 2), i / 2, compute);
    }
    for (int i = 0; i < 2; ++i) add_adapter(4 + i, add_root_port(4 + i, i), i, storage);
  }

  /// Eight RoCE cards with two virtual functions each. Pods hold the second one of five cards.
  void make_sriov() {
    for (int i = 0; i < 8; ++i) {
      const std::string slot = add_root_port(i, i / 4);
      const std::string physical = add_adapter(i, slot, i / 4, {.layer = "Ethernet"});
      for (const int v : {0, 1}) {
        const int number = 8 + (2 * i) + v;
        const std::string folder = add_adapter(number, slot, i / 4, {.layer = "Ethernet", .model = "MT4126"},
                                               v == 0 ? "00.2" : "00.3");
        write(folder + "/current_link_width", "0");
        link(folder + "/physfn", physical);
        if (v == 0 || i >= 5) take_down(number);
      }
    }
  }

  static std::string verbs(int number) { return fmt::format("sys/class/infiniband/mlx5_{}", number); }
  static std::string port(int number) { return verbs(number) + "/ports/1"; }
  void take_down(int number) { write(port(number) + "/state", "1: DOWN"); }
  void hide(int number) { std::filesystem::remove_all(dir_.path() / verbs(number)); }

  [[nodiscard]] std::string path() const { return dir_.path(); }
  [[nodiscard]] fabricprobe::HostInventory inventory() const {
    return fabricprobe::read_inventory({.sysfs = path()});
  }

 private:
  ScratchDir dir_;
};
