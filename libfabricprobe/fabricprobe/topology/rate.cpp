#include "fabricprobe/topology/rate.hpp"

#include <array>
#include <cmath>

#include "coll/names.hpp"

namespace fabricprobe {
namespace {

struct Speed {
  std::string_view name;
  double signal_gbits;
  double data_gbits;
};

constexpr std::array<Speed, 9> speeds{{
    {"SDR", 2.5, 2},
    {"DDR", 5, 4},
    {"QDR", 10, 8},
    {"FDR10", 10.3125, 10},
    {"FDR", 14.0625, 14.0625 * 64 / 66},
    {"EDR", 25.78125, 25},
    {"HDR", 53.125, 50},
    {"NDR", 106.25, 100},
    {"XDR", 212.5, 200},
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

}  // namespace fabricprobe
