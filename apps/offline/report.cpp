#include "fabricprobe/report/report.hpp"

#include "offline/commands.hpp"

namespace fabricprobe::app {
namespace {

struct Request {
  std::vector<std::string> folders;
  std::string out;
};

ExitStatus run(const Request& request, Console& console) {
  const auto [file, verdict] = write_report(request.folders, request.out);
  console.notify(verdict.headline);
  console.show({{"kind", "report"},
                {"path", file.string()},
                {"level", verdict.level_name()},
                {"verdict", verdict.headline}},
               file.string() + "\n");
  return ExitStatus::fine;
}

}  // namespace

Action report_command(const Options& options) {
  auto request = std::make_shared<Request>();
  options.argument(
      "DIR", "Results folders or journal files",
      [request](const std::string& folder) { request->folders.push_back(folder); }, /*several=*/true);
  options.under("Output").value("-o,--out", "FILE", "Where to write it (default: DIR/report.html)",
                                set_text(request->out));
  return [request](Console& console, const std::string& /*command*/) { return run(*request, console); };
}

}  // namespace fabricprobe::app
