#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/explain/observation.hpp"
#include "fabricprobe/nccl/import.hpp"
#include "fabricprobe/network/network.hpp"

namespace fabricprobe {

/// What the results themselves do not say.
struct ExplainOptions {
  const Network* network = nullptr;
  std::optional<int> adapters;        ///< Of one node.
  std::optional<double> adapter_gbs;  ///< The line rate of each.
  bool all = false;  ///< Otherwise, of many series only the largest are described one by one.
};

/// What a journal's records mean. Observations with the same subject follow each other. The journal's own
/// findings are not repeated. Throws InputError.
std::vector<Observation> observe(const std::vector<Record>& records, const ExplainOptions& options = {});

/// The records of results folders, journals, logs, and folders of logs. Throws InputError.
std::vector<Record> read_results(const std::vector<std::string>& paths, const nccl::ImportOptions& options,
                                 const Notify& notify);

}  // namespace fabricprobe
