#pragma once

#include <deque>
#include <map>
#include <vector>

#include "fabricprobe/isolate/rounds.hpp"

namespace fabricprobe {

struct Reading {
  Path path;
  double gbs = 0;
  bool alone = false;  ///< A retest, with nothing else on its stations and cables.
};

/// A part that would explain some slow paths.
struct Suspect {
  /// The likeliest first, and then any that the paths so far cannot tell from it.
  std::vector<Part> parts;
  double share = 1;  ///< Of the expected rate.
  double expected_gbs = 0;
  int slow_paths = 0;
  int retests = 0;
  bool confirmed = false;
};

/// Weighs the observations. A path runs at the pace of its slowest part, so one fast path speaks for all its
/// parts, while a slow one only says that some part is slow. Each path gives log odds that it is slow, from
/// the spread among its peers, and the parts with the best odds are taken to explain the slow paths, one
/// after another.
class Evidence {
 public:
  /// The screening sets what is normal.
  Evidence(const Terrain& terrain, std::deque<Reading> screening);

  void add(Reading retest);

  [[nodiscard]] std::vector<Suspect> suspects() const;
  /// Parts that have been crossed only together with suspects, and so are not cleared.
  [[nodiscard]] std::vector<Part> hidden_by(const std::vector<Part>& suspects) const;
  [[nodiscard]] std::vector<const Path*> slow_or_retested() const;

  [[nodiscard]] const std::deque<Reading>& observations() const { return observations_; }
  /// What a healthy path between neighbours carries.
  [[nodiscard]] double usual_gbs() const { return usual_.begin()->second; }
  [[nodiscard]] double expected_gbs(const Path& path) const;
  /// The relative spread among healthy paths.
  [[nodiscard]] double noise() const { return noise_; }

 private:
  struct Odds {
    double total = 0;
    double alone = 0;
    int slow_paths = 0;
    int retests = 0;
  };

  void learn_what_is_normal();
  void index(std::size_t observation);
  [[nodiscard]] Odds odds_against(Part part, const std::vector<double>& explained) const;
  [[nodiscard]] double level_of(Part part) const;

  const Terrain* terrain_;
  std::deque<Reading> observations_;
  std::vector<double> levels_;  ///< By observation: the logarithm of its share of the expected rate.
  std::vector<std::vector<std::size_t>> crossed_;  ///< By part.
  std::map<std::size_t, double> usual_;            ///< By the number of parts in a path.
  double noise_ = 0;
};

}  // namespace fabricprobe
