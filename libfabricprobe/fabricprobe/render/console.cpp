#include "fabricprobe/render/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "coll/names.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

void put(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw RunError("cannot write the results: {}", std::generic_category().message(errno));
  }
}

void put_aside(const std::string& text) {
  // If standard error fails, there is nowhere left to say so.
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace

void Console::show(const Record& record, const std::string& text) {
  if (!json_) return show(text);
  erase_progress();
  put(to_line(record));
}

void Console::show(const std::string& text) {
  if (json_ || text.empty()) return;
  erase_progress();
  put(printable(text, /*keep=*/"\n"));
}

void Console::notify(const std::string& remark) {
  erase_progress();
  put_aside(fmt::format("{}: {}\n", program_, printable(remark, /*keep=*/"\n")));
}

void Console::progress(const std::string& status) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (status.empty()) {
    erase_progress();
  } else if (isatty(STDERR_FILENO) != 0) {
    put_aside("\r" + status + "\033[K");
    progress_shown_ = true;
  } else if (now - last_progress_ >= 15s) {
    notify(status);
    last_progress_ = now;
  }
}

void Console::erase_progress() {
  if (std::exchange(progress_shown_, false)) put_aside("\r\033[K");
}

void Console::show_finding(const Finding& finding, const std::string& prefix) {
  const Finding brief = in_one_line(finding);
  show_entry(brief, prefix + describe_finding(brief) + "\n");
}

std::string describe_finding(const Finding& finding) {
  const std::string affected = finding.hosts.empty() ? "" : " Hosts: " + brief_hostlist(finding.hosts) + ".";
  return fmt::format("{}: {}.{} {}", finding.cause->name, finding.evidence, affected, finding.advice);
}

std::string describe_result(const Summary& summary) {
  std::string line = fmt::format("# result: {}.", coll::name(summary.result.value_or(Result::incomplete)));
  for (const std::string& failure : summary.failed) line += " " + failure + ".";
  if (!summary.unchecked.empty())
    line += fmt::format(" Not checked: {}.", fmt::join(summary.unchecked, "; "));
  return printable(line) + "\n";
}

}  // namespace fabricprobe
