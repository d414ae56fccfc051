#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/judge/judge.hpp"

namespace fabricprobe {

/// Puts results that cannot be retested before the judge, such as logs or a table of pairs. Their parts go by
/// name, and each result may have crossed unknown cables as well.
class SavedResults {
 public:
  /// Parts that would explain some of the slow results.
  struct Culprit {
    std::vector<std::string> names;    ///< None if every part of these results does well in others.
    std::vector<std::size_t> results;  ///< By the order in which they were added.
    bool usual = false;  ///< Most parts are as slow as these, so the others may simply be faster.
    double share = 0;    ///< The best that these parts reached, as a share of the standard.
  };

  struct Outcome {
    std::vector<Culprit> culprits;
    std::vector<std::string> passed;
  };

  /// A result is slow under `share` of the standard. The standard is `expected`, or else what the best parts
  /// reach.
  explicit SavedResults(double share, std::optional<double> expected = {})
      : share_(share), expected_(expected) {}

  void add(const std::vector<std::string>& parts, double rate);
  [[nodiscard]] Outcome judge() const;

 private:
  double share_;
  std::optional<double> expected_;
  std::vector<std::string> names_{""};  ///< By part. The first stands for the unknown cables.
  std::map<std::string, PartId> parts_;
  std::vector<Measurement> results_;
};

}  // namespace fabricprobe
