#pragma once

#include <optional>

#include "fabricprobe/analysis/hang.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/job/request.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/render/console.hpp"

namespace fabricprobe {

/// Sends a job's records to the console and, with --out, to the journal first.
class Recorder {
 public:
  /// Starts the journal with a run record, or on a resume checks that its `config` is the same. Throws
  /// InputError.
  Recorder(Console& console, const JobRequest& request, const Allocation& allocation, const Record& config,
           bool measured);

  /// All that this launch and earlier ones have recorded.
  [[nodiscard]] const Run& run() const { return runs_.back(); }
  [[nodiscard]] Console& console() const { return *console_; }

  void add(const Entry& entry, const std::string& text = "");
  /// As a comment among the rows of a table.
  void add_finding(const Finding& finding);
  /// Without showing it.
  void keep(const Entry& entry);

  /// Closes the journal, and derives the tables and plots from it. Returns the status of the run's
  /// assessment.
  ExitStatus finish();

 private:
  Console* console_;
  std::filesystem::path folder_;
  std::optional<Journal> journal_;
  Runs runs_;
};

/// Shows a hang and adds it to the job's journal, from whichever rank is still able to. It throws nothing.
void report_hang(const HangState& state, const JobRequest& request, Console console) noexcept;

}  // namespace fabricprobe
