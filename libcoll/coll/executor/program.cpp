#include "coll/executor/program.hpp"

#include <algorithm>
#include <map>

namespace coll {
namespace {

constexpr std::size_t cache_line = 64;

std::size_t segment_size(const Operation& operation, const Pipelining& pipelining, bool reduces) {
  std::size_t bytes = std::min(pipelining.segment_bytes, Transport::max_message_bytes);
  if (bytes == 0) bytes = reduces ? Pipelining::reduced_segment : Pipelining::moved_segment;
  const std::size_t element = size_of(operation.type);
  return std::max(element, bytes - (bytes % element));
}

template <typename T>
std::uint32_t size32(const std::vector<T>& items) {
  return static_cast<std::uint32_t>(items.size());
}

class Compiler {
 public:
  Compiler(const Shape& shape, const Operation& operation, std::span<const WorldRank> members, int window,
           std::optional<int> input_shift)
      : layout_(shape, operation),
        members_(members),
        window_(window),
        input_shift_(input_shift),
        outputs_(shape.chunks_in(Area::output)) {
    program_.scratch_bytes = layout_.offset(scratch(shape.scratch_chunks));
  }

  void add(const Round& round, std::size_t segment_bytes) {
    segment_bytes_ = segment_bytes;
    const std::size_t first_lane = program_.lanes.size();
    for (const Receive& receive : round.receives) cut(receive.from, receive.target, receive.operand);
    close_lanes(/*sending=*/false);
    for (const Send& send : round.sends) cut(send.to, send.source, std::nullopt);
    close_lanes(/*sending=*/true);
    // Receives go first, so that messages find their buffers waiting. But posting a lone receive takes less
    // than any message's flight, and there the send is the more urgent.
    const auto lanes = std::span(program_.lanes).subspan(first_lane);
    if (lanes.size() == 2 && lanes[0].window == 1) std::swap(lanes[0], lanes[1]);
    account(lanes);

    for (const LocalStep& step : round.copies) add_local(step, program_.copies);
    for (const LocalStep& step : round.afterwards) add_local(step, program_.afterwards);
    program_.rounds.push_back({size32(program_.lanes), size32(program_.copies), size32(program_.afterwards)});
  }

  RankProgram finish() { return std::move(program_); }

 private:
  /// Input that is also output goes by the latter's address, so that a step on both is recognised.
  [[nodiscard]] RankProgram::Address address(Chunks chunks, std::size_t skip) const {
    if (input_shift_ && chunks.area == Area::input) {
      const int first = chunks.first + *input_shift_;
      if (first >= 0 && first + chunks.count <= outputs_) chunks = output(first, chunks.count);
    }
    return {chunks.area, layout_.offset(chunks) + skip};
  }

  [[nodiscard]] std::optional<RankProgram::Address> address(const std::optional<Chunks>& chunks,
                                                            std::size_t skip) const {
    return chunks ? std::optional(address(*chunks, skip)) : std::nullopt;
  }

  /// Empty chunks yield no segment, at either end.
  void cut(Rank peer, const Chunks& chunks, const std::optional<Chunks>& operand) {
    const std::size_t bytes = layout_.bytes(chunks);
    for (std::size_t at = 0; at < bytes; at += segment_bytes_) {
      const auto [lane, added] = open_lanes_.try_emplace(peer);
      if (added) peers_in_order_.push_back(peer);
      lane->second.push_back(
          {address(chunks, at), std::min(segment_bytes_, bytes - at), address(operand, at)});
    }
  }

  void close_lanes(bool sending) {
    for (const Rank peer : peers_in_order_) {
      const auto& segments = open_lanes_.at(peer);
      RankProgram::Lane lane{.peer = members_[peer],
                             .sending = sending,
                             .begin = size32(program_.segments),
                             .end = size32(program_.segments) + size32(segments),
                             .window = std::min(window_, size32(segments))};
      for (const RankProgram::Segment& segment : segments) {
        const std::size_t padded = (segment.bytes + cache_line - 1) / cache_line * cache_line;
        if (segment.staged()) lane.staging_bytes = std::max(lane.staging_bytes, padded);
        program_.segments.push_back(segment);
      }
      program_.lanes.push_back(lane);
    }
    open_lanes_.clear();
    peers_in_order_.clear();
  }

  void account(std::span<const RankProgram::Lane> lanes) {
    std::size_t slots = 0;
    std::size_t staging = 0;
    for (const RankProgram::Lane& lane : lanes) {
      slots += lane.window;
      staging += lane.window * lane.staging_bytes;
    }
    program_.slots = std::max(program_.slots, slots);
    program_.staging_bytes = std::max(program_.staging_bytes, staging);
  }

  /// Local work is cut up too, so that the transport is polled in between.
  void add_local(const LocalStep& step, std::vector<RankProgram::Local>& locals) const {
    const std::size_t bytes = layout_.bytes(step.target);
    for (std::size_t at = 0; at < bytes; at += segment_bytes_) {
      const RankProgram::Local local{address(step.target, at), address(step.source, at),
                                     std::min(segment_bytes_, bytes - at), address(step.operand, at)};
      if (local.operand || local.target != local.source) locals.push_back(local);
    }
  }

  ChunkLayout layout_;
  std::span<const WorldRank> members_;
  std::size_t segment_bytes_ = 0;
  std::uint32_t window_;
  std::optional<int> input_shift_;  ///< In place: the chunk of the output at which the input starts.
  int outputs_;
  std::map<Rank, std::vector<RankProgram::Segment>> open_lanes_;
  std::vector<Rank> peers_in_order_;
  RankProgram program_;
};

}  // namespace

RankProgram compile(const Schedule& schedule, const Operation& operation, std::span<const WorldRank> members,
                    Rank rank, const Pipelining& pipelining, bool in_place) {
  const Shape& shape = schedule.shape();
  if (shape.collective != operation.collective)
    throw InvalidArgument("the schedule is for another collective");
  if (shape.ranks != std::ssize(members))
    throw InvalidArgument("the schedule is for another number of ranks");
  if (pipelining.window < 1) throw InvalidArgument("the window must hold at least one segment");

  const int shift = shape.start_in_place(Area::input, rank) - shape.start_in_place(Area::output, rank);
  Compiler compiler(shape, operation, members, pipelining.window,
                    in_place && shape.works_in_place ? std::optional(shift) : std::nullopt);
  Round round;
  for (int index = 0; index < shape.rounds; ++index) {
    schedule.get(rank, index, round);
    compiler.add(round, segment_size(operation, pipelining, schedule.reduces(index)));
  }
  return compiler.finish();
}

}  // namespace coll
