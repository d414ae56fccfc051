#include "fabricprobe/results/record.hpp"

#include <fmt/ranges.h>

#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {

std::string plain_text(const Record& value) {
  if (value.is_string()) return value;
  if (value.is_null()) return "";
  if (!value.is_array()) return std::string(trim(to_line(value)));
  std::vector<std::string> items;
  for (const Record& item : value) items.push_back(plain_text(item));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string text_at(const Record& record, const char* key) {
  return record.contains(key) ? plain_text(record.at(key)) : "";
}

std::optional<double> number_at(const Record& record, const char* key) {
  return record.contains(key) ? record.at(key).get<std::optional<double>>() : std::nullopt;
}

std::string reason_of(const Record::exception& error) {
  constexpr std::size_t longest = 200;
  const std::string_view text = error.what();
  return std::string(trim(text.substr(text.find(']') + 1, longest)));
}

}  // namespace fabricprobe
