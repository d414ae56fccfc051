#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabricprobe/measure/calibrate.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// What earlier launches of a sweep got done, by the points' labels. It refers to their records.
class History {
 public:
  /// A point that has hung this often is skipped.
  static constexpr int most_hangs = 2;

  /// Throws InputError if a record is damaged.
  explicit History(const std::vector<Record>& records);

  [[nodiscard]] const std::optional<Calibration>& calibration() const { return calibration_; }
  /// Empty if it was not reached.
  [[nodiscard]] std::vector<std::string> placement(std::string_view order, int nodes) const;
  /// Null if it was not finished.
  [[nodiscard]] const Record* point(const std::string& label) const { return of(label).point; }
  [[nodiscard]] const std::vector<const Record*>& visits(const std::string& label) const {
    return of(label).visits;
  }
  [[nodiscard]] int hangs(const std::string& label) const { return of(label).hangs; }

 private:
  struct Past {
    const Record* point = nullptr;
    std::vector<const Record*> visits;
    int hangs = 0;
  };

  void add(const Record& record);
  [[nodiscard]] const Past& of(const std::string& label) const;

  std::optional<Calibration> calibration_;
  std::map<std::pair<std::string, int>, std::vector<std::string>> placements_;
  std::map<std::string, Past> points_;
};

}  // namespace fabricprobe
