#include "fabricprobe/render/metrics.hpp"

#include "commands.hpp"
#include "fabricprobe/base/source.hpp"
#include "history_options.hpp"

namespace fabricprobe::app {
namespace {

struct MetricsArguments {
  std::vector<std::string> folders;
  HistoryOptions history;
  std::map<std::string, std::string> labels;
  std::string out;
};

ExitStatus run(const MetricsArguments& request, Console& console) {
  // That also keeps a journal or a device from being replaced by mistake.
  if (!request.out.empty() && !request.out.ends_with(".prom"))
    throw InputError("the collector reads only files whose names end in .prom, and --out is {}", request.out);
  const History history = request.history.read(request.folders, console.notifier());
  const std::string text = render_metrics(history, follow(history, request.history.percent),
                                          {request.labels.begin(), request.labels.end()});
  if (request.out.empty()) {
    console.show({{"kind", "metrics"}, {"text", text}}, text);
  } else {
    replace_file(request.out, text);
    console.show({{"kind", "metrics"}, {"path", request.out}}, "");
  }
  return ExitStatus::fine;
}

}  // namespace

Action metrics_command(const Options& options) {
  auto request = std::make_shared<MetricsArguments>();
  options.arguments("DIR", "Results folders, or folders of them", request->folders);
  request->history.declare(options);
  const Options output = options.under("Output");
  output.value("--label", "NAME=VALUE", "One more label for all series, such as cluster=north",
               [request](const std::string& text) {
                 const auto [name, value] = parse_metric_label(text);
                 request->labels[name] = value;
               });
  output.value("-o,--out", "FILE", "A .prom file to replace in one step (default: standard output)",
               set_text(request->out));
  return [request](Console& console) { return run(*request, console); };
}

}  // namespace fabricprobe::app
