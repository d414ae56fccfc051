#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace fabricprobe {

/// Markup. Text gets into it only through `html`, which escapes it, so no name in a journal can become a tag.
struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
  [[nodiscard]] bool empty() const { return markup.empty(); }
};

/// Fit for an element's content and for a quoted attribute.
std::string escape_html(std::string_view text);

template <typename T>
auto embedded(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return std::string_view(value.markup);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return escape_html(value);
  }
}

/// Fills a pattern of markup with numbers, text and other markup.
template <typename... Args>
Html html(fmt::format_string<decltype(embedded(std::declval<Args>()))...> pattern, const Args&... args) {
  return {fmt::format(pattern, embedded(args)...)};
}

/// Nothing if the body is empty.
Html section(std::string_view title, const Html& body);
/// Closed until the reader opens it.
Html folded(std::string_view title, const Html& body);

/// A table of text, of which each row may have a class of the style sheet.
class HtmlTable {
 public:
  /// A title that starts with `>` is that of a column of figures.
  explicit HtmlTable(std::vector<std::string> titles) : titles_(std::move(titles)) {}

  void add(const std::vector<std::string>& cells, std::string_view style = "");
  /// Columns with nothing in them are left out, and so is a table with no rows.
  [[nodiscard]] Html finish() const;

 private:
  std::vector<std::string> titles_;
  std::vector<std::pair<std::vector<std::string>, std::string>> rows_;
};

/// At most that many characters, with an ellipsis in the middle, since names tend to differ at their ends.
std::string shortened(std::string_view text, std::size_t most);

}  // namespace fabricprobe
