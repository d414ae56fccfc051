#include "fabricprobe/hardware/checkup.hpp"

#include "fabricprobe/inventory/findings.hpp"

namespace fabricprobe {

Checkup::Checkup(const Hardware& hardware, Recorder& recorder) : hardware_(&hardware), recorder_(&recorder) {
  const Record path = hardware.record();
  const bool usual = path["transport"] == "mpi" && path["memory"] == "host";
  recorder.add(path, usual ? "" : fmt::format("# data: {}\n", path["description"].get<std::string>()));
  for (const HostInventory& host : hardware.hosts()) recorder.keep(to_record(host));
  for (Finding& finding : inventory_findings(hardware.hosts())) {
    if (is_fault(finding.cause)) {
      faults_.push_back(std::move(finding));
    } else {
      recorder.add(finding);
    }
  }
  before_ = read_counters();
}

std::vector<CounterSnapshot> Checkup::read_counters() const {
  std::vector<CounterSnapshot> snapshots = hardware_->read_counters();
  for (const CounterSnapshot& snapshot : snapshots) recorder_->keep(to_record(snapshot));
  return snapshots;
}

void Checkup::add_errors(std::vector<Finding>& findings) const {
  attach_errors(findings, compare_counters(before_, read_counters()).errors);
}

}  // namespace fabricprobe
