#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/nccl/table.hpp"
#include "fabricprobe/nccl/wiring.hpp"

namespace fabricprobe::nccl {

/// What the header says the test will do.
struct Plan {
  std::size_t max_bytes = 0;
  std::size_t step_factor = 1;
  std::size_t step_bytes = 0;

  friend bool operator==(const Plan&, const Plan&) = default;
};

/// What the table's header says about its columns.
struct Layout {
  bool known = false;
  bool has_op = false;
  bool has_root = false;
  bool has_deviation = false;  ///< `error` and not `#wrong`.
  bool has_range = false;      ///< The four columns of `-I`.
  bool cpu_time = false;       ///< With `-C`, the time is not the one that gave the bandwidths.
  bool in_place_only = false;
  double time_unit_us = 1;  ///< Until 2019 it was a millisecond.
};

struct Complaint {
  std::string host;
  std::string text;

  /// `n3 reported "..."`.
  [[nodiscard]] std::string quote() const;

  friend bool operator==(const Complaint&, const Complaint&) = default;
};

/// One execution of an nccl-tests or rccl-tests program.
struct Run {
  std::string program;  ///< Such as all_reduce_perf. Older logs do not name it.
  bool rccl = false;
  std::optional<Plan> plan;
  Layout layout;
  /// Versions, iteration counts and NCCL's variables: whatever may differ between two runs.
  std::map<std::string, std::string> settings;
  std::map<int, Process> ranks;
  int groups = 1;  ///< NCCL_TESTS_SPLIT makes several communicators, which run at once.
  Table table;
  bool ends_in_a_row = false;  ///< Its last row has fewer figures than the one before.
  std::optional<int> out_of_bounds;
  std::optional<double> average_busbw;
  std::vector<Complaint> failures;  ///< The first few.
  std::vector<Complaint> warnings;
  std::map<std::string, std::string> networks;  ///< Each that a rank chose, with the first host that did.
  std::optional<Wiring> wiring;
  bool simultaneous = false;  ///< Another run was printing into the same log.
  int repeats = 1;            ///< The like runs of a very long log that were condensed into it.
};

/// In order of first appearance, which is how NCCL numbers nodes.
std::vector<std::string> hosts_of(const std::map<int, Process>& ranks);

}  // namespace fabricprobe::nccl
