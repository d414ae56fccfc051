#include "fabricprobe/base/hostlist.hpp"

#include <algorithm>
#include <cstdint>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::size_t max_digits = 18;
constexpr std::size_t max_name_length = 255;

struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;  ///< Slurm pads to the digits of the lower bound.

  [[nodiscard]] std::string spell(std::uint64_t number) const { return fmt::format("{:0{}}", number, width); }
};

/// A name with holes: `texts[0] [brackets[0]] texts[1] ...`.
struct NamePattern {
  std::vector<std::string_view> texts;
  std::vector<std::vector<Range>> brackets;
  double names = 1;
};

Range parse_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  const std::string_view low = trim(text.substr(0, dash));
  const std::string_view high = dash == npos ? low : trim(text.substr(dash + 1));
  const auto first = to_number<std::uint64_t>(low);
  const auto last = to_number<std::uint64_t>(high);
  if (!first || !last || std::max(low.size(), high.size()) > max_digits) {
    throw InputError("'{}' in brackets is not a number or a range of up to {} digits", excerpt(text),
                     max_digits);
  }
  if (*last < *first) throw InputError("the range {} runs backwards", text);
  return {*first, *last, low.size()};
}

/// Takes one pattern off the front of `rest`.
NamePattern take_pattern(std::string_view& rest) {
  const std::string_view whole = rest;
  NamePattern pattern;
  for (std::size_t length = 0;;) {
    pattern.texts.push_back(rest.substr(0, rest.find_first_of("[], \t\r\n")));
    rest.remove_prefix(pattern.texts.back().size());
    length += pattern.texts.back().size();
    if (length > max_name_length) {
      throw InputError("'{}' is too long for a host name: the limit is {} characters", excerpt(whole),
                       max_name_length);
    }
    if (!rest.starts_with('[') && !rest.starts_with(']')) return pattern;

    const std::size_t close = rest.find(']');
    if (close == 0 || close == npos) throw InputError("the brackets of '{}' do not pair up", excerpt(whole));
    double numbers = 0;
    std::size_t widest = 0;
    auto& ranges = pattern.brackets.emplace_back();
    for (const std::string_view piece : split(rest.substr(1, close - 1), ",")) {
      const Range& range = ranges.emplace_back(parse_range(piece));
      numbers += static_cast<double>(range.last - range.first + 1);
      widest = std::max(widest, range.spell(range.last).size());
    }
    length += widest;
    if (ranges.empty()) throw InputError("'{}' has empty brackets", excerpt(whole));
    pattern.names *= numbers;
    rest.remove_prefix(close + 1);
  }
}

std::vector<std::string> expand(const NamePattern& pattern) {
  std::vector<std::vector<std::string>> choices;
  for (const auto& ranges : pattern.brackets) {
    auto& numbers = choices.emplace_back();
    for (const Range& range : ranges) {
      for (std::uint64_t n = range.first; n <= range.last; ++n) numbers.push_back(range.spell(n));
    }
  }
  // Slurm's order: the last bracket varies fastest, then the first, the second and so on.
  const std::size_t holes = choices.size();
  std::vector<std::string> names(static_cast<std::size_t>(pattern.names));
  std::vector<std::size_t> picks(holes);
  for (std::string& name : names) {
    for (std::size_t i = 0; i < holes; ++i) name.append(pattern.texts[i]).append(choices[i][picks[i]]);
    name += pattern.texts.back();
    for (std::size_t turn = 0; turn < holes; ++turn) {
      const std::size_t hole = (turn + holes - 1) % holes;
      picks[hole] = (picks[hole] + 1) % choices[hole].size();
      if (picks[hole] != 0) break;
    }
  }
  return names;
}

/// Consecutive names that share a prefix. Only trailing numbers fold, which every Slurm release can read.
struct NumberRange {
  std::string_view prefix;
  std::vector<Range> ranges;

  [[nodiscard]] std::string spell() const {
    std::vector<std::string> pieces;
    pieces.reserve(ranges.size());
    for (const Range& r : ranges) {
      pieces.push_back(r.first == r.last ? r.spell(r.first) : r.spell(r.first) + "-" + r.spell(r.last));
    }
    const bool bare = ranges.empty() || (ranges.size() == 1 && ranges[0].first == ranges[0].last);
    return fmt::format(fmt::runtime(bare ? "{}{}" : "{}[{}]"), prefix, fmt::join(pieces, ","));
  }
};

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view hostlist) {
  std::vector<NamePattern> patterns;
  double total = 0;
  for (std::string_view rest = hostlist;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(", \t\r\n"), rest.size()));
    if (rest.empty()) break;
    total += patterns.emplace_back(take_pattern(rest)).names;
    if (total > max_hosts) {
      throw InputError("'{}' expands to more than the limit of {} names", excerpt(hostlist), max_hosts);
    }
  }
  std::vector<std::string> names;
  for (const NamePattern& pattern : patterns) std::ranges::move(expand(pattern), std::back_inserter(names));
  return names;
}

std::string fold_hostlist(const std::vector<std::string>& names) {
  std::vector<NumberRange> runs;
  for (const std::string_view name : names) {
    const std::string_view digits = name.substr(name.find_last_not_of("0123456789") + 1);
    const std::string_view prefix = name.substr(0, name.size() - digits.size());
    const auto number = to_number<std::uint64_t>(digits);
    if (!number || digits.size() > max_digits) {
      runs.push_back({.prefix = name});
      continue;
    }
    if (runs.empty() || runs.back().ranges.empty() || runs.back().prefix != prefix)
      runs.push_back({.prefix = prefix});
    std::vector<Range>& ranges = runs.back().ranges;
    if (!ranges.empty() && ranges.back().spell(ranges.back().last + 1) == digits) {
      ++ranges.back().last;
    } else {
      ranges.push_back({*number, *number, digits.size()});
    }
  }
  std::string hostlist;
  for (const NumberRange& run : runs) hostlist += (hostlist.empty() ? "" : ",") + run.spell();
  return hostlist;
}

std::string host_key(std::string_view name) {
  const bool address = name.find_first_not_of("0123456789.") == npos;
  return lower_case(address ? name : name.substr(0, name.find('.')));
}

std::string brief_hostlist(std::vector<std::string> hosts) {
  constexpr std::size_t longest = 80;
  std::ranges::sort(hosts, natural_less);
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  const std::string folded = fold_hostlist(hosts);
  return folded.size() <= longest ? folded : listed(hosts, 4);
}

}  // namespace fabricprobe
