#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "coll/executor/group.hpp"
#include "coll/schedule.hpp"

namespace coll {

/// How transfers are cut up. All ranks of a group must use the same segment size.
struct Pipelining {
  // A segment that will be reduced should still be in the cache when its turn comes. One that is only moved
  // gains nothing from being small, except that each completion proves the link alive.
  static constexpr std::size_t reduced_segment = std::size_t{512} << 10U;
  static constexpr std::size_t moved_segment = std::size_t{16} << 20U;

  /// The largest message. Zero picks a size that suits each round.
  std::size_t segment_bytes = 0;
  /// How many segments may be in flight to or from one peer.
  int window = 4;
};

/// One rank's schedule in bytes: every message and every local step worked out, so that running it is only a
/// walk through flat arrays.
struct RankProgram {
  struct Address {
    Area area = Area::input;
    std::size_t offset = 0;

    friend bool operator==(const Address&, const Address&) = default;
  };

  /// One message. `data` is what is sent, or where the message ends up, reduced with `operand` if there is
  /// one.
  struct Segment {
    Address data;
    std::size_t bytes = 0;
    std::optional<Address> operand;

    /// Whether the message would overwrite its operand, and so has to land somewhere else first.
    [[nodiscard]] bool staged() const { return operand == data; }
  };

  /// A round's segments in one direction between this rank and one peer, in order.
  struct Lane {
    WorldRank peer;
    bool sending = false;
    std::uint32_t begin = 0;  ///< Into `segments`.
    std::uint32_t end = 0;
    std::uint32_t window = 0;
    std::size_t staging_bytes = 0;  ///< For each staged segment in flight.
  };

  struct Local {
    Address target;
    Address source;
    std::size_t bytes = 0;
    std::optional<Address> operand;
  };

  /// Where a round ends in each array. It begins where the one before it ends.
  struct RoundEnd {
    std::uint32_t lanes = 0;
    std::uint32_t copies = 0;
    std::uint32_t afterwards = 0;
  };

  std::vector<Segment> segments;
  std::vector<Lane> lanes;
  std::vector<Local> copies;
  std::vector<Local> afterwards;
  std::vector<RoundEnd> rounds;

  std::size_t slots = 0;          ///< The most segments in flight at once.
  std::size_t staging_bytes = 0;  ///< The most staging in use at once.
  std::size_t scratch_bytes = 0;
};

/// Binds `rank`'s part of a schedule to a size. `members` gives the world rank of each rank.
RankProgram compile(const Schedule& schedule, const Operation& operation, std::span<const WorldRank> members,
                    Rank rank, const Pipelining& pipelining, bool in_place);

}  // namespace coll
