#include "fabricprobe/render/report.hpp"

#include "commands.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/render/trend.hpp"
#include "history_options.hpp"
#include "log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ReportArguments {
  std::vector<std::string> sources;
  nccl::ImportOptions import;
  LogCluster cluster;
  HistoryOptions history;
  std::string out;
};

/// Empty unless the sources are folders in which one of our checks was run more than once.
History repeated_checks(const ReportArguments& request, const Notify& notify) {
  std::error_code unreadable;
  const auto is_folder = [&](const std::string& path) {
    return std::filesystem::is_directory(path, unreadable);
  };
  if (!std::ranges::all_of(request.sources, is_folder)) return {};
  const auto journals = stored_journals(request.sources);
  if (journals.size() < 2) return {};
  History history = read_history(journals, request.history.days, notify);
  const auto repeats = [](const Routine& routine) { return !routine.imported && routine.runs.size() > 1; };
  return std::ranges::any_of(history, repeats) ? history : History();
}

ExitStatus run(const ReportArguments& request, Console& console) {
  const History history = repeated_checks(request, console.notifier());
  const Timeline timeline = follow(history, request.history.percent);
  // Runs that are named one by one are all shown. Of a store, the page shows how things stand.
  const bool is_store =
      !history.empty() && std::ranges::none_of(request.sources, [](const std::string& folder) {
        return !journals_in(folder, 0).empty();
      });
  const Runs runs = is_store ? read_journals(last_journals(history))
                             : nccl::read_results(request.sources, request.import, console.notifier());
  const std::filesystem::path file = report_file(request.sources, request.out);
  Assessment verdict = request.cluster.assess(runs, console.notifier());
  if (is_store) add_what_stands(timeline, verdict);
  const std::string name = (is_store ? "the last runs in " : "") + listed(request.sources);
  write_file(file,
             render_report(name, runs, verdict, history.empty() ? Html() : trend_listing(history, timeline)));
  console.notify(verdict.headline);
  console.show({{"kind", "report"},
                {"path", file.string()},
                {"level", coll::name(verdict.standing)},
                {"verdict", verdict.headline}},
               file.string() + "\n");
  return ExitStatus::fine;
}

}  // namespace

Action report_command(const Options& options) {
  auto request = std::make_shared<ReportArguments>();
  options.arguments("DIR", "Results folders, a folder of them, journals, or logs of benchmarks",
                    request->sources);
  add_log_options(options, request->import);
  request->cluster.declare(options);
  request->history.declare(options.under("Trend"));
  options.under("Output").value("-o,--out", "FILE",
                                "Where to write it (default: DIR/report.html, or LOG.html)",
                                set_text(request->out));
  return [request](Console& console) { return run(*request, console); };
}

}  // namespace fabricprobe::app
