#include "fabricprobe/base/cpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <vector>

#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

struct Model {
  std::string_view vendor;
  std::string_view name;
  long family;
  std::vector<long> numbers;
};

const std::vector<Model>& models() {
  static const std::vector<Model> known{{"intel", "nehalem", 0x6, {0x1a, 0x1e, 0x1f, 0x2e}},
                                        {"intel", "westmere", 0x6, {0x25, 0x2c, 0x2f}},
                                        {"intel", "sandybridge", 0x6, {0x2a, 0x2d}},
                                        {"intel", "ivybridge", 0x6, {0x3a, 0x3e}},
                                        {"intel", "haswell", 0x6, {0x3c, 0x3f, 0x45, 0x46}},
                                        {"intel", "broadwell", 0x6, {0x3d, 0x47, 0x4f, 0x56}},
                                        {"intel", "skylake", 0x6, {0x4e, 0x55, 0x5e}},
                                        {"amd", "naples", 0x17, {0x29}},
                                        {"amd", "rome", 0x17, {0x31}},
                                        {"amd", "milan", 0x19, {0x00, 0x01}},
                                        {"amd", "genoa", 0x19, {0x11}},
                                        {"nvidia", "grace", 8, {0xd4f}}};
  return known;
}

}  // namespace

Cpu identify_cpu(std::string_view cpuinfo) {
  std::map<std::string_view, std::string> fields;
  for (const std::string_view line : split(cpuinfo, "\n")) {
    if (const auto parts = split(line, ":"); parts.size() == 2) fields.emplace(parts[0], parts[1]);
  }
  const auto number = [&](const char* key) { return std::strtol(fields[key].c_str(), nullptr, 0); };
  const bool arm = fields.contains("CPU part");
  Cpu cpu;
  if (fields["vendor_id"] == "GenuineIntel") cpu.vendor = "intel";
  if (fields["vendor_id"] == "AuthenticAMD") cpu.vendor = "amd";
  if (arm && number("CPU implementer") == 0x41 && number("CPU part") == 0xd4f) cpu.vendor = "nvidia";
  for (const Model& model : models()) {
    if (model.vendor == cpu.vendor && model.family == number(arm ? "CPU architecture" : "cpu family") &&
        std::ranges::count(model.numbers, number(arm ? "CPU part" : "model")) > 0) {
      cpu.model = model.name;
    }
  }
  return cpu;
}

Cpu this_cpu() {
  std::ifstream file("/proc/cpuinfo");
  std::string first;
  for (std::string line; std::getline(file, line) && !line.empty();) first += line + "\n";
  return identify_cpu(first);
}

Cpu known_to_ucc(const Cpu& spelt) {
  Cpu cpu;
  for (const Model& model : models()) {
    if (model.vendor == lower_case(spelt.vendor)) cpu.vendor = model.vendor;
    if (model.name == lower_case(spelt.model)) cpu.model = model.name;
  }
  return cpu;
}

}  // namespace fabricprobe
