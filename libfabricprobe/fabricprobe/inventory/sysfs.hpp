#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// Where the kernel's files are. Any of them may be absent or refuse to be read, so that is no error.
struct Sysfs {
  /// `root` is as `InventorySource::sysfs`; empty for this machine. Throws InputError.
  explicit Sysfs(const std::string& root);

  std::filesystem::path sys = "/sys";
  std::filesystem::path proc = "/proc";
};

/// A file's text, trimmed.
std::string read_attribute(const std::filesystem::path& file);
/// What follows `key` in a file of lines such as `MemTotal: 12 kB` or `TOTAL_ERR_COR 3`.
std::string read_field(const std::filesystem::path& file, std::string_view key);
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// Whether a PCI device computes, unlike the display of a management controller. `pci_class` has 16 bits.
bool is_gpu(unsigned vendor, unsigned pci_class);
/// From the kernel's number for it.
std::string port_state_name(std::string_view number);

HostInventory read_sysfs(const Sysfs& root);

}  // namespace fabricprobe
