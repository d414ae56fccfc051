#include "fabricprobe/topology/rate.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "coll/names.hpp"

namespace fabricprobe {
namespace {

struct Speed {
  std::string_view name;
  double signal_gbits;
  double data_gbits;
  unsigned bit;
};

constexpr std::array<Speed, 9> speeds{{
    {"SDR", 2.5, 2, 0},
    {"DDR", 5, 4, 1},
    {"QDR", 10, 8, 2},
    {"FDR10", 10.3125, 10, 16},
    {"FDR", 14.0625, 14.0625 * 64 / 66, 8},
    {"EDR", 25.78125, 25, 9},
    {"HDR", 53.125, 50, 10},
    {"NDR", 106.25, 100, 11},
    {"XDR", 212.5, 200, 24},
}};

}  // namespace

std::string CableRate::name() const {
  if (!known()) return "unknown rate";
  return lanes > 0 ? fmt::format("{}x{}", lanes, speed) : fmt::format("{:g} GB/s", gbs);
}

CableRate infiniband_rate(int lanes, std::string_view speed) {
  for (const Speed& known : speeds) {
    if (lanes > 0 && coll::equal_ignoring_case(known.name, speed)) {
      return {.gbs = lanes * known.data_gbits / 8, .lanes = lanes, .speed = known.name};
    }
  }
  return {};
}

CableRate infiniband_rate(int lanes, double signal_gbits) {
  for (const Speed& known : speeds) {
    if (std::abs(signal_gbits / known.signal_gbits - 1) < 0.01) return infiniband_rate(lanes, known.name);
  }
  return {};
}

CableRate fastest_infiniband_rate(std::uint64_t widths, std::uint64_t speed_bits) {
  constexpr std::array lanes_by_bit{1, 4, 8, 12, 2};
  int lanes = 0;
  for (unsigned bit = 0; const int count : lanes_by_bit) {
    if (((widths >> bit++) & 1U) != 0) lanes = std::max(lanes, count);
  }
  CableRate fastest;
  for (const Speed& known : speeds) {
    if (((speed_bits >> known.bit) & 1U) != 0) fastest = infiniband_rate(lanes, known.name);
  }
  return fastest;
}

CableRate active_infiniband_rate(PortInfoBytes port, PortInfoBytes capabilities, bool fdr10) {
  // The bytes are read here, because older releases of libibmad have no names for XDR's fields.
  const unsigned width = port[31];                           // LinkWidthActive
  const unsigned speed = port[35] / 16;                      // LinkSpeedActive
  const unsigned extended_speed = port[62] / 16;             // LinkSpeedExtActive
  const unsigned second_extended_speed = port[56] / 32 % 4;  // LinkSpeedExtActive2
  // An extended field means something only where CapabilityMask, or CapabilityMask2, says so.
  const bool extends = (capabilities[22] & 0x40U) != 0;
  const bool extends_again = extends && (capabilities[22] & 0x80U) != 0 && (capabilities[60] & 0x08U) != 0;

  if (extends_again && second_extended_speed != 0)
    return fastest_infiniband_rate(width, second_extended_speed << 24U);
  if (extends && extended_speed != 0) return fastest_infiniband_rate(width, extended_speed << 8U);
  return fastest_infiniband_rate(width, fdr10 ? 1U << 16U : speed);
}

}  // namespace fabricprobe
