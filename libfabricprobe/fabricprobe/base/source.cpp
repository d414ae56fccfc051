#include "fabricprobe/base/source.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/base/task.hpp"

namespace fabricprobe {
namespace {

/// `$ ibnetdiscover`, `bash-5.2# ls`, `root@head:~# cat hosts`, `[me@head ~]$`, or the fence of a ticket's
/// code.
bool is_prompt(std::string_view line) {
  constexpr std::size_t longest_user = 40;
  const std::string_view start = line.substr(0, longest_user);
  const std::string_view word = start.substr(0, std::min(start.find(' '), start.find('\t')));
  if (word.starts_with("```") || (word.starts_with("bash-") && word.ends_with('#'))) return true;
  if (word.ends_with('$') && word.find_first_of("=\"'") == std::string_view::npos) return true;
  const std::size_t at = start.find('@');
  if (at == std::string_view::npos || start.substr(0, at).find_first_of("#=\"'") != std::string_view::npos)
    return false;
  const std::size_t sign = line.find_first_of("$#%", at);
  if (sign == std::string_view::npos || line[sign - 1] == ' ') return false;
  return line[sign - 1] == ']' || contains(line.substr(at, sign - at), ":");
}

}  // namespace

void undo_pasting(std::string& text) {
  constexpr std::string_view escape = "\x1B[";
  constexpr std::string_view no_break_space = "\xC2\xA0";
  if (!contains(text, escape) && !contains(text, no_break_space)) return;
  std::string plain;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with(escape)) {
      rest.remove_prefix(std::min(rest.find_first_not_of("0123456789;?", escape.size()), rest.size() - 1));
    } else if (rest.starts_with(no_break_space)) {
      rest.remove_prefix(1);
      plain += ' ';
    } else {
      plain += rest[0];
    }
  }
  text = std::move(plain);
}

Input::Input(const std::string& path) : name(path == "-" ? "standard input" : path) {
  if (path == "-") {
    // /dev/stdin cannot be opened if it is a socket or another user's pipe. This gives std::cin a buffer.
    std::ios::sync_with_stdio(false);
    stream = std::make_unique<std::istream>(std::cin.rdbuf());
    return;
  }
  std::error_code streamed;
  if (const std::size_t size = std::filesystem::file_size(path, streamed); !streamed) bytes = size;
  stream = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*stream) throw InputError("cannot read {}: {}", name, std::generic_category().message(errno));
}

std::string Input::peek() const {
  std::string start(32, ' ');
  start.resize(stream->peek() == EOF ? 0 : stream->readsome(start.data(), std::ssize(start)));
  for (std::size_t i = 0; i < start.size(); ++i) stream->unget();
  return start;
}

Source read_source(const Input& input) {
  Source source{.name = input.name};
  const auto check_size = [&](std::size_t bytes) {
    if (bytes > max_source_bytes)
      throw InputError("{} is larger than the limit of {} GiB", source.name, max_source_bytes >> 30U);
  };
  check_size(input.bytes);
  source.text.reserve(input.bytes);
  std::istream& file = *input.stream;
  std::array<char, 1U << 16U> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) {
    const std::string_view piece(block.data(), file.gcount());
    if (piece.find('\0') != std::string_view::npos) {
      throw InputError("{} is not plain text: it may be compressed, or saved as UTF-16 instead of UTF-8",
                       source.name);
    }
    check_size(source.text.size() + piece.size());
    source.text += piece;
  }
  if (!file.eof())
    throw InputError("cannot read {}: {}", source.name, std::generic_category().message(errno));

  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (source.text.starts_with(byte_order_mark)) source.text.erase(0, byte_order_mark.size());
  undo_pasting(source.text);
  return source;
}

void write_file(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw RunError("cannot write {}: {}", path, std::generic_category().message(errno));
}

void replace_file(const std::string& path, std::string_view text) {
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  std::error_code error;
  try {
    write_file(draft, text);
    std::filesystem::rename(draft, path, error);
    if (error) throw RunError("cannot write {}: {}", path, error.message());
  } catch (const RunError&) {
    std::filesystem::remove(draft, error);
    throw;
  }
}

void for_each_line(const Source& source, const std::function<void(std::string_view, int)>& visit) {
  const std::string_view text = source.text;
  const char newline = contains(text, "\n") ? '\n' : '\r';
  constexpr int lines_per_step = 4096;
  Task task("reading " + printable(source.name), static_cast<double>(text.size()));
  std::size_t reported = 0;
  int number = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(newline, begin), text.size());
    const std::string_view line = trim(text.substr(begin, end - begin));
    begin = end + 1;
    if (++number % lines_per_step == 0)
      task.advance(static_cast<double>(begin - std::exchange(reported, begin)));
    if (line.empty() || is_prompt(line)) continue;
    try {
      visit(line, number);
    } catch (const InputError& error) {
      const bool cut = end == text.size() && number > 1;
      throw InputError("{}:{}: {}{}", source.name, number, error.what(),
                       cut ? " (the file ends in this line, so it may be truncated)" : "");
    }
  }
}

}  // namespace fabricprobe
