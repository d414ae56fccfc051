#pragma once

#include <cstddef>
#include <functional>
#include <istream>
#include <memory>
#include <string>
#include <string_view>

#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

/// Input text, and what to call it in messages.
struct Source {
  std::string name;
  std::string text;
};

/// Twice what a dump of the forwarding tables of a 10,000-host fabric takes.
inline constexpr std::size_t max_source_bytes = std::size_t{2} << 30U;

/// A file, a pipe, or for "-" standard input.
struct Input {
  /// Throws InputError.
  explicit Input(const std::string& path);

  /// The next few bytes, which stay unread.
  [[nodiscard]] std::string peek() const;

  std::string name;
  std::size_t bytes = 0;  ///< Zero unless it is a regular file.
  std::unique_ptr<std::istream> stream;
};

/// Throws InputError.
Source read_source(const Input& input);
inline Source read_source(const std::string& path) {
  return read_source(Input(path));
}

/// Drops a terminal's colour codes, and turns a web page's no-break spaces into spaces.
void undo_pasting(std::string& text);

/// Replaces a file. Throws RunError.
void write_file(const std::string& path, std::string_view text);

/// Likewise, in one step: whoever reads the file meanwhile gets all of the old text or all of the new.
void replace_file(const std::string& path, std::string_view text);

/// Calls `visit` with each line, trimmed, and its number. Blank lines and pasted shell prompts are left out.
/// An InputError from `visit` gains the file's name and the line's number.
void for_each_line(const Source& source, const std::function<void(std::string_view line, int number)>& visit);

/// Of JSON, YAML and hwloc's XML, whose libraries take stack for each level.
inline constexpr int max_nesting = 64;

inline void check_nesting(int depth) {
  if (depth > max_nesting) throw InputError("it is nested deeper than the limit of {} levels", max_nesting);
}

}  // namespace fabricprobe
