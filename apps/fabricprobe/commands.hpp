#pragma once

#include <functional>

#include "common/command_line.hpp"
#include "common/options.hpp"
#include "fabricprobe/render/console.hpp"

// The subcommands of `fabricprobe`. Each declares its options and returns what to do once they are parsed.
namespace fabricprobe::app {

using Action = std::function<ExitStatus(Console& console)>;

/// For a check that keeps its result only when asked.
inline void add_store_option(const Options& options, std::string& folder) {
  options.under("Output").value("-o,--out", "DIR", "A new results folder, for compare, trend and metrics",
                                set_text(folder));
}

Action topo_command(const Options& options);
Action infer_command(const Options& options);
Action route_command(const Options& options);
Action order_command(const Options& options);
Action predict_command(const Options& options);
Action collisions_command(const Options& options);
Action audit_command(const Options& options);
Action plot_command(const Options& options);
Action import_command(const Options& options);
Action explain_command(const Options& options);
Action report_command(const Options& options);
Action compare_command(const Options& options);
Action trend_command(const Options& options);
Action metrics_command(const Options& options);
Action host_command(const Options& options);
Action schedule_verify_command(const Options& options);
Action schedule_export_command(const Options& options);
Action tuning_show_command(const Options& options);
Action tuning_write_command(const Options& options);

}  // namespace fabricprobe::app
