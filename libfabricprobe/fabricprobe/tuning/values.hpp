#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The little languages inside UCC's settings.
namespace fabricprobe {

inline constexpr const char* tune_key = "UCC_TL_UCP_TUNE";
inline constexpr const char* knomial_radix_key = "UCC_TL_UCP_ALLREDUCE_KN_RADIX";
inline constexpr const char* sra_radix_key = "UCC_TL_UCP_ALLREDUCE_SRA_KN_RADIX";
inline constexpr const char* use_sections_key = "UCC_TL_UCP_USE_TUNING";
inline constexpr const char* posts_key = "UCC_TL_UCP_ALLTOALL_PAIRWISE_NUM_POSTS";

inline constexpr std::size_t longest_ucc_line = 499;
inline constexpr const char* long_ucc_line =
    "UCC 1.8 and earlier break a line after 499 characters at most, and then refuse or misread the file";

/// The names that UCC tries for one of those keys in a file, in its order: `UCC_TL_UCP_TUNE`, then with the
/// program's prefix `OMPI_UCC_TL_UCP_TUNE`, then `UCC_TUNE` and `OMPI_UCC_TUNE`, which all transports share.
std::vector<std::string> spellings_of(std::string_view key, const std::string& prefix);
/// `OMPI` for `OMPI_UCC_TLS`.
std::string prefix_of(std::string_view spelt);

/// Both ends are inside.
struct UccRange {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;

  [[nodiscard]] bool holds(std::uint64_t value) const { return first <= value && value <= last; }
};

/// UCC's algorithms for a collective, in the order of their numbers. Empty for other collectives than ours.
std::vector<std::string> ucc_algorithms(std::string_view collective);

/// One clause of a TUNE. An empty set stands for all.
struct TuneClause {
  std::string text;
  std::set<std::string> collectives;
  std::set<std::string> memories;
  std::vector<UccRange> sizes;
  std::vector<UccRange> team_sizes;
  std::optional<std::uint64_t> score;
  std::string algorithm;  ///< A name or a number, without the @.
};

/// Throws InputError if a clause is malformed, or if two overlap.
std::vector<TuneClause> parse_tune(std::string_view text);

struct RadixRule {
  std::optional<UccRange> sizes;   ///< Empty for the default.
  std::set<std::string> memories;  ///< Empty for all.
  std::optional<int> radix;        ///< Empty for "auto".
};

/// `0-8k:host:8,8k-inf:host:2,4`. Throws InputError.
std::vector<RadixRule> parse_radix_list(std::string_view text);

/// Zero for no limit, and empty for "auto". Throws InputError.
std::optional<int> parse_posts(std::string_view text);

/// The usual spelling of one of UCC's memory types, if it is one.
std::optional<std::string> ucc_memory_type(std::string_view text);

}  // namespace fabricprobe
