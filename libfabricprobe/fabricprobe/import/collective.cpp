#include "fabricprobe/import/collective.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe::nccl {
namespace {

struct Spelling {
  std::string_view journal;
  std::string_view program;
};

/// A name comes before any that it contains.
constexpr std::array<Spelling, 11> spellings{{{"allreduce", "all_reduce"},
                                              {"allgather", "all_gather"},
                                              {"alltoallv", "alltoallv"},
                                              {"alltoall", "alltoall"},
                                              {"reduce_scatter", "reduce_scatter"},
                                              {"broadcast", "broadcast"},
                                              {"sendrecv", "sendrecv"},
                                              {"hypercube", "hypercube"},
                                              {"reduce", "reduce"},
                                              {"gather", "gather"},
                                              {"scatter", "scatter"}}};

std::string squeezed(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
  return letters;
}

const Half& any_half(const Row& row) {
  return row.halves[0] ? *row.halves[0] : *row.halves[1];
}

/// The collectives whose rows look like this one, likeliest first.
std::vector<std::string_view> candidates_for(const Row& row, const Columns& layout) {
  const bool reduces = !row.op.empty() && row.op != "none";
  const auto checked = [](const std::optional<Half>& half) {
    return half && (half->wrong || half->deviation);
  };
  // Neither alltoall nor sendrecv checks its in-place half.
  const bool half_checked = checked(row.halves[0]) && row.halves[1] && !checked(row.halves[1]);
  if (row.root >= 0) {
    if (reduces) return {"reduce"};
    return {"broadcast", "gather", "scatter"};
  }
  if (reduces && half_checked) return {"sendrecv"};
  if (reduces) return {"allreduce", "reduce_scatter", "sendrecv"};
  if (half_checked || (row.op.empty() && layout.has_op)) return {"alltoall", "sendrecv"};
  if (checked(row.halves[1]) || (row.op.empty() && layout.known)) return {"allgather", "sendrecv"};
  return {"alltoall", "allgather"};
}

}  // namespace

std::optional<std::string> collective_named_in(std::string_view name) {
  const std::string letters = squeezed(name);
  for (const Spelling& spelling : spellings) {
    if (contains(letters, squeezed(spelling.program))) return std::string(spelling.journal);
  }
  return std::nullopt;
}

std::string program_for(std::string_view collective) {
  const auto* found = std::ranges::find(spellings, collective, &Spelling::journal);
  return fmt::format("{}_perf", found == spellings.end() ? "all_reduce" : found->program);
}

std::string collective_of(const Test& run, const std::optional<std::string>& hint) {
  if (run.benchmark)
    return run.benchmark->collective == "unknown" ? hint.value_or("unknown") : run.benchmark->collective;
  if (const auto named = collective_named_in(run.program)) return *named;
  const std::vector<Row>& rows = run.table.rows();
  if (rows.empty()) return hint.value_or("unknown");

  const Row& row = *std::ranges::max_element(rows, {}, [](const Row& r) { return any_half(r).algbw; });
  const Half& half = any_half(row);
  const int ranks = extent_of(run).ranks / run.groups;
  std::vector<std::string_view> fitting = candidates_for(row, run.layout);
  std::erase_if(fitting, [&](std::string_view collective) {
    constexpr double rounding = 0.016;
    // With no list of ranks, all that can be told is whether the factor is above 1, below it, or 1.
    if (ranks == 0) {
      const auto side = [&](double busbw) {
        return std::abs(busbw - half.algbw) <= rounding ? 0 : busbw > half.algbw ? 1 : -1;
      };
      return side(half.busbw) != side(half.algbw * bus_factor(collective, 2)) &&
             side(half.busbw) != side(half.algbw * bus_factor(collective, 8));
    }
    return std::abs((half.algbw * bus_factor(collective, ranks)) - half.busbw) >
           rounding + (0.002 * half.busbw);
  });
  if (hint && std::ranges::find(fitting, *hint) != fitting.end()) return *hint;
  // On two ranks allreduce and sendrecv print the same figures, and nearly every such log is of the first.
  if (fitting.size() == 1 || (!fitting.empty() && fitting[0] == "allreduce")) return std::string(fitting[0]);
  return "unknown";
}

bool is_point_to_point(std::string_view collective) {
  return collective.starts_with("alltoall") || collective == "gather" || collective == "scatter" ||
         collective == "sendrecv" || collective == "hypercube";
}

std::string version_of(int code) {
  // Up to 2.8 the minor version had one digit.
  const int major = code >= 10'000 ? 10'000 : 1'000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

}  // namespace fabricprobe::nccl
