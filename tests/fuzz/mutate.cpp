// Changing bytes mostly makes a line unreadable. These changes keep it readable, and so reach the code behind
// the parser.
#include <fmt/ranges.h>

#include <array>
#include <random>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

#include "support/json.hpp"

namespace {

using Random = std::minstd_rand;

constexpr std::array numbers{
    "0",          "1",          "2",           "3",      "-1",    "255", "65536",
    "2147483647", "4294967296", "-2147483648", "1e-320", "1e308", "0.5", "18446744073709551615"};
constexpr std::array values{"null", "true", "\"\"", "\"n1\"", "[]", "[0]", "[\"n1\"]", "[[]]", "{}"};

template <typename Items>
auto& pick(Items& items, Random& random) {
  return *std::next(items.begin(), random() % items.size());
}

void change_number(std::string& line, Random& random) {
  const std::size_t digit = line.find_first_of("0123456789", random() % line.size());
  if (digit == std::string::npos) return;
  const std::size_t first = line.find_last_not_of("0123456789.", digit) + 1;
  line.replace(first, line.find_first_not_of("0123456789.", digit) - first,
               random() % 16 == 0 ? "nan" : pick(numbers, random));
}

void change_member(Json& parent, Random& random) {
  const auto member = std::next(parent.begin(), random() % parent.size());
  if (member->is_structured() && !member->empty() && random() % 4 != 0) return change_member(*member, random);
  if (random() % 4 == 0) {
    parent.erase(member);
  } else {
    *member = Json::parse(member->is_number() ? pick(numbers, random) : pick(values, random));
  }
}

std::string change_line(std::string_view text, Random& random) {
  std::vector<std::string> lines;
  for (std::size_t at = 0; at < text.size(); at += lines.back().size())
    lines.emplace_back(text.substr(at, std::min(text.find('\n', at), text.size()) - at + 1));
  std::string& line = pick(lines, random);
  Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (const auto choice = random() % 8; choice == 0) {
    line.clear();
  } else if (choice == 1) {
    line += pick(lines, random);
  } else if (record.is_object() && !record.empty()) {
    change_member(record, random);
    line = fabricprobe::dump(record) + "\n";
  } else {
    change_number(line, random);
  }
  return fmt::format("{}", fmt::join(lines, ""));
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  Random random(seed);
  if (size == 0 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string text = change_line(std::string(data, data + size), random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
