#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fabricprobe {

/// Reads a line from left to right. Every call first skips blanks, and words match in any letter case. The
/// calls that must find something throw InputError, which says what was expected and what stood there.
class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  /// What has not been read yet.
  std::string_view rest();
  bool done() { return rest().empty(); }

  bool accept(std::string_view literal);
  void expect(std::string_view literal);
  /// Moves past the next `literal`, or stays put and returns false.
  bool skip_past(std::string_view literal);

  /// Up to the next blank.
  std::string_view word();
  /// Up to the next `end`, which is passed over.
  std::string_view until(std::string_view end);
  /// Up to the last `end` of the line, so that the text may hold `end` too.
  std::string_view until_last(std::string_view end);

  /// A decimal number, whatever zeros it starts with.
  std::optional<int> maybe_number() { return digits<int>(10); }
  int number(std::string_view what);
  /// With or without `0x`.
  std::uint64_t hex(std::string_view what);

  [[noreturn]] void fail(std::string_view expected);

 private:
  template <typename T>
  std::optional<T> digits(int base) {
    T value{};
    const std::string_view text = rest();
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
    if (error != std::errc() || text[0] == '-') return std::nullopt;
    rest_ = {end, text.end()};
    return value;
  }
  std::string_view take(std::size_t length, std::string_view end);

  std::string_view rest_;
};

}  // namespace fabricprobe
