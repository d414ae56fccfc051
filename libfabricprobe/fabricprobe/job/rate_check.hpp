#pragma once

#include <string>
#include <vector>

#include "fabricprobe/job/hardware.hpp"
#include "fabricprobe/journal/finding.hpp"

namespace fabricprobe {

/// What some checks found, and what they could not cover, each with the reason.
struct Checked {
  std::vector<Finding> findings;
  std::vector<std::string> unchecked;

  void add(const Checked& more) {
    findings.insert(findings.end(), more.findings.begin(), more.findings.end());
    unchecked.insert(unchecked.end(), more.unchecked.begin(), more.unchecked.end());
  }
};

/// What one adapter should carry: as stated, or else the least of what its cable, its port and its PCIe link
/// allow. `rail` is empty where MPI picks the adapters. Ask before the allocation is calibrated.
Known<double> expected_rate(const JobRequest& request, const Allocation& allocation, const Hardware& hardware,
                            const std::vector<Attachment>& rail = {});

/// For a usual pair that gets too little of what is expected.
Finding slow_fabric(double usual_gbs, const Known<double>& expected, const std::string& rail);

/// Peers cannot show that all are slow together, so the usual pair is held against the expected rate.
void check_rate(double usual_gbs, const Known<double>& expected, const std::string& rail,
                const JobRequest& request, Checked& checked);

}  // namespace fabricprobe
