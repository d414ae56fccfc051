#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "fabricprobe/isolate/path_record.hpp"
#include "fabricprobe/isolate/rounds.hpp"

namespace fabricprobe {

/// Bad paths, and what could be behind them.
struct Fault {
  /// Whole parts that the paths cannot tell apart. None if all that the paths are known to cross is cleared.
  std::vector<Part> parts;
  std::vector<const PathRecord*> paths;
  /// It has one part, and a path on which nothing else is in doubt. For an adapter that path crosses no link.
  bool certain = false;

  [[nodiscard]] bool hidden() const;
  [[nodiscard]] bool unsteady() const;
  [[nodiscard]] bool silent() const;
};

/// The probes of one kind so far, what follows from them, and which would tell more.
///
/// A path runs at the pace of its slowest part. So two good readings clear a part of being always slow, and
/// a path that is good for a whole watch clears its parts of being slow at times. What is left of a bad path
/// is suspect.
class Evidence {
 public:
  /// The paths that could be timed across a part.
  using Finder = std::function<std::vector<Path>(Part)>;

  Evidence(const ProbeMap& map, double noise);

  void add(const Path& path, const Reading& reading);
  /// Null if the path has not been timed.
  [[nodiscard]] const PathRecord* find(const Path& path) const;

  [[nodiscard]] std::vector<Fault> faults() const;
  /// The paths that have been slow, and that neither retests nor the faults account for.
  [[nodiscard]] std::vector<const PathRecord*> open_paths(const std::vector<Fault>& faults) const;
  /// Those and others that would clear or convict a part, the most telling first.
  [[nodiscard]] std::vector<const PathRecord*> next_paths(const Finder& finder);

  [[nodiscard]] bool is_cleared(Part part) const { return ceiling(part) >= tolerance_.slow(); }
  [[nodiscard]] bool is_cleared(const Path& path) const;
  /// The levels of the readings across a part.
  [[nodiscard]] std::vector<double> levels_across(Part part) const;
  [[nodiscard]] const std::vector<const PathRecord*>& paths_across(Part part) const {
    return parts_[part].paths;
  }
  [[nodiscard]] const Tolerance& tolerance() const { return tolerance_; }
  [[nodiscard]] const std::map<std::pair<NicId, NicId>, PathRecord>& records() const { return records_; }

 private:
  struct PartRecord {
    std::array<double, 2> best{Reading::silent * 2, Reading::silent * 2};
    int watched = 0;  ///< Of its paths.
    int witnesses = 0;
    int searches = 0;  ///< For witnesses, in vain.
    std::vector<const PathRecord*> paths;
  };

  [[nodiscard]] double ceiling(Part part) const { return parts_[part].best[1]; }
  PathRecord& record_of(const Path& path);
  /// Its parts that have never done much better.
  [[nodiscard]] std::vector<Part> always_slow(const PathRecord& record) const;
  [[nodiscard]] std::vector<Part> in_doubt(const PathRecord& record) const;
  [[nodiscard]] bool is_confirmed(const PathRecord& record) const;
  void call_witness(Part part, const std::set<Part>& shunned, std::size_t most_shunned, int retests,
                    const Finder& finder);
  void call_witnesses(const Fault& fault, const std::set<Part>& suspects, const Finder& finder);

  const ProbeMap* map_;
  Tolerance tolerance_;
  std::map<std::pair<NicId, NicId>, PathRecord> records_;
  std::map<std::pair<NicId, NicId>, const PathRecord*> unsettled_;  ///< Bad, in doubt, or a witness.
  std::vector<PartRecord> parts_;
};

}  // namespace fabricprobe
