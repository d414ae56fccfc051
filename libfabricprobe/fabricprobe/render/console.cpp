#include "fabricprobe/render/console.hpp"

#include <unistd.h>

#include <algorithm>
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

std::string with_comments_wrapped(std::string_view text) {
  std::string wrapped;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!line.starts_with('#') || line.size() <= screen_width + 1) {
      wrapped += line;
      continue;
    }
    constexpr std::string_view indent = "#   ";
    std::string_view lead = line.starts_with(indent) ? indent : "# ";
    for (const std::string& part : wrap_words(line.substr(1), screen_width - indent.size()))
      wrapped += fmt::format("{}{}\n", std::exchange(lead, indent), part);
  }
  return wrapped;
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
  const std::string plain = printable(text, /*keep=*/"\n");
  put(wraps_ ? with_comments_wrapped(plain) : plain);
}

void Console::show_summary(const Summary& summary, const std::string& text) {
  const std::string result =
      fmt::format("# result: {}.", coll::name(summary.result.value_or(Result::incomplete)));
  std::string reasons;
  for (const std::string& failure : summary.failed) reasons += " " + printable(failure) + ".";
  if (!summary.unchecked.empty())
    reasons += printable(fmt::format(" Not checked: {}.", fmt::join(summary.unchecked, "; ")));
  // Scripts look for the result in the last line, so reasons that would be wrapped come before it.
  const bool apart = wraps_ && result.size() + reasons.size() > screen_width;
  show_entry(summary, text + (apart ? "#" + reasons + "\n" + result : result + reasons) + "\n");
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

std::vector<std::string> wrap_words(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  for (const std::string_view word : split(text)) {
    const bool fits = !lines.empty() && lines.back().size() + word.size() < width;
    (fits ? lines.back() += ' ' : lines.emplace_back()) += word;
  }
  return lines;
}

}  // namespace fabricprobe
