#include <fmt/format.h>

#include <map>

#include "coll/msccl/program.hpp"

namespace coll::msccl {
namespace {

constexpr int max_count = 71;
constexpr int blocks_per_channel = 32;

/// Writes one rank's part. It gets a block for each peer that it sends to, one for each that it receives
/// from, and one for local steps, so that no transfer can wait behind another peer's.
class GpuWriter {
 public:
  GpuWriter(const Shape& shape, Rank rank) : shape_(shape), rank_(rank) {
    gpu_.chunks = {shape.chunks_in(Area::input), shape.works_in_place ? 0 : shape.chunks_in(Area::output),
                   shape.scratch_chunks};
  }

  void add(const Round& round) {
    const Waits pace = last_receives_;
    for (const Send& send : round.sends)
      add_step(block_for(send.to, Rank()), StepType::s, send.source, send.source, pace);
    if (!round.receives.empty()) last_receives_.clear();
    for (const Receive& receive : round.receives) {
      const int block = block_for(Rank(), receive.from);
      add_step(block, receive.operand ? StepType::rrc : StepType::r, receive.operand.value_or(receive.target),
               receive.target);
      last_receives_[block] = static_cast<int>(gpu_.blocks[block].steps.size()) - 1;
    }
    for (const auto* steps : {&round.copies, &round.afterwards}) {
      for (const LocalStep& step : *steps) add_local(step);
    }
  }

  Gpu finish() { return std::move(gpu_); }

 private:
  /// The last step to wait for in each block.
  using Waits = std::map<int, int>;
  struct Uses {
    Waits write;
    Waits reads;
  };

  [[nodiscard]] Chunks locate(const Chunks& chunks) const {
    return {shape_.works_in_place && chunks.area == Area::output ? Area::input : chunks.area, chunks.first,
            chunks.count};
  }

  /// Peers at different distances can share a channel, since no rank then has too many blocks on it.
  int block_for(Rank to, Rank from) {
    const auto [entry, added] = blocks_.try_emplace({to, from}, gpu_.blocks.size());
    if (added) {
      const int distance = to.valid()     ? wrap(to - rank_, shape_.ranks)
                           : from.valid() ? wrap(rank_ - from, shape_.ranks)
                                          : 1;
      gpu_.blocks.push_back({to, from, (distance - 1) / blocks_per_channel});
      waited_.emplace_back();
    }
    return entry->second;
  }

  void add_local(const LocalStep& step) {
    Chunks first = step.source;
    std::optional<Chunks> second = step.operand;
    if (second && locate(*second) == locate(step.target)) std::swap(first, *second);
    if (locate(first) != locate(step.target)) add_step(block_for({}, {}), StepType::cpy, first, step.target);
    if (second) add_step(block_for({}, {}), StepType::re, *second, step.target);
  }

  void add_step(int block, StepType type, const Chunks& source, const Chunks& target,
                const Waits& pace = {}) {
    for (int done = 0; done < source.count; done += max_count) {
      const auto piece = [&](const Chunks& whole) {
        return locate({whole.area, whole.first + done, std::min(max_count, whole.count - done)});
      };
      append(block, {type, piece(source), piece(target)}, pace);
    }
  }

  template <typename Visit>
  void for_each_use(const Step& step, const Visit& visit) {
    const Effects effects = effects_of(step.type);
    for (int i = 0; i < step.source.count; ++i) {
      if (effects.reads_source) visit(uses_[{step.source.area, step.source.first + i}], /*writing=*/false);
      if (effects.writes_target) visit(uses_[{step.target.area, step.target.first + i}], /*writing=*/true);
    }
  }

