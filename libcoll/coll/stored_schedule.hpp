#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "coll/schedule.hpp"

namespace coll {

/// A schedule that is written down and not computed.
class StoredSchedule final : public Schedule {
 public:
  using Rounds = std::map<std::pair<int, int>, Round>;  ///< By rank and index. Those left out are empty.

  StoredSchedule(const Shape& shape, Rounds rounds) : Schedule(shape), rounds_(std::move(rounds)) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    if (const auto found = rounds_.find({rank, index}); found != rounds_.end()) round = found->second;
  }

  Rounds rounds_;
};

/// One rank's part of a schedule as plain numbers, for one rank to plan and another to run.
std::vector<std::int32_t> pack_part(const Schedule& schedule, Rank rank);

/// A schedule in which only that rank does anything.
std::unique_ptr<Schedule> unpack_part(std::span<const std::int32_t> numbers, Rank rank);

}  // namespace coll
