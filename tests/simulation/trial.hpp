#pragma once

#include <array>

#include "simulation/faults.hpp"
#include "support/scratch_dir.hpp"

namespace simulation {

/// What the product is told.
enum Knowledge : std::uint8_t { tables, cabling, stale, hashed, adaptive, slurm, inferred, nothing };
inline constexpr std::array knowledge_names{"Cabling and tables",
                                            "Cabling",
                                            "Stale tables",
                                            "Cabling, with hashing",
                                            "Cabling, with adaptive routing",
                                            "Slurm's tree",
                                            "Inferred leaves",
                                            "Nothing"};

struct Score {
  int healthy = 0;       ///< Trials with no fault.
  int not_passed = 0;    ///< Of those.
  int alarms = 0;        ///< Of those, the ones that fail.
  int faulty = 0;        ///< Trials.
  int failed = 0;        ///< Of those.
  long sound_parts = 0;  ///< Hosts and cables with no fault.
  long suspected = 0;    ///< Of those.
  long visible = 0;      ///< Faults that the launch can show.
  long exact = 0;        ///< Of those, the ones that a finding names, and no other part.
};

/// One run of fabric-isolate on a cluster that is drawn from its number, held against the truth.
class Trial {
 public:
  explicit Trial(int number);

  [[nodiscard]] Knowledge knowledge() const { return knowledge_; }
  /// Whether other jobs use the network or the cores.
  [[nodiscard]] bool is_busy() const { return !cluster_.tenants.empty() || !cluster_.starved.empty(); }
  /// The guarantees that it has broken.
  [[nodiscard]] std::vector<std::string> errors() const;
  void add_to(Score& score) const;
  [[nodiscard]] std::string story() const;

 private:
  bool chance(double probability) { return between(0, 0.999, random_) < probability; }
  template <typename T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[random_.below(options.size())];
  }
  Wiring draw_wiring();
  std::vector<int> draw_hosts();
  fabricprobe::NetworkSource tell();
  void plant_faults();
  void plant_many(const std::vector<int>& links);
  [[nodiscard]] std::vector<std::string> false_passes() const;
  [[nodiscard]] std::vector<std::string> false_accusations() const;
  [[nodiscard]] bool is_sound(int link) const;
  [[nodiscard]] bool is_guilty(const std::string& name, const std::string& adapter) const;
  [[nodiscard]] bool is_named(const Planted& fault) const;
  [[nodiscard]] bool could_be_the_fastest(int host) const;

  Knowledge knowledge_;
  coll::Random random_;
  ScratchDir dir_;
  Wiring wiring_;
  std::vector<int> hosts_;
  Cluster cluster_;
  std::vector<int> links_in_use_;
  std::vector<Planted> faults_;
  std::vector<bool> visible_;  ///< By fault.
  Printed printed_;
};

}  // namespace simulation
