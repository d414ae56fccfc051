#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "coll/verify/defect.hpp"

namespace coll {

/// One chunk of one rank's input.
struct Contribution {
  int rank = 0;
  int chunk = 0;
};

/// The same chunk of the inputs of the ranks from `first` up to, but not including, `end`.
struct Contributions {
  int chunk = 0;
  int first = 0;
  int end = 0;

  friend auto operator<=>(const Contributions&, const Contributions&) = default;
};

/// The buffers of all ranks, holding not data but a count of the contributions that went into it.
class Ledger {
 public:
  /// The caller's number for a step of its schedule.
  using StepId = int;
  static constexpr StepId no_step = -1;

  /// What went into one chunk. Copies share it.
  struct Sum {
    std::vector<Contributions> parts;  ///< In order, and as few as can be: a ring's sums stay small.
    // The first step that added a part again, if any.
    StepId doubled_at = no_step;
    int doubled_on = 0;
    Contribution doubled;
  };
  /// Null for data that was never written.
  using Value = std::shared_ptr<const Sum>;
  using Values = std::vector<Value>;

  /// Beyond this many chunks in all, verifying is refused.
  static constexpr std::size_t max_chunks = std::size_t{1} << 24U;

  /// Gives a rank buffers of these sizes, by Area, and its input. Ranks are added in order. Throws
  /// InvalidArgument.
  void add_rank(const std::array<int, 3>& sizes, const Chunks& input_at);

  [[nodiscard]] Values read(int rank, const Chunks& chunks) const;
  void write(int rank, const Chunks& chunks, Values values, StepId step);
  [[nodiscard]] static Values add(const Values& a, const Values& b, int rank, StepId step);

  /// Checks the result at `output_at(rank)`, and appends what is wrong, up to `most` defects in all.
  void check(const std::function<Chunks(int rank)>& output_at, const Traits& collective,
             const std::function<std::string(StepId)>& name_step, std::size_t most,
             std::vector<Defect>& defects) const;

 private:
  struct Cell {
    Value value;
    StepId written_at = no_step;
  };

  /// Why an output chunk is not what is `wanted`.
  static Defect diagnose(const Cell& cell, const Contributions& wanted, int rank, int chunk,
                         const std::function<std::string(StepId)>& name_step);

  [[nodiscard]] const std::vector<Cell>& buffer(int rank, Area area) const {
    return buffers_[rank].at(static_cast<std::size_t>(area));
  }

  std::vector<std::array<std::vector<Cell>, 3>> buffers_;
  std::size_t chunks_ = 0;
};

}  // namespace coll
