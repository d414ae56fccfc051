#pragma once

#include <filesystem>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// The journal of a results folder, or else those of the results folders in it, at most `depth` levels down.
std::vector<std::filesystem::path> journals_in(const std::filesystem::path& folder, int depth = 1);

/// The journal files that the paths name: themselves, or those of a folder. Throws InputError.
std::vector<Source> journal_sources(const std::vector<std::string>& paths);

/// One after another. A last line that was cut off is left out. Throws InputError, also for a newer format.
Runs parse_journals(const std::vector<Source>& sources);
inline Runs read_journals(const std::vector<std::string>& paths) {
  return parse_journals(journal_sources(paths));
}

/// For reading many: it leaves out samples and matrices, and of inventories and counters keeps only the
/// host's name. Those are most of a journal, and the findings say what came of them. Throws InputError.
Runs skim_journal(const Source& source);

/// Appends to `journal.jsonl` in a results folder. A record is on disk when `append` returns.
class Journal {
 public:
  enum class Mode : std::uint8_t {
    fresh,   ///< The folder must be new or empty.
    resume,  ///< Continues the folder's journal, or starts one if the folder is new or empty.
    guest,   ///< Adds to a journal whose writer has hung.
  };

  /// Throws InputError.
  Journal(const std::filesystem::path& folder, Mode mode);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// Throws InputError if a journal could not be opened in this mode. It changes nothing.
  static void check(const std::filesystem::path& folder, Mode mode);

  /// These make a whole journal in a new or empty folder, and wait for the disk only once. A copy keeps the
  /// kinds and keys that this release does not know. They throw InputError or RunError.
  static void write(const std::filesystem::path& folder, const Runs& runs);
  static void copy(const std::filesystem::path& folder, const std::vector<Source>& sources);

  /// What was there when it was opened.
  [[nodiscard]] const Runs& earlier() const { return earlier_; }

  /// Throws RunError.
  void append(const Entry& entry) { put(to_line(to_record(entry))); }

 private:
  void load();
  void put(std::string_view lines);

  std::filesystem::path path_;
  int file_ = -1;
  Runs earlier_;
};

}  // namespace fabricprobe
