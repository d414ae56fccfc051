// Turns a program into rounds. A verified program has no races, so any order that respects what each step
// reads and writes gives its result. Each transfer takes the first round that its sender allows. If the
// receiver is not ready by then, the message lands in scratch, as it would in MSCCL's buffers.
#include <map>

#include "coll/msccl/trace.hpp"
#include "coll/names.hpp"
#include "coll/stored_schedule.hpp"

namespace coll::msccl {
namespace {

/// Round r's transfers happen at time 2r, and its local steps at 2r + 1.
using Time = int;

Time transfer_after(Time time) {
  return time + 2 - (time % 2);
}

Time local_from(Time time) {
  return time + 1 - (time % 2);
}

bool writes_input(const Program& program) {
  for (const Gpu& gpu : program.gpus) {
    for (const Block& block : gpu.blocks) {
      const auto writes = [](const Step& step) {
        return effects_of(step.type).writes_target && step.target.area == Area::input;
      };
      if (std::ranges::any_of(block.steps, writes)) return true;
    }
  }
  return false;
}

class Lowering {
 public:
  Lowering(const Program& program, Collective collective, const std::vector<Event>& events)
      : events_(events), ends_(events.size()) {
    shape_ = {.collective = collective,
              .ranks = static_cast<int>(program.gpus.size()),
              .chunks = program.chunks,
              .works_in_place = program.in_place,
              .needs_equal_chunks = true};
    const int inputs = shape_.chunks_in(Area::input);
    // The caller's input is not ours to change, so a program that does gets a copy, in a round of its own.
    const bool copied = program.in_place || writes_input(program);
    for (int rank = 0; rank < shape_.ranks; ++rank) {
      scratch_used_.push_back(program.gpus[rank].chunks[2]);
      Buffers& own = buffers_.emplace_back();
      if (program.in_place && inputs <= outputs()) {
        own.input = output(shape_.start_in_place(Area::input, Rank(rank)));
      } else if (copied) {
        own.input = fresh_scratch(rank, inputs);
        if (program.in_place)
          own.output = scratch(own.input.first + shape_.start_in_place(Area::output, Rank(rank)));
      }
      if (copied) rounds_[{rank, 0}].copy(locate(rank, input(0, inputs)), input(0, inputs));
    }
    skipped_rounds_ = copied ? 0 : 1;
  }

  std::unique_ptr<Schedule> run() {
    for (std::size_t i = 0; i < events_.size(); ++i) lower(static_cast<int>(i));
    for (int rank = 0; rank < shape_.ranks; ++rank) {
      const Chunks result = output(0, outputs());
      if (locate(rank, result) != result) add_local(rank, {result, locate(rank, result)}, 0);
    }
    StoredSchedule::Rounds rounds;
    for (auto& [key, round] : rounds_) {
      const int index = key.second - skipped_rounds_;
      shape_.rounds = std::max(shape_.rounds, index + 1);
      rounds.emplace(std::pair(key.first, index), std::move(round));
    }
    shape_.scratch_chunks = std::ranges::max(scratch_used_);
    return std::make_unique<StoredSchedule>(shape_, std::move(rounds));
  }

 private:
  struct Uses {
    Time written = 0;
    Time touched = 0;
  };
  struct Message {
    Time time;
    Chunks source;
  };

  /// Where the program's buffers begin.
  struct Buffers {
    Chunks input = coll::input(0);
    Chunks output = coll::output(0);
  };

  [[nodiscard]] int outputs() const { return shape_.chunks_in(Area::output); }

  [[nodiscard]] Chunks locate(int rank, const Chunks& chunks) const {
    if (chunks.area == Area::scratch) return chunks;
    const Chunks& start = chunks.area == Area::input ? buffers_[rank].input : buffers_[rank].output;
    return {start.area, start.first + chunks.first, chunks.count};
  }

  Chunks fresh_scratch(int rank, int count) {
    return scratch(std::exchange(scratch_used_[rank], scratch_used_[rank] + count), count);
  }

