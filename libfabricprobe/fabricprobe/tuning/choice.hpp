#pragma once

#include "coll/collective.hpp"
#include "fabricprobe/tuning/ucc_conf.hpp"
#include "fabricprobe/tuning/values.hpp"

namespace fabricprobe {

/// Those whose algorithms in UCC have counterparts here.
inline constexpr std::array tuned_collectives{coll::Collective::allreduce, coll::Collective::alltoall};

struct UccChoice {
  std::string algorithm;  ///< In UCC's words.
  std::optional<int> radix;
  std::string ours;  ///< What --algo calls its counterpart.
  std::string reason;
};

/// The settings that UCC's TL/UCP would end up with for one job: the environment's, else a matching
/// section's, else those at the top of the file.
class UccTuning {
 public:
  UccTuning(const UccConf& conf, UccJob job);

  /// The headings of the sections that match.
  [[nodiscard]] const std::vector<std::string>& sections() const { return sections_; }

  /// For a whole buffer of `bytes`, with `count` elements.
  [[nodiscard]] UccChoice choose(coll::Collective kind, std::uint64_t bytes, std::size_t count) const;
  /// Every size in bytes at which the choice could change, ascending from 0.
  [[nodiscard]] std::vector<std::uint64_t> boundaries() const;

 private:
  [[nodiscard]] const TuneClause* clause_for(const std::string& collective, std::uint64_t bytes) const;
  [[nodiscard]] std::vector<RadixRule> radix_rules(const char* key) const;
  [[nodiscard]] int automatic_radix() const;
  void choose_radix(UccChoice& choice, std::uint64_t bytes, std::size_t count) const;
  [[nodiscard]] int posts(std::uint64_t bytes) const;

  UccJob job_;
  UccSettings settings_;
  std::vector<TuneClause> clauses_;
  std::vector<std::string> sections_;
};

/// The keys of the file that have no counterpart here, or that are another program's, each once.
std::vector<std::string> unused_settings(const UccConf& conf, const std::string& prefix = UccJob().prefix);

}  // namespace fabricprobe
