#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>

#include "fabricprobe/error.hpp"

namespace fabricprobe {

template <typename T, typename = void>
struct RecordSerializer : nlohmann::adl_serializer<T> {};

/// nlohmann/json would cast a number to any integer type, whether or not it fits.
template <std::integral T>
  requires(sizeof(T) >= sizeof(int))
struct RecordSerializer<T> : nlohmann::adl_serializer<T> {
  template <typename Json>
  static void from_json(const Json& json, T& value) {
    using Limits = std::numeric_limits<T>;
    long double exact = 0;
    nlohmann::from_json(json, exact);
    if (exact < Limits::min() || exact > Limits::max())
      throw InputError("a record is damaged: {} is out of range for its key", json.dump());
    value = static_cast<T>(exact);
  }
};

/// One line of JSON Lines output or of a journal. Each has a "kind".
using Record = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t,
                                    std::uint64_t, double, std::allocator, RecordSerializer>;

/// Bytes that are not UTF-8, as in a switch's description, become U+FFFD.
inline std::string to_line(const Record& record) {
  return record.dump(-1, ' ', /*ensure_ascii=*/false, Record::error_handler_t::replace) + "\n";
}

inline bool is_kind(const Record& record, const char* kind) {
  return record.at("kind") == kind;
}

/// A value as a reader would write it: no quotes, and a list with commas. Empty for null.
std::string plain_text(const Record& value);
/// The same for a key that a record may lack.
std::string text_at(const Record& record, const char* key);
std::optional<double> number_at(const Record& record, const char* key);

/// What the exception says, without its library's label.
std::string reason_of(const Record::exception& error);

/// Calls `read`, and turns what a record of the wrong shape makes it throw into an InputError.
template <typename Read>
auto reading(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const Record::exception& error) {
    throw InputError("a record of {} is damaged: {}", name, reason_of(error));
  } catch (const std::out_of_range&) {
    throw InputError("a record of {} is damaged: it refers to something that is not there", name);
  }
}

}  // namespace fabricprobe

/// An empty optional is null.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  template <typename Json>
  static void to_json(Json& json, const std::optional<T>& value) {
    json = value ? Json(*value) : Json();
  }
  template <typename Json>
  static void from_json(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
  }
};
