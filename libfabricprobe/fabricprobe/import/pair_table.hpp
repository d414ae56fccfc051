#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/base/source.hpp"

namespace fabricprobe {

enum class PairValues : std::uint8_t { latency, bandwidth };

constexpr auto names_of(PairValues /*unused*/) {
  return std::to_array<std::string_view>({"latency", "bandwidth"});
}

/// A figure for each ordered pair of hosts, in any unit.
struct PairTable {
  static constexpr std::size_t most_hosts = 4096;

  PairValues values = PairValues::bandwidth;
  std::vector<std::string> hosts;
  std::vector<std::vector<std::optional<double>>> cells;  ///< By sender, then receiver.

  /// Greater is better. Empty if the pair was not measured.
  [[nodiscard]] std::optional<double> speed(std::size_t from, std::size_t to) const {
    if (from == to || !(cells[from][to] > 0)) return std::nullopt;
    return values == PairValues::latency ? 1 / *cells[from][to] : cells[from][to];
  }
};

/// A square table, with or without names at its edges, or rows of two hosts and a figure. Hosts with no names
/// are numbered from 0. Throws InputError.
PairTable read_pair_table(const Source& source, PairValues values);

}  // namespace fabricprobe
