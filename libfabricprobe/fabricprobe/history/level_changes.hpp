#pragma once

#include <cstddef>
#include <vector>

// Where a noisy series changes its level. It knows nothing of what the values are.
namespace fabricprobe {

/// Flat from `begin` to `leaves`, straight from there to `arrives`, and flat again up to `end`. All are
/// places in a series, and a step arrives just after it leaves.
struct Ramp {
  std::size_t begin = 0;
  std::size_t leaves = 0;
  std::size_t arrives = 0;
  std::size_t end = 0;

  [[nodiscard]] bool gradual() const { return arrives > leaves + 1; }
};

/// The levels that fit a ramp best.
struct RampFit {
  double before = 0;
  double after = 0;
  double error = 0;  ///< The sum of the squares that are left.

  [[nodiscard]] double rise() const { return after - before; }
};

class LevelSeries {
 public:
  /// One or two values in a row that stand far out of `noise`, a standard deviation, are replaced by their
  /// neighbours' median. The last ones stay, since they may be the start of something.
  LevelSeries(const std::vector<double>& values, double noise);

  /// Those of at least `least` that noise does not explain, in order.
  [[nodiscard]] std::vector<Ramp> changes(double least) const;
  [[nodiscard]] RampFit fit(const Ramp& ramp) const;

 private:
  [[nodiscard]] double mean(std::size_t begin, std::size_t end) const;
  [[nodiscard]] double contrast(std::size_t begin, std::size_t cut, std::size_t end, double least) const;
  void cut(std::size_t begin, std::size_t end, double least, std::vector<std::size_t>& cuts) const;
  [[nodiscard]] std::vector<std::size_t> cuts(double least) const;
  [[nodiscard]] std::vector<Ramp> shape(const std::vector<Ramp>& steps) const;

  double noise_;
  // Running sums of the values, of their squares, and of each times its place.
  std::vector<double> sums_{0};
  std::vector<double> squares_{0};
  std::vector<double> moments_{0};
};

/// The standard deviation of a series' noise, from the differences of neighbours, which a step or a drift
/// hardly moves. It needs two values.
double noise_of(const std::vector<double>& values);

}  // namespace fabricprobe
