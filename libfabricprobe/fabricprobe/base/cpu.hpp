#pragma once

#include <string>
#include <string_view>

namespace fabricprobe {

/// A processor, in UCC's names.
struct Cpu {
  std::string vendor = "unknown";
  std::string model = "unknown";

  friend bool operator==(const Cpu&, const Cpu&) = default;
};

/// From the text of /proc/cpuinfo.
Cpu identify_cpu(std::string_view cpuinfo);
Cpu this_cpu();

/// Whatever UCC does not know it calls unknown, a misspelling included.
Cpu known_to_ucc(const Cpu& spelt);

}  // namespace fabricprobe
