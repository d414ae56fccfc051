#pragma once

#include <functional>
#include <string>

#include "common/options.hpp"
#include "fabricprobe/results/console.hpp"

// The subcommands of `fabricprobe`. Each declares its options and returns what to do once they are parsed.
namespace fabricprobe::app {

/// `command` is the whole command line, for the record.
using Action = std::function<ExitStatus(Console& console, const std::string& command)>;

Action topo_command(const Options& options);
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
Action host_command(const Options& options);
Action schedule_verify_command(const Options& options);
Action schedule_export_command(const Options& options);
Action tuning_show_command(const Options& options);
Action tuning_write_command(const Options& options);

}  // namespace fabricprobe::app
