#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/error.hpp"
#include "fabricprobe/nccl/run.hpp"
#include "fabricprobe/results/record.hpp"
#include "fabricprobe/text/source.hpp"

namespace fabricprobe::nccl {

struct ImportOptions {
  std::string command;                    ///< For the run records.
  std::optional<std::string> collective;  ///< For runs that do not name theirs.
};

/// Journal records for the runs of the log called `log`: for each a `run`, its `wiring`, a `point` for each
/// half of each row, its findings, and an `end` if it finished.
std::vector<Record> to_records(const std::vector<Run>& runs, const std::string& log,
                               const ImportOptions& options, const Notify& notify);

/// The same for a file, for "-", or for the logs in a folder. Throws InputError.
std::vector<Record> import_log(const std::string& path, const ImportOptions& options, const Notify& notify);
std::vector<Record> import_log(const Input& input, const ImportOptions& options, const Notify& notify);

/// "allreduce, 64 ranks on 8 hosts (n[1-8])" and the like, for the `run` record of an imported run.
std::string describe_run(const Record& run);

Record to_record(const Wiring& wiring);
/// Throws InputError.
Wiring to_wiring(const Record& record);

}  // namespace fabricprobe::nccl
