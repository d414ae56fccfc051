#include "fabricprobe/results/console.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/text/strings.hpp"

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
  if (isatty(STDERR_FILENO) != 0) {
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

std::string describe_finding(const Record& finding) {
  const std::vector<std::string> hosts = finding.at("hosts");
  const std::string affected = hosts.empty() ? "" : " Hosts: " + brief_hostlist(hosts) + ".";
  return fmt::format("{}: {}.{} {}\n", finding.at("cause").get<std::string>(),
                     finding.at("evidence").get<std::string>(), affected,
                     finding.at("advice").get<std::string>());
}

}  // namespace fabricprobe
