#pragma once

#include "common/options.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/history/trend.hpp"

namespace fabricprobe::app {

/// The options of the commands that read many stored runs.
struct HistoryOptions {
  std::optional<int> days;
  double percent = default_trend_percent;

  void declare(const Options& options) {
    constexpr double least_percent = 0.1;
    constexpr double most_percent = 1000;
    options.value("--days", "N", "Only the runs of so many days, up to the newest",
                  set_number(days, 1, 100'000));
    options.value("--least-change", "PERCENT",
                  "The least change of a host's or a cable's rate that counts (default: 5)",
                  set_number(percent, least_percent, most_percent));
  }

  /// Throws InputError.
  [[nodiscard]] History read(const std::vector<std::string>& paths, const Notify& notify) const {
    History history = read_history(stored_journals(paths), days, notify);
    if (history.empty())
      throw InputError(
          "{} holds no measured run in a journal.jsonl: --out stores one, and a journal of another name must "
          "be given itself",
          listed(paths));
    return history;
  }
};

}  // namespace fabricprobe::app
