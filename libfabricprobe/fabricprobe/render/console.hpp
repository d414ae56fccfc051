#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/task.hpp"
#include "fabricprobe/journal/entry.hpp"

namespace fabricprobe {

inline constexpr std::size_t screen_width = 100;

/// Results go to standard output, as JSON Lines or as text, and all else to standard error.
class Console {
 public:
  Console(std::string program, bool json) : program_(std::move(program)), json_(json) {}

  [[nodiscard]] bool json() const { return json_; }

  /// Prints the record, or in text mode `text`, which brings its own newlines.
  void show(const Record& record, const std::string& text);
  void show_entry(const Entry& entry, const std::string& text) {
    show(json_ ? to_record(entry) : Record(), text);
  }
  /// As one line, after `prefix`.
  void show_finding(const Finding& finding, const std::string& prefix = "");
  /// Prints in text mode only.
  void show(const std::string& text);
  /// Ends a launch: `text`, and then one line with the result. That is a comment, since scripts read a
  /// sweep's other lines as rows.
  void show_summary(const Summary& summary, const std::string& text = "");
  /// From now on, comments are broken into lines that fit the screen.
  void wrap_comments() { wraps_ = true; }

  void notify(const std::string& remark);
  /// Refers to this console.
  [[nodiscard]] Notify notifier() {
    return [this](const std::string& remark) { notify(remark); };
  }

  /// On a terminal, one line that keeps being rewritten. Launchers put a pipe between a rank and the
  /// terminal, and there it is a plain line now and then.
  /// An empty status ends it.
  void progress(const std::string& status);
  /// While it lasts, tasks show their progress here.
  [[nodiscard]] Task::Watcher watch_tasks() {
    return Task::Watcher([this](const std::string& status) { progress(status); });
  }

 private:
  void erase_progress();

  std::string program_;
  bool json_;
  bool wraps_ = false;
  bool progress_shown_ = false;
  std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
};

/// "slow-cable: what was seen", the hosts affected and the advice.
std::string describe_finding(const Finding& finding);

/// Lines of at most `width`, but for words that are longer.
std::vector<std::string> wrap_words(std::string_view text, std::size_t width);

}  // namespace fabricprobe
