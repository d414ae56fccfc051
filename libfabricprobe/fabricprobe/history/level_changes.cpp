#include "fabricprobe/history/level_changes.hpp"

#include <algorithm>
#include <cmath>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

/// In standard deviations. A year of a large fabric offers some hundred million places for a false change.
constexpr double least_deviations = 6;

double without_spike(const std::vector<double>& values, std::size_t at, double noise) {
  constexpr double far = 3;
  const std::size_t reach = std::min({std::size_t{2}, at, values.size() - 1 - at});
  const auto near = [&](std::size_t other) { return std::abs(values[other] - values[at]) < far * noise; };
  if (reach == 0 || (near(at - 1) && near(at + 1))) return values[at];
  const double usual = median({&values[at - reach], &values[at + reach] + 1});
  return std::abs(values[at] - usual) < far * noise ? values[at] : usual;
}

}  // namespace

LevelSeries::LevelSeries(const std::vector<double>& values, double noise) : noise_(noise) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = without_spike(values, i, noise);
    sums_.push_back(sums_.back() + value);
    squares_.push_back(squares_.back() + (value * value));
    moments_.push_back(moments_.back() + (value * static_cast<double>(i)));
  }
}

double LevelSeries::mean(std::size_t begin, std::size_t end) const {
  return (sums_[end] - sums_[begin]) / static_cast<double>(end - begin);
}

/// The square of how many standard deviations lie between the two sides, or zero if they differ too little.
double LevelSeries::contrast(std::size_t begin, std::size_t cut, std::size_t end, double least) const {
  const double gap = mean(cut, end) - mean(begin, cut);
  if (std::abs(gap) < least) return 0;
  const double weight = static_cast<double>((cut - begin) * (end - cut)) / static_cast<double>(end - begin);
  const double square = gap * gap * weight / (noise_ * noise_);
  return square < least_deviations * least_deviations ? 0 : square;
}

/// Windows of all widths are tried, since a bad week hardly moves the mean of a year.
void LevelSeries::cut(std::size_t begin, std::size_t end, double least,
                      std::vector<std::size_t>& cuts) const {
  std::pair<double, std::size_t> best;
  for (std::size_t width = 1; width < 2 * (end - begin); width *= 2) {
    for (std::size_t at = begin + 1; at < end; ++at)
      best = std::max(best,
                      {contrast(at - std::min(width, at - begin), at, std::min(at + width, end), least), at});
  }
  if (best.first == 0) return;
  cut(begin, best.second, least, cuts);
  cuts.push_back(best.second);
  cut(best.second, end, least, cuts);
}

/// With both ends. Each of the others parts two stretches that differ as wholes.
std::vector<std::size_t> LevelSeries::cuts(double least) const {
  std::vector<std::size_t> at{0};
  cut(0, sums_.size() - 1, least, at);
  at.push_back(sums_.size() - 1);
  for (std::size_t i = 1; i + 1 < at.size(); ++i) {
    if (contrast(at[i - 1], at[i], at[i + 1], least) > 0) continue;
    at.erase(at.begin() + static_cast<std::ptrdiff_t>(i));
    i = 0;
  }
  return at;
}

RampFit LevelSeries::fit(const Ramp& ramp) const {
  // A regression on the ramp's height, which goes from 0 to 1.
  const auto [begin, leaves, arrives, end] = ramp;
  const auto count = static_cast<double>(end - begin);
  const auto length = static_cast<double>(arrives - leaves);
  const auto beyond = static_cast<double>(end - arrives);
  const double x = beyond + ((length - 1) / 2);
  const double xx = beyond + ((length - 1) * ((2 * length) - 1) / (6 * length));
  const double y = sums_[end] - sums_[begin];
  const double xy = sums_[end] - sums_[arrives] +
                    ((moments_[arrives] - moments_[leaves] -
                      (static_cast<double>(leaves) * (sums_[arrives] - sums_[leaves]))) /
                     length);
  const double covariance = xy - (x * y / count);
  const double rise = covariance / (xx - (x * x / count));
  const double before = (y - (rise * x)) / count;
  return {before, before + rise, squares_[end] - squares_[begin] - (y * y / count) - (rise * covariance)};
}

/// Steps that follow each other in one direction, or the one drift that fits better for its number of
/// parameters.
std::vector<Ramp> LevelSeries::shape(const std::vector<Ramp>& steps) const {
  constexpr std::size_t shortest_drift = 4;
  const std::size_t begin = steps.front().begin;
  const std::size_t end = steps.back().end;
  const double price = 2 * noise_ * noise_ * std::log(static_cast<double>(end - begin));
  const auto explained = [&](std::size_t from, std::size_t to) {
    return mean(from, to) * (sums_[to] - sums_[from]);
  };
  double least_cost = squares_[end] - squares_[begin] - explained(begin, steps.front().arrives) - price;
  for (const Ramp& step : steps) least_cost += (2 * price) - explained(step.arrives, step.end);
  std::vector<Ramp> best = steps;
  for (std::size_t leaves = begin; leaves < end; ++leaves) {
    for (std::size_t arrives = leaves + shortest_drift; arrives < end; ++arrives) {
      const Ramp drift{begin, leaves, arrives, end};
      const double cost = fit(drift).error + (2 * price);
      if (cost >= least_cost) continue;
      least_cost = cost;
      best = {drift};
    }
  }
  return best;
}

std::vector<Ramp> LevelSeries::changes(double least) const {
  // The halves of a drift differ by half of it.
  const std::vector<std::size_t> at = cuts(least / 2);
  std::vector<std::vector<Ramp>> alike;
  for (std::size_t i = 1; i + 1 < at.size(); ++i) {
    const Ramp step{at[i - 1], at[i] - 1, at[i], at[i + 1]};
    if (alike.empty() || fit(alike.back().back()).rise() * fit(step).rise() < 0) alike.emplace_back();
    alike.back().push_back(step);
  }
  std::vector<Ramp> found;
  for (const std::vector<Ramp>& steps : alike) {
    std::ranges::copy_if(shape(steps), std::back_inserter(found),
                         [&](const Ramp& ramp) { return std::abs(fit(ramp).rise()) >= least; });
  }
  return found;
}

double noise_of(const std::vector<double>& values) {
  constexpr double median_gap_of_normals = 0.954;
  std::vector<double> gaps;
  for (std::size_t i = 1; i < values.size(); ++i) gaps.push_back(values[i] - values[i - 1]);
  const double drift = gaps.size() > 2 ? median(gaps) : 0;
  for (double& gap : gaps) gap = std::abs(gap - drift);
  return median(std::move(gaps)) / median_gap_of_normals;
}

}  // namespace fabricprobe
