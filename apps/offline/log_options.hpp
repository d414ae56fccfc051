#pragma once

#include "common/options.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/nccl/import.hpp"

namespace fabricprobe::app {

/// The options of the commands that read nccl-tests logs.
inline void add_log_options(const Options& options, nccl::ImportOptions& import) {
  options.value("--collective", "C",
                "For older logs that do not name theirs (default: told from the columns)",
                [&import](const std::string& text) {
                  import.collective = nccl::collective_named_in(text);
                  if (!import.collective)
                    throw InputError("'{}' is not a collective such as allreduce, allgather or alltoall",
                                     excerpt(text));
                });
}

}  // namespace fabricprobe::app
