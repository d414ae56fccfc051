#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "coll/verify/defect.hpp"

// MSCCL's XML, which RCCL also runs: each rank has thread blocks that run at once, each a list of steps.
namespace coll::msccl {

enum class StepType : std::uint8_t { s, r, rcs, rrs, rrc, rrcs, cpy, re, nop };

constexpr auto names_of(StepType /*unused*/) {
  return std::to_array<std::string_view>({"s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop"});
}

/// A step adds up all that it takes in, and hands the sum to all that it gives out.
struct Effects {
  bool receives;
  bool reads_source;
  bool reads_target;
  bool writes_target;
  bool sends;
};

constexpr Effects effects_of(StepType type) {
  // clang-format off
  constexpr std::array<Effects, 9> table{{
      {false, true,  false, false, true},   // s
      {true,  false, false, true,  false},  // r
      {true,  false, false, true,  true},   // rcs
      {true,  true,  false, false, true},   // rrs
      {true,  true,  false, true,  false},  // rrc
      {true,  true,  false, true,  true},   // rrcs
      {false, true,  false, true,  false},  // cpy
      {false, true,  true,  true,  false},  // re
      {false, false, false, false, false},  // nop
  }};
  // clang-format on
  return table.at(static_cast<std::size_t>(type));
}

struct Step {
  StepType type = StepType::nop;
  Chunks source;
  Chunks target;
  /// It waits until this block of its rank has published this step or a later one.
  int after_block = -1;
  int after_step = -1;
  bool publishes = false;
};

struct Block {
  int send_to = -1;
  int receive_from = -1;
  int channel = 0;
  std::vector<Step> steps;
};

struct Gpu {
  std::array<int, 3> chunks{};  ///< As declared, by Area.
  std::vector<Block> blocks;
};

struct Program {
  std::string name;
  std::string collective;
  std::string protocol = "Simple";
  int channels = 1;
  int chunks = 1;  ///< In the larger of a rank's input and output.
  bool in_place = false;
  bool out_of_place = false;
  std::vector<Gpu> gpus;
};

inline constexpr int max_ranks = 1024;
inline constexpr int max_steps = 1 << 21;

/// Throws InvalidArgument, with the line, if the text is not such a program at all.
Program read_xml(std::string_view text, const std::string& file_name);
std::string write_xml(const Program& program);

/// Empty for one whose result the file does not define.
std::optional<Collective> collective_of(const Program& program);

struct Verification {
  std::vector<Defect> defects;
  std::vector<std::string> remarks;  ///< What is legal, but worth knowing.
};

/// Runs the program symbolically, with as much send buffering as MSCCL has, in each way that it claims to
/// work.
Verification verify(const Program& program);

/// A schedule with the same transfers and the same result, which needs no buffering. The program must verify,
/// and be for one of our collectives; otherwise this throws InvalidArgument.
std::unique_ptr<Schedule> to_schedule(const Program& program);

/// A program with the schedule's transfers, in which each round's sends wait for the round before. Throws
/// InvalidArgument past the limits above.
Program from_schedule(const Schedule& schedule, const std::string& name);

/// The limits of MSCCL and of RCCL that the program exceeds, in words.
std::vector<std::string> exceeded_limits(const Program& program);

}  // namespace coll::msccl
