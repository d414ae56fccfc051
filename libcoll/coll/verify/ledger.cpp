#include "coll/verify/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "coll/error.hpp"

namespace coll {
namespace {

std::string name_part(const Contribution& part) {
  return fmt::format("input[{}] of rank {}", part.chunk, part.rank);
}

std::optional<Contribution> first_stray(const std::vector<Contributions>& parts,
                                        const Contributions& wanted) {
  for (const auto& [chunk, first, end] : parts) {
    if (chunk != wanted.chunk || first < wanted.first) return Contribution{first, chunk};
    if (end > wanted.end) return Contribution{std::max(first, wanted.end), chunk};
  }
  return std::nullopt;
}

}  // namespace

void Ledger::add_rank(const std::array<int, 3>& sizes, const Chunks& input_at) {
  for (const int size : sizes) chunks_ += size;
  if (chunks_ > max_chunks)
    throw InvalidArgument(
        fmt::format("the schedule has more than the limit of {} chunks on all ranks", max_chunks));
  const auto rank = static_cast<int>(buffers_.size());
  buffers_.push_back({std::vector<Cell>(sizes[0]), std::vector<Cell>(sizes[1]), std::vector<Cell>(sizes[2])});
  Values input;
  for (int chunk = 0; chunk < input_at.count; ++chunk)
    input.push_back(std::make_shared<Sum>(Sum{{Contributions{chunk, rank, rank + 1}}}));
  write(rank, input_at, std::move(input), no_step);
}

Ledger::Values Ledger::read(int rank, const Chunks& chunks) const {
  Values values;
  for (int i = 0; i < chunks.count; ++i)
    values.push_back(buffer(rank, chunks.area).at(chunks.first + i).value);
  return values;
}

void Ledger::write(int rank, const Chunks& chunks, Values values, StepId step) {
  std::vector<Cell>& cells = buffers_[rank].at(static_cast<std::size_t>(chunks.area));
  for (int i = 0; i < chunks.count; ++i) cells.at(chunks.first + i) = {std::move(values.at(i)), step};
}

Ledger::Values Ledger::add(const Values& a, const Values& b, int rank, StepId step) {
  Values sums(a.size());
  std::vector<Contributions> merged;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!a[i] || !b[i]) continue;
    const Sum& spoilt = a[i]->doubled_at != no_step ? *a[i] : *b[i];
    Sum sum{{}, spoilt.doubled_at, spoilt.doubled_on, spoilt.doubled};
    merged.clear();
    std::ranges::merge(a[i]->parts, b[i]->parts, std::back_inserter(merged));
    for (const Contributions& next : merged) {
      if (sum.parts.empty() || sum.parts.back().chunk != next.chunk || sum.parts.back().end < next.first) {
        sum.parts.push_back(next);
        continue;
      }
      int& end = sum.parts.back().end;
      if (next.first < end && sum.doubled_at == no_step)
        std::tie(sum.doubled_at, sum.doubled_on, sum.doubled) =
            std::tuple(step, rank, Contribution{next.first, next.chunk});
      end = std::max(end, next.end);
    }
    sums[i] = std::make_shared<Sum>(std::move(sum));
  }
  return sums;
}

Defect Ledger::diagnose(const Cell& cell, const Contributions& wanted, int rank, int chunk,
                        const std::function<std::string(StepId)>& name_step) {
  Defect defect{DefectKind::wrong, rank, cell.written_at == no_step ? "the end" : name_step(cell.written_at),
                name_chunk(Area::output, chunk)};
  if (!cell.value) {
    defect.kind = cell.written_at == no_step ? DefectKind::missing : DefectKind::wrong;
    defect.explanation =
        cell.written_at == no_step ? "no step writes it" : "it is made from a chunk that nothing has written";
  } else if (const auto stray = first_stray(cell.value->parts, wanted)) {
    defect.explanation = fmt::format("it holds {}, which does not belong there", name_part(*stray));
  } else if (cell.value->doubled_at != no_step) {
    defect = {DefectKind::doubled, cell.value->doubled_on, name_step(cell.value->doubled_at), defect.chunk,
              fmt::format("{} is added a second time", name_part(cell.value->doubled))};
  } else {
    defect.kind = DefectKind::missing;
    const Contributions& held = cell.value->parts.front();
    defect.explanation = fmt::format(
        "it lacks {}", name_part({held.first > wanted.first ? wanted.first : held.end, wanted.chunk}));
  }
  return defect;
}

void Ledger::check(const std::function<Chunks(int)>& output_at, const Traits& collective,
                   const std::function<std::string(StepId)>& name_step, std::size_t most,
                   std::vector<Defect>& defects) const {
  const auto ranks = static_cast<int>(buffers_.size());
  for (int rank = 0; rank < ranks; ++rank) {
    const Chunks output = output_at(rank);
    const int per_block = output.count / collective.output_blocks(ranks);
    for (int chunk = 0; chunk < output.count && defects.size() < most; ++chunk) {
      const Cell& cell = buffer(rank, output.area).at(output.first + chunk);
      const auto [first, end] = collective.sources(rank, chunk / per_block, ranks);
      const Contributions wanted{(collective.source_block(rank) * per_block) + (chunk % per_block), first,
                                 end};
      if (cell.value && cell.value->parts == std::vector{wanted} && cell.value->doubled_at == no_step)
        continue;

      Defect defect = diagnose(cell, wanted, rank, chunk, name_step);
      const auto same = [&](const Defect& known) {
        return known.rank == defect.rank && known.step == defect.step && known.chunk == defect.chunk;
      };
      if (std::ranges::none_of(defects, same)) defects.push_back(std::move(defect));
    }
  }
}

}  // namespace coll
