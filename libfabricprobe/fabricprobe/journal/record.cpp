#include "fabricprobe/journal/record.hpp"

#include <algorithm>

#include "fabricprobe/journal/json.hpp"

namespace fabricprobe {

Value Value::spelt(std::string json) {
  Value value;
  value.json_ = std::move(json);
  return value;
}

std::string Value::text() const {
  const Json value = Json::parse(json_);
  if (value.is_string()) return value;
  if (!value.is_array()) return value.is_null() ? "" : json_;
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(spelt(dump(item)).text());
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string Value::quote(std::string_view text) {
  return dump(std::string(text));
}

std::string Value::number(double value) {
  return dump(value);
}

std::string Value::enclose(char open, std::string items, char close) {
  if (!items.empty()) items.pop_back();
  return open + items + close;
}

void Record::set(std::string_view key, Value value) {
  const auto found = std::ranges::find(fields_, key, &Field::key);
  (found == fields_.end() ? fields_.emplace_back(Field{std::string(key)}) : *found).value = std::move(value);
}

void Record::update(const Record& more) {
  for (const auto& [key, value] : more.fields_) set(key, value);
}

std::string Record::json() const {
  std::string text;
  for (const auto& [key, value] : fields_)
    text += (text.empty() ? "" : ",") + Value(key).json() + ":" + value.json();
  return "{" + text + "}";
}

}  // namespace fabricprobe
