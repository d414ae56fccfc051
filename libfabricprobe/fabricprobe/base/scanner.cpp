#include "fabricprobe/base/scanner.hpp"

#include <algorithm>
#include <limits>

#include "coll/names.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {

std::string_view Scanner::rest() {
  while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t')) rest_.remove_prefix(1);
  return rest_;
}

bool Scanner::accept(std::string_view literal) {
  const std::size_t space = literal.find(' ');
  const std::string_view first = literal.substr(0, space);
  if (!coll::equal_ignoring_case(rest().substr(0, first.size()), first)) return false;
  Scanner ahead(rest_.substr(first.size()));
  if (space != std::string_view::npos) {
    const bool parted = ahead.rest_.starts_with(' ') || ahead.rest_.starts_with('\t');
    if (!parted || !ahead.accept(literal.substr(space + 1))) return false;
  }
  *this = ahead;
  return true;
}

void Scanner::expect(std::string_view literal) {
  if (!accept(literal)) fail(fmt::format("'{}'", literal));
}

bool Scanner::skip_past(std::string_view literal) {
  for (Scanner ahead = *this; !ahead.done(); ahead.rest_.remove_prefix(1)) {
    if (!ahead.accept(literal)) continue;
    *this = ahead;
    return true;
  }
  return false;
}

std::string_view Scanner::word() {
  return take(std::min(rest().find_first_of(blanks), rest().size()), "");
}

std::string_view Scanner::until(std::string_view end) {
  const auto same = [](char found, char wanted) {
    return found == wanted || (found == '\t' && wanted == ' ');
  };
  const std::string_view text = rest();
  const auto match = std::ranges::search(text, end, same);
  return take(match.empty() ? std::string_view::npos : match.begin() - text.begin(), end);
}

std::string_view Scanner::until_last(std::string_view end) {
  return take(rest().rfind(end), end);
}

std::string_view Scanner::take(std::size_t length, std::string_view end) {
  if (length == std::string_view::npos) fail(fmt::format("a closing {}", end));
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(length + end.size());
  return trim(taken);
}

int Scanner::number(std::string_view what) {
  const auto value = maybe_number();
  if (!value && !done() && is_digit(rest_[0])) {
    throw InputError("{} is more than the limit of {}",
                     excerpt(rest_.substr(0, rest_.find_first_not_of("0123456789"))),
                     std::numeric_limits<int>::max());
  }
  if (!value) fail(what);
  return *value;
}

std::uint64_t Scanner::hex(std::string_view what) {
  accept("0x");
  const auto value = digits<std::uint64_t>(16);
  if (!value) fail(what);
  return *value;
}

void Scanner::fail(std::string_view expected) {
  if (done()) throw InputError("expected {}, but the line ends", expected);
  throw InputError("expected {} at '{}'", expected, excerpt(rest_));
}

}  // namespace fabricprobe
