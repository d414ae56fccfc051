#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "coll/error.hpp"

namespace coll {

/// An enumeration gets its spellings by declaring, beside it, `names_of(Enum)`: an array of the
/// enumerators' names in order.
template <typename Enum>
concept Named = requires(Enum value) { names_of(value); };

template <Named Enum>
constexpr std::string_view name(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
std::vector<Enum> all_values() {
  std::vector<Enum> values(names_of(Enum{}).size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// The enumerator spelt `text`, in any letter case and with any hyphens or underscores. Throws
/// InvalidArgument with the choices.
template <Named Enum>
Enum parse(std::string_view text) {
  const auto letters = [](std::string word) {
    std::erase_if(word, [](char c) { return c == '-' || c == '_'; });
    return word;
  };
  for (const Enum value : all_values<Enum>()) {
    if (equal_ignoring_case(letters(std::string(name(value))), letters(std::string(text)))) return value;
  }
  const auto choices = names_of(Enum{});
  throw InvalidArgument(fmt::format("'{}' is not one of {}", text, fmt::join(choices, ", ")));
}

}  // namespace coll
