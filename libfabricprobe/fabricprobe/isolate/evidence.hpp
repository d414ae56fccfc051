#pragma once

#include <deque>
#include <map>
#include <vector>

#include "fabricprobe/analysis/blame.hpp"
#include "fabricprobe/isolate/probe_map.hpp"

namespace fabricprobe {

struct Reading {
  Path path;
  double gbs = 0;
  bool alone = false;  ///< A retest, with nothing else on its adapters and cables.
};

/// The probes so far, weighed against what is normal among them.
class Evidence {
 public:
  /// The screening sets what is normal.
  Evidence(const ProbeMap& map, std::deque<Reading> screening);

  void add(Reading retest);

  [[nodiscard]] std::vector<Suspect> suspects() const { return blame_.suspects(); }
  /// Parts that have been crossed only together with suspects, and so are not cleared.
  [[nodiscard]] std::vector<Part> hidden_by(const std::vector<Part>& suspects) const;
  [[nodiscard]] std::vector<const Path*> slow_or_retested() const;

  [[nodiscard]] const std::deque<Reading>& observations() const { return observations_; }
  /// What a healthy path between neighbours carries.
  [[nodiscard]] double usual_gbs() const { return usual_.begin()->second; }
  [[nodiscard]] double expected_gbs(const Path& path) const;
  /// That of the last path across the part.
  [[nodiscard]] double expected_gbs(Part part) const {
    return expected_gbs(observations_[blame_.paths_across(part).back()].path);
  }
  /// The relative spread among healthy paths.
  [[nodiscard]] double noise() const { return noise_; }

 private:
  /// Returns the noise.
  double learn_what_is_normal();
  void weigh(const Reading& seen);

  const ProbeMap* map_;
  std::deque<Reading> observations_;

  std::map<std::size_t, double> usual_;  ///< By the number of parts in a path.
  double noise_;
  Blame blame_;
};

}  // namespace fabricprobe
