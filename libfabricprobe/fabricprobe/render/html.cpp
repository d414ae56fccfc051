#include "fabricprobe/render/html.hpp"

#include <algorithm>

#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text, /*keep=*/"\n")) {
    switch (c) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      case '\'':
        escaped += "&#39;";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

Html section(std::string_view title, const Html& body) {
  return body.empty() ? Html{} : html("<section>\n<h2>{}</h2>\n{}</section>\n", title, body);
}

Html folded(std::string_view title, const Html& body) {
  return body.empty() ? Html{} : html("<details><summary>{}</summary>\n{}</details>\n", title, body);
}

void HtmlTable::add(const std::vector<std::string>& cells, std::string_view style) {
  rows_.emplace_back(cells, style);
}

Html HtmlTable::finish() const {
  constexpr std::size_t longest_unbroken = 48;
  if (rows_.empty()) return {};
  Html head;
  std::vector<Html> lines(rows_.size());
  for (std::size_t column = 0; column < titles_.size(); ++column) {
    if (std::ranges::all_of(rows_, [&](const auto& row) { return row.first.at(column).empty(); })) continue;
    const bool figures = titles_[column].starts_with('>');
    const bool prose = std::ranges::any_of(
        rows_, [&](const auto& row) { return row.first[column].size() > longest_unbroken; });
    const Html style{figures ? " class=n" : prose ? " class=prose" : ""};
    head += html("<th{}>{}</th>", style, titles_[column].substr(figures ? 1 : 0));
    for (std::size_t row = 0; row < rows_.size(); ++row)
      lines[row] += html("<td{}>{}</td>", style, rows_[row].first[column]);
  }
  Html body;
  for (std::size_t row = 0; row < rows_.size(); ++row)
    body += html("<tr class='{}'>{}</tr>\n", rows_[row].second, lines[row]);
  return html("<div class=wide><table>\n<tr>{}</tr>\n{}</table></div>\n", head, body);
}

std::string shortened(std::string_view text, std::size_t most) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool continues_character = (static_cast<unsigned char>(text[i]) & 0xC0U) == 0x80U;
    if (!continues_character) starts.push_back(i);
  }
  if (starts.size() <= most) return std::string(text);
  return fmt::format("{}…{}", text.substr(0, starts[(most - 1) / 2]),
                     text.substr(starts[starts.size() - (most / 2)]));
}

}  // namespace fabricprobe
