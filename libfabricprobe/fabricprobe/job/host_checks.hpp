#pragma once

#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/job/hardware.hpp"
#include "fabricprobe/job/recorder.hpp"

namespace fabricprobe {

/// What can be told of the hosts with no traffic: their inventory before a run, and their counters around it.
class HostChecks {
 public:
  /// Records the hardware, the inventory and the first reading of the counters.
  HostChecks(const Hardware& hardware, Recorder& recorder);

  /// The inventory's faults. What is merely unusual has been shown and recorded already.
  [[nodiscard]] const std::vector<Finding>& faults() const { return faults_; }

  /// Reads the counters again. Errors that rose go to the findings on their hosts, or make new ones.
  void add_errors(std::vector<Finding>& findings) const;

 private:
  [[nodiscard]] std::vector<CounterSnapshot> read_counters() const;

  const Hardware* hardware_;
  Recorder* recorder_;
  std::vector<Finding> faults_;
  std::vector<CounterSnapshot> before_;
};

}  // namespace fabricprobe
