#include "coll/stored_schedule.hpp"

#include "coll/error.hpp"

namespace coll {
namespace {

// Packing and unpacking walk the same fields in the same order, with a `Walker` that writes or reads each.

template <typename Walker>
void walk(Walker& walker, Shape& shape) {
  walker(shape.collective, shape.ranks, shape.rounds, shape.chunks, shape.scratch_chunks,
         shape.works_in_place, shape.needs_equal_chunks, shape.needs_lockstep);
}

template <typename Walker>
void walk(Walker& walker, Chunks& chunks) {
  walker(chunks.area, chunks.first, chunks.count, chunks.like);
}

template <typename Walker>
void walk(Walker& walker, std::optional<Chunks>& chunks) {
  bool present = chunks.has_value();
  walker(present);
  if (present) walk(walker, chunks ? *chunks : chunks.emplace());
}

template <typename Walker, typename Step>
void walk(Walker& walker, std::vector<Step>& steps) {
  std::size_t size = steps.size();
  walker(size);
  steps.resize(size);
  for (Step& step : steps) {
    if constexpr (requires { step.to; }) walker(step.to);
    if constexpr (requires { step.from; }) walker(step.from);
    if constexpr (requires { step.source; }) walk(walker, step.source);
    if constexpr (requires { step.target; }) walk(walker, step.target);
    if constexpr (requires { step.operand; }) walk(walker, step.operand);
  }
}

template <typename Walker>
void walk(Walker& walker, Round& round) {
  walk(walker, round.sends);
  walk(walker, round.receives);
  walk(walker, round.copies);
  walk(walker, round.afterwards);
}

}  // namespace

std::vector<std::int32_t> pack_part(const Schedule& schedule, Rank rank) {
  std::vector<std::int32_t> numbers;
  auto write = [&](const auto&... fields) { (numbers.push_back(static_cast<std::int32_t>(fields)), ...); };
  Shape shape = schedule.shape();
  walk(write, shape);
  Round round;
  for (int index = 0; index < shape.rounds; ++index) {
    schedule.get(rank, index, round);
    walk(write, round);
  }
  return numbers;
}

std::unique_ptr<Schedule> unpack_part(std::span<const std::int32_t> numbers, Rank rank) {
  const auto next = [&] {
    if (numbers.empty()) throw InvalidArgument("the packed schedule is cut short");
    return std::exchange(numbers, numbers.subspan(1)).front();
  };
  auto read = [&]<typename... Field>(Field&... fields) { ((fields = static_cast<Field>(next())), ...); };
  Shape shape;
  walk(read, shape);
  StoredSchedule::Rounds rounds;
  for (int index = 0; index < shape.rounds; ++index) walk(read, rounds[{rank, index}]);
  return std::make_unique<StoredSchedule>(shape, std::move(rounds));
}

}  // namespace coll
