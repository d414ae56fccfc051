#include "fabricprobe/nccl/import.hpp"

#include "fabricprobe/results/finding.hpp"
#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/results/point_table.hpp"
#include "fabricprobe/results/tables.hpp"
#include "offline/commands.hpp"
#include "offline/log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ImportArguments {
  std::vector<std::string> logs;
  nccl::ImportOptions options;
  std::string out;
};

std::string text_of(const Record& record) {
  constexpr PointTable table{.predicted = false, .several_types = true, .imported = true};
  if (is_kind(record, "point")) return table.row(to_point(record));
  if (is_kind(record, "finding")) return "# " + describe_finding(record);
  if (!is_kind(record, "run")) return "";
  return fmt::format("# {}: {}\n{}", printable(record["name"].get<std::string>()), nccl::describe_run(record),
                     record["rows"] > 0 ? table.heading() : "");
}

ExitStatus run(const ImportArguments& request, Console& console) {
  if (!request.out.empty()) Journal::check(request.out, Journal::Mode::fresh);
  std::vector<Record> records;
  for (const std::string& log : request.logs)
    std::ranges::move(nccl::import_log(log, request.options, console.notifier()),
                      std::back_inserter(records));
  const bool faulty = std::ranges::any_of(records, [](const Record& record) {
    return is_kind(record, "finding") && is_fault(text_at(record, "cause"));
  });

  // The folder is written first, so that `| head` cannot cut it short.
  if (!request.out.empty()) {
    Journal::write(request.out, records);
    if (!write_tables(records, request.out).empty()) draw_plots(request.out, console.notifier());
  }
  for (const Record& record : records) {
    if (!is_kind(record, "end")) console.show(record, console.json() ? "" : text_of(record));
  }
  return faulty ? ExitStatus::fault : ExitStatus::fine;
}

}  // namespace

Action import_command(const Options& options) {
  auto request = std::make_shared<ImportArguments>();
  options.argument(
      "LOG", "Output or JSON of nccl-tests or rccl-tests, folders of them, or - for standard input",
      [request](const std::string& log) { request->logs.push_back(log); }, /*several=*/true);
  add_log_options(options, request->options);
  options.under("Output").value("--out", "DIR", "A new folder for the journal, gnuplot tables and plots",
                                set_text(request->out));
  return [request](Console& console, const std::string& command) {
    request->options.command = command;
    return run(*request, console);
  };
}

}  // namespace fabricprobe::app
