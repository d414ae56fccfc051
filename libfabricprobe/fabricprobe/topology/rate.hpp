#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace fabricprobe {

/// What a cable carries in each direction.
struct CableRate {
  double gbs = 0;          ///< Data rate, after line coding. Zero if the source does not say.
  int lanes = 0;           ///< Zero unless it is InfiniBand.
  std::string_view speed;  ///< "QDR", "HDR" and so on.

  [[nodiscard]] bool known() const { return gbs > 0; }
  /// "4xQDR", "12.5 GB/s" or "unknown rate".
  [[nodiscard]] std::string name() const;

  friend bool operator==(const CableRate&, const CableRate&) = default;
};

/// An unknown speed, such as ibnetdiscover's `???`, gives an unknown rate.
CableRate infiniband_rate(int lanes, std::string_view speed);

/// From the signalling rate of one lane in Gbit/s, which is how iblinkinfo names a speed.
CableRate infiniband_rate(int lanes, double signal_gbits);

/// The best of PortInfo's widths and speeds, which have a bit each. The speeds are packed as ibdiagnet packs
/// them: a byte each for the first three, the extended ones, Mellanox's own, and XDR.
CableRate fastest_infiniband_rate(std::uint64_t widths, std::uint64_t speed_bits);

/// The attribute PortInfo, as a port sends it.
using PortInfoBytes = std::span<const std::uint8_t, 64>;

/// The rate at which a port runs. `capabilities` is the same PortInfo, or on a switch that of port 0. Only
/// Mellanox's extended PortInfo tells `fdr10`.
CableRate active_infiniband_rate(PortInfoBytes port, PortInfoBytes capabilities, bool fdr10);

}  // namespace fabricprobe
