#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "coll/schedule.hpp"

namespace coll {

enum class DefectKind : std::uint8_t {
  malformed,  ///< A step names a rank or a chunk that does not exist.
  unmatched,  ///< A send and a receive do not pair up.
  deadlock,
  hazard,   ///< Two steps touch one chunk with nothing to order them, and one of them writes.
  missing,  ///< The result lacks a contribution.
  doubled,  ///< It has one twice.
  wrong,    ///< It has one that belongs elsewhere, or data that was never written.
};

constexpr auto names_of(DefectKind /*unused*/) {
  return std::to_array<std::string_view>({"malformed", "unmatched", "deadlock", "hazard",
                                          "missing-contribution", "doubled-contribution",
                                          "wrong-contribution"});
}

/// Why a schedule is wrong.
struct Defect {
  DefectKind kind = DefectKind::malformed;
  int rank = 0;
  std::string step;   ///< "round 3", or "block 2 step 5".
  std::string chunk;  ///< "output[4]".
  std::string explanation;
};

inline std::string name_chunk(Area area, int index) {
  constexpr std::array names{"input", "output", "scratch"};
  return std::string(names.at(static_cast<std::size_t>(area))) + "[" + std::to_string(index) + "]";
}

}  // namespace coll
