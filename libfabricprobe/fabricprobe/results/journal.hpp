#pragma once

#include <filesystem>
#include <vector>

#include "fabricprobe/results/record.hpp"
#include "fabricprobe/text/source.hpp"

namespace fabricprobe {

/// The version of the journal's schema, which the first record states.
inline constexpr int journal_format = 1;

/// One line of JSON, which is `is_discarded()` if it is none. Throws InputError if it is nested too deeply.
Record parse_record(std::string_view line);

/// The records of a results folder or of a journal file. A last line that was cut off is left out. Throws
/// InputError, also for a newer format.
std::vector<Record> read_journal(const std::filesystem::path& path);
std::vector<Record> parse_journal(Source source);

/// Those of several, one after another.
std::vector<Record> read_journals(const std::vector<std::string>& paths);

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

  /// Makes a whole journal in a new or empty folder, and waits for the disk only once. Throws InputError or
  /// RunError.
  static void write(const std::filesystem::path& folder, const std::vector<Record>& records);

  /// Those that were there, and those appended.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

  /// Throws RunError.
  void append(const Record& record);

 private:
  void load();
  void put(const Record& record, bool sync);

  std::filesystem::path path_;
  int file_ = -1;
  std::vector<Record> records_;
};

/// Throws InputError if `record` opens a journal of a newer format.
void check_format(const Record& record);

/// The record that opens a journal.
Record run_record(const std::string& command, bool measured);

}  // namespace fabricprobe
