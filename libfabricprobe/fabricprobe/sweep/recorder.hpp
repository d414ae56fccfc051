#pragma once

#include <optional>

#include "fabricprobe/results/console.hpp"
#include "fabricprobe/results/finding.hpp"
#include "fabricprobe/results/journal.hpp"
#include "fabricprobe/sweep/site.hpp"

namespace fabricprobe {

/// Sends a job's records to the console and, with --out, to the journal first.
class Recorder {
 public:
  /// Starts the journal with a run record, or on a resume checks that its `config` is the same. Throws
  /// InputError.
  Recorder(Console& console, const JobRequest& request, const Site& site, const Record& config,
           bool measured);

  /// What an earlier launch left in the journal.
  [[nodiscard]] const std::vector<Record>& earlier() const { return earlier_; }
  [[nodiscard]] Console& console() const { return *console_; }

  void add(const Record& record, const std::string& text = "");
  void add(const Finding& finding);
  /// For the journal alone.
  void keep(const Record& record);

  /// Whether this launch or an earlier one recorded a fault. A hang that was got past does not count.
  [[nodiscard]] bool found_fault() const { return found_fault_; }

  /// Closes the journal, and derives the tables and plots from it.
  void finish();

 private:
  Console* console_;
  std::filesystem::path folder_;
  std::optional<Journal> journal_;
  std::vector<Record> earlier_;
  bool found_fault_ = false;
};

}  // namespace fabricprobe