  void append(int block, Step step, Waits waits) {
    const auto wait_for = [&](const Waits& others) {
      for (const auto& [other, index] : others) waits[other] = std::max(waits[other], index);
    };
    for_each_use(step, [&](const Uses& uses, bool writing) {
      wait_for(uses.write);
      if (writing) wait_for(uses.reads);
    });

    // A step has room for one dependency, and each further one takes a nop before it.
    std::vector<Step>& steps = gpu_.blocks[block].steps;
    for (const auto& [other, index] : waits) {
      const auto known = waited_[block].find(other);
      if (other == block || (known != waited_[block].end() && known->second >= index)) continue;
      if (step.after_block >= 0)
        steps.push_back({StepType::nop, input(-1, 0), output(-1, 0), step.after_block, step.after_step});
      step.after_block = other;
      step.after_step = waited_[block][other] = index;
      gpu_.blocks[other].steps[index].publishes = true;
    }
    const auto index = static_cast<int>(steps.size());
    steps.push_back(step);
    for_each_use(step, [&](Uses& uses, bool writing) {
      writing ? static_cast<void>(uses = {{{block, index}}}) : static_cast<void>(uses.reads[block] = index);
    });
  }

  const Shape& shape_;
  Rank rank_;
  Gpu gpu_;
  std::map<std::pair<int, int>, int> blocks_;  ///< By peers.
  std::vector<Waits> waited_;                  ///< By block: what it has waited for already.
  std::map<std::pair<Area, int>, Uses> uses_;
  Waits last_receives_;
};

}  // namespace

Program from_schedule(const Schedule& schedule, const std::string& name) {
  Shape shape = schedule.shape();
  // A program in place is written with one buffer, which only those of equal sizes can share.
  shape.works_in_place &= shape.chunks_in(Area::input) == shape.chunks_in(Area::output);
  if (shape.ranks > max_ranks)
    throw InvalidArgument(fmt::format("more than the limit of {} ranks", max_ranks));
  Program program{.name = name,
                  .collective = std::string(traits(shape.collective).msccl_name),
                  .chunks = shape.chunks,
                  .in_place = shape.works_in_place,
                  .out_of_place = !shape.works_in_place};
  std::size_t steps = 0;
  Round round;
  for (Rank rank(0); rank < shape.ranks; ++rank) {
    GpuWriter writer(shape, rank);
    for (int index = 0; index < shape.rounds; ++index) {
      schedule.get(rank, index, round);
      writer.add(round);
    }
    for (const Block& block : program.gpus.emplace_back(writer.finish()).blocks) {
      program.channels = std::max(program.channels, block.channel + 1);
      steps += block.steps.size();
    }
    if (steps > max_steps)
      throw InvalidArgument(fmt::format("the program would have more than the limit of {} steps", max_steps));
  }
  return program;
}

std::vector<std::string> exceeded_limits(const Program& program) {
  int steps = 0;
  int blocks = 0;
  int sharing = 0;
  int count = 0;
  int offset = 0;
  for (const Gpu& gpu : program.gpus) {
    blocks = std::max(blocks, static_cast<int>(gpu.blocks.size()));
    std::map<std::pair<int, bool>, int> on_channel;
    for (const Block& block : gpu.blocks) {
      steps = std::max(steps, static_cast<int>(block.steps.size()));
      if (block.send_to >= 0) sharing = std::max(sharing, ++on_channel[{block.channel, true}]);
      if (block.receive_from >= 0) sharing = std::max(sharing, ++on_channel[{block.channel, false}]);
      for (const Step& step : block.steps) {
        count = std::max(count, step.source.count);
        offset = std::max({offset, step.source.first, step.target.first});
      }
    }
  }

  struct Limit {
    const char* runtime;
    const char* what;
    int most;
    int found;
  };
  std::vector<std::string> exceeded;
  for (const Limit& limit :
       {Limit{"MSCCL", "steps in a block", 256, steps},
        {"RCCL", "steps in a block", 64, steps},
        {"MSCCL", "blocks on a rank", 216, blocks},
        {"RCCL", "blocks on a rank", 64, blocks},
        {"MSCCL and RCCL", "sending or receiving blocks on a channel", blocks_per_channel, sharing},
        {"MSCCL and RCCL", "chunks in a step", max_count, count},
        {"MSCCL", "channels", 32, program.channels},
        {"MSCCL", "as an offset", 32767, offset}}) {
    if (limit.found <= limit.most) continue;
    exceeded.push_back(fmt::format("{} would refuse it: it has {} {}, and the limit is {}", limit.runtime,
                                   limit.found, limit.what, limit.most));
  }
  return exceeded;
}

}  // namespace coll::msccl