  Time latest(int rank, const std::optional<Chunks>& chunks, Time Uses::* use) {
    Time time = 0;
    for (int i = 0; chunks && i < chunks->count; ++i)
      time = std::max(time, uses_[{rank, chunks->area, chunks->first + i}].*use);
    return time;
  }

  void mark(int rank, const std::optional<Chunks>& chunks, Time time, bool writing) {
    for (int i = 0; chunks && i < chunks->count; ++i) {
      Uses& uses = uses_[{rank, chunks->area, chunks->first + i}];
      uses = {writing ? time : uses.written, std::max(uses.touched, time)};
    }
  }

  Time add_local(int rank, const LocalStep& step, Time earliest) {
    const Time time = local_from(
        std::max({earliest, 2 * skipped_rounds_, latest(rank, step.target, &Uses::touched),
                  latest(rank, step.source, &Uses::written), latest(rank, step.operand, &Uses::written)}));
    rounds_[{rank, time / 2}].afterwards.push_back(step);
    for (const auto& read : {std::optional(step.source), step.operand})
      mark(rank, read, time, /*writing=*/false);
    mark(rank, step.target, time, /*writing=*/true);
    return time;
  }

  Time add_receive(const Event& event, const Chunks& target, const std::optional<Chunks>& operand) {
    const int rank = event.rank;
    const int from = events_[event.sender].rank;
    const Message message = messages_.extract(event.sender).mapped();
    const bool ready =
        std::max(latest(rank, target, &Uses::touched), latest(rank, operand, &Uses::written)) < message.time;
    const Receive receive =
        ready ? Receive{Rank(from), target, operand} : Receive{Rank(from), fresh_scratch(rank, target.count)};
    rounds_[{from, message.time / 2}].send(Rank(rank), message.source);
    rounds_[{rank, message.time / 2}].receives.push_back(receive);
    mark(rank, receive.operand, message.time, /*writing=*/false);
    mark(rank, receive.target, message.time, /*writing=*/true);
    return ready ? message.time : add_local(rank, {target, receive.target, operand}, message.time);
  }

  void lower(int id) {
    const Event& event = events_[id];
    const Effects effects = effects_of(event.step->type);
    Time& time = ends_[id];
    for (const int before : {event.previous, event.awaited})
      time = std::max(time, before == Event::none ? 0 : ends_[before]);
    if (event.step->source.count == 0 || event.step->type == StepType::nop) return;

    const int rank = event.rank;
    const auto source = effects.reads_source ? std::optional(locate(rank, event.step->source)) : std::nullopt;
    Chunks result = effects.writes_target ? locate(rank, event.step->target) : source.value();
    if (effects.receives) {
      if (!effects.writes_target) result = fresh_scratch(rank, result.count);
      time = std::max(time, add_receive(event, result, source));
    } else if (effects.writes_target) {
      time = add_local(
          rank, {result, source.value(), effects.reads_target ? std::optional(result) : std::nullopt}, time);
    }
    if (effects.sends) {
      time = transfer_after(std::max(time, latest(rank, result, &Uses::written)));
      mark(rank, result, time, /*writing=*/false);
      messages_[id] = {time, result};
    }
  }

  const std::vector<Event>& events_;
  Shape shape_;
  int skipped_rounds_ = 0;
  std::vector<Buffers> buffers_;  ///< By rank.
  std::vector<int> scratch_used_;
  std::vector<Time> ends_;  ///< By event.
  std::map<int, Message> messages_;
  std::map<std::tuple<int, Area, int>, Uses> uses_;
  StoredSchedule::Rounds rounds_;
};

}  // namespace

std::unique_ptr<Schedule> to_schedule(const Program& program) {
  const std::optional<Collective> collective = collective_of(program);
  if (!collective) {
    throw InvalidArgument(fmt::format("only {} can be run, and this is coll=\"{}\"",
                                      fmt::join(names_of(Collective{}), ", "), program.collective));
  }
  if (!verify(program).defects.empty()) throw InvalidArgument("the program does not verify");
  return Lowering(program, *collective, trace(program, usual_slots(program)).events).run();
}

}  // namespace coll::msccl
