#include "fabricprobe/results/journal.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "fabricprobe/error.hpp"
#include "fabricprobe/results/point.hpp"
#include "fabricprobe/text/nesting.hpp"
#include "fabricprobe/text/source.hpp"
#include "fabricprobe/text/strings.hpp"
#include "fabricprobe/version.hpp"

namespace fabricprobe {
namespace {

namespace fs = std::filesystem;

constexpr const char* file_name = "journal.jsonl";

std::string last_error() {
  return std::generic_category().message(errno);
}

void check_record(const Record& record, bool first) {
  if (record.is_discarded())
    throw InputError("this is not a record of a fabricprobe journal: the line is not valid JSON{}",
                     first ? ". fabricprobe import reads logs of nccl-tests" : "");
  if (!record.is_object() || !record.value("kind", Record()).is_string())
    throw InputError("this is not a record of a fabricprobe journal");
  if (first && !is_kind(record, "run")) throw InputError("a journal starts with a record of kind \"run\"");
  try {
    if (is_kind(record, "point")) to_point(record);
    check_format(record);
  } catch (const Record::exception& error) {
    throw InputError("the record is damaged: {}", reason_of(error));
  }
}

/// Takes off a last line that a crash or a full disk cut short.
bool drop_torn_line(std::string& text) {
  const std::size_t last = text.rfind('\n') + 1;
  const std::string_view line = std::string_view(text).substr(last);
  const bool torn = line.starts_with('{') && !contains(trim(line), "\r") && !Record::accept(line);
  if (torn) text.resize(last);
  return torn;
}

std::size_t whole_lines_bytes(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::size_t bytes = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) bytes += line.size() + 1;
  return bytes;
}

std::vector<Record> parse(const Source& source) {
  std::vector<Record> records;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    if (line.starts_with('#')) return;
    Record record = parse_record(line);
    check_record(record, records.empty());
    records.push_back(std::move(record));
  });
  return records;
}

}  // namespace

Record parse_record(std::string_view line) {
  // The parser's own callback could count the levels, but takes quadratic time on a long list of objects.
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '{' || c == '[')) check_nesting(++depth);
    if (!quoted && (c == '}' || c == ']')) --depth;
  }
  return Record::parse(line, nullptr, /*allow_exceptions=*/false);
}

std::vector<Record> read_journal(const fs::path& path) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable) && !fs::exists(path / file_name, unreadable) && !unreadable)
    throw InputError("{} has no {}. fabricprobe import reads a folder of logs", path.string(), file_name);
  return parse_journal(read_source(fs::is_directory(path, unreadable) ? path / file_name : path));
}

std::vector<Record> parse_journal(Source source) {
  drop_torn_line(source.text);
  std::vector<Record> records = parse(source);
  if (records.empty()) throw InputError("{} holds no records", source.name);
  return records;
}

std::vector<Record> read_journals(const std::vector<std::string>& paths) {
  std::vector<Record> records;
  for (const std::string& path : paths) std::ranges::move(read_journal(path), std::back_inserter(records));
  return records;
}

void Journal::check(const fs::path& folder, Mode mode) {
  std::error_code error;
  if (!fs::exists(folder, error)) return;
  if (!fs::is_directory(folder, error)) throw InputError("--out {} is a file, not a folder", folder.string());
  const bool has_journal = fs::exists(folder / file_name, error);
  if (fs::is_empty(folder, error) || (has_journal && mode != Mode::fresh)) return;
  throw InputError("{} already exists and is not empty: choose another --out{}", folder.string(),
                   has_journal ? ", or continue an unfinished sweep with --resume" : "");
}

Journal::Journal(const fs::path& folder, Mode mode) : path_(folder / file_name) {
  check(folder, mode);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError("cannot create {}: {}", folder.string(), error.message());
  constexpr mode_t readable_and_writable = 0666;
  file_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_CREAT | (mode == Mode::fresh ? O_EXCL : 0),
               readable_and_writable);
  if (file_ < 0) throw InputError("cannot write {}: {}", path_.string(), last_error());
  try {
    // Some parallel file systems have no locks, which is no reason to refuse.
    if (mode != Mode::guest && flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw InputError("another run is still writing {}", path_.string());
    }
    load();
  } catch (...) {
    close(file_);
    throw;
  }
}

Journal::~Journal() {
  close(file_);
}

void Journal::load() {
  Source source = read_source(path_);
  const bool torn = drop_torn_line(source.text);
  records_ = parse(source);
  if (torn) fs::resize_file(path_, whole_lines_bytes(path_));
  if (!source.text.empty() && !source.text.ends_with('\n') && ::write(file_, "\n", 1) != 1) {
    throw RunError("cannot write {}: {}", path_.string(), last_error());
  }
}

void Journal::put(const Record& record, bool sync) {
  const std::string line = to_line(record);
  std::string_view rest = line;
  for (ssize_t written = 0;
       !rest.empty() && (written = TEMP_FAILURE_RETRY(::write(file_, rest.data(), rest.size()))) > 0;) {
    rest.remove_prefix(written);
  }
  if (!rest.empty() || (sync && fdatasync(file_) != 0)) {
    throw RunError("cannot write {}: {}. What is already there is kept, and --resume continues from it",
                   path_.string(), last_error());
  }
}

void Journal::append(const Record& record) {
  put(record, /*sync=*/true);
  records_.push_back(record);
}

void Journal::write(const fs::path& folder, const std::vector<Record>& records) {
  Journal journal(folder, Mode::fresh);
  for (const Record& record : records) journal.put(record, /*sync=*/&record == &records.back());
}

void check_format(const Record& record) {
  if (!is_kind(record, "run")) return;
  const Record format = record.value("format", Record());
  if (!format.is_number_integer()) throw InputError("the record is damaged: it does not state its format");
  if (format > journal_format) {
    throw InputError(
        "this journal has format {}, and fabricprobe {} reads formats up to {}: use a newer release",
        format.dump(), version, journal_format);
  }
}

Record run_record(const std::string& command, bool measured) {
  return {{"kind", "run"},      {"format", journal_format},
          {"version", version}, {"started", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
          {"command", command}, {"measured", measured}};
}

}  // namespace fabricprobe
