#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "fabricprobe/judge/blame.hpp"
#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe::explain {
namespace {

constexpr double slow_share = 0.8;
/// Smaller sizes measure latency, which the switches between two sound hosts can double.
constexpr std::size_t least_bandwidth_size = 16U << 10U;
constexpr double slow_latency = 3;
constexpr std::size_t most_retests = 8;

/// All runs on the same two hosts. One slow or failed run makes it bad.
struct TestedPair {
  const Run* run = nullptr;  ///< The worst.
  std::optional<double>
      share;  ///< Of the usual rate. Zero if it failed, and empty if nothing compares with it.
  std::string outcome;

  [[nodiscard]] bool bad() const { return share && *share < slow_share; }
};
using TestedPairs = std::map<NamePair, TestedPair>;

/// The mean of the three largest sizes, since a bad link often shows only under sustained load.
double sustained_busbw(const Curve& series) {
  const std::size_t count = std::min<std::size_t>(3, series.samples.size());
  double sum = 0;
  for (std::size_t i = 1; i <= count; ++i) sum += series.samples[series.samples.size() - i].busbw;
  return sum / static_cast<double>(count);
}

/// By the test and its largest size: each run's rate.
using PairRates = std::map<std::pair<SeriesKey, std::size_t>, std::vector<std::pair<double, const Run*>>>;

void note_pair(TestedPairs& pairs, const Run& run, std::optional<double> share, const std::string& outcome) {
  TestedPair& pair = pairs[std::minmax(run.opening.hosts[0], run.opening.hosts[1])];
  if (!pair.share || (share && share < pair.share)) pair = {&run, share, outcome};
}

/// OSU's tests print no plan and no footer, so a run that stopped shows only beside those that went further.
void note_short_runs(PairRates& tests, TestedPairs& pairs) {
  for (auto& [test, rates] : tests) {
    const auto further = std::find_if(
        tests.upper_bound(test), tests.end(), [&, &key = test.first, &own = rates](const auto& other) {
          return other.first.first == key && other.second.size() > 2 * own.size();
        });
    if (further == tests.end() || rates.empty() || rates[0].second->config().library != "osu") continue;
    for (const auto& [busbw, run] : std::exchange(rates, {}))
      note_pair(pairs, *run, 0,
                fmt::format("ends at {}, where most reach {}", format_size(test.second),
                            format_size(further->first.second)));
  }
}

void note_shares(PairRates::mapped_type& rates, bool latency, TestedPairs& pairs) {
  // Near the top, because most pairs are slow when one bad host is tested against all the others.
  std::ranges::sort(rates, std::greater());
  // Noise does not make one pair half as fast again as the rest, so then it is the only good one.
  const double near_top = rates[rates.size() / 10].first;
  const double usual = rates[0].first > 1.5 * near_top ? rates[0].first : near_top;
  const double allowance = latency ? slow_share * slow_latency : 1;
  for (const auto& [busbw, run] : rates) {
    note_pair(pairs, *run,
              usual > 0 && rates.size() > 1 ? std::optional(allowance * busbw / usual) : std::nullopt,
              latency && busbw > 0
                  ? fmt::format("takes {:.1f} times as long as good pairs", usual / busbw)
                  : fmt::format("gives {} GB/s against {}", format_figure(busbw), format_figure(usual)));
  }
}

TestedPairs judge_pairs(const Runs& runs) {
  TestedPairs pairs;
  // Only runs of the same test compare.
  PairRates tests;
  for (const Run& run : runs) {
    if (run.opening.hosts.size() != 2) continue;
    if (stopped(run) || run.found("wrong-data")) {
      note_pair(pairs, run, 0, run.found("wrong-data") ? "computed wrong values" : "did not finish");
    } else if (const std::vector<Curve> curves = curves_of(run); !curves.empty()) {
      tests[{curves[0], curves[0].samples.back().bytes}].emplace_back(sustained_busbw(curves[0]), &run);
    }
  }
  note_short_runs(tests, pairs);
  for (auto& [test, rates] : tests) {
    if (!rates.empty()) note_shares(rates, test.second < least_bandwidth_size, pairs);
  }
  // Where rates are compared, a pair whose own compares with no other clears nobody.
  if (std::ranges::any_of(pairs, [](const auto& entry) { return entry.second.share > 0; }))
    std::erase_if(pairs, [](const auto& entry) { return !entry.second.share; });
  return pairs;
}

/// Words what `blame` makes of the pairs.
class PairReport {
 public:
  explicit PairReport(const TestedPairs& pairs) : pairs_(&pairs) {
    for (const auto& [hosts, pair] : pairs) {
      paths_.push_back({{hosts.first, hosts.second}, pair.bad()});
      if (pair.bad()) unexplained_.insert(hosts);
      for (const std::string& host : paths_.back().parts)
        ++(pair.bad() ? counts_[host].bad : counts_[host].good);
    }
    for (const auto& [host, count] : counts_) {
      if (count.good > 0) sound_.insert(host);
    }
    for (const Culprit& culprit : culprits_ = blame(paths_)) {
      for (const std::string& host : culprit.parts) sound_.erase(host);
    }
  }

  void add_to(Findings& found, const Network* network) {
    const std::size_t bad = unexplained_.size();
    found.push_back(summary());
    if (network != nullptr && bad > 2 && bad < pairs_->size() && only_between_leaves(network->fabric())) {
      return found.push_back(
          {.cause = "slow-fabric",
           .evidence = fmt::format("All {} between leaves are bad, and every pair within a leaf is good.",
                                   counted(bad, "pair")),
           .inferred = "No host is at fault: it is the uplinks, the spines or the routes. If the pairs ran "
                       "at once, they may have collided.",
           .advice = "Run one such pair alone, and fabricprobe audit on the topology."});
    }
    for (const Culprit& culprit : culprits_) {
      if (culprit.proven) found.push_back(accuse(culprit));
    }
    for (const auto& [a, b] : unexplained_ | std::views::take(most_retests)) found.push_back(retest(a, b));
    if (unexplained_.size() > most_retests) {
      found.back().evidence +=
          fmt::format(" {} more are unexplained.", counted(unexplained_.size() - most_retests, "bad pair"));
      found.back().advice += " For so many, fabric-isolate is quicker.";
    }
  }

 private:
  struct Counts {
    std::size_t good = 0;
    std::size_t bad = 0;
  };

  [[nodiscard]] bool only_between_leaves(const Fabric& fabric) const {
    return std::ranges::all_of(paths_, [&](const PathOutcome& path) {
      const std::vector<HostId> ends = fabric.resolve(path.parts);
      const auto leaf = [&](HostId host) { return fabric[fabric[host].endpoints.front()].leaf; };
      return path.bad == (leaf(ends[0]) != leaf(ends[1]));
    });
  }

  [[nodiscard]] Finding summary() const {
    const std::size_t bad = unexplained_.size();
    return {.cause = "pairs",
            .evidence = fmt::format("Of {} among {}, {} failed or fell far short of the good ones.",
                                    counted(pairs_->size(), "pair"), counted(counts_.size(), "host"),
                                    bad == 0 ? "none" : std::to_string(bad)),
            .inferred = bad == 0 ? "No host stands out. A fault that all share would not show here."
                                 : "A host that does well with others is taken to be sound.",
            .advice = bad == 0 ? "Check the rate of one pair against the line rate."
                               : "Follow up each fault below.",
            .details = {{"pairs", pairs_->size()}, {"bad_pairs", bad}}};
  }

  Finding accuse(const Culprit& culprit) {
    const std::string& host = culprit.parts[0];
    std::vector<std::string> outcomes;
    std::size_t sound = 0;
    bool only_failures = true;
    for (const std::size_t path : culprit.bad_paths) {
      const NamePair hosts{paths_[path].parts[0], paths_[path].parts[1]};
      const std::string& other = hosts.first == host ? hosts.second : hosts.first;
      outcomes.push_back(fmt::format("with {} it {}", other, pairs_->at(hosts).outcome));
      sound += sound_.count(other);
      only_failures &= pairs_->at(hosts).share == 0 && !pairs_->at(hosts).run->found("wrong-data");
      unexplained_.erase(hosts);
    }
    const auto [good, bad] = counts_[host];
    return {
        .cause = "slow-host",
        .hosts = {host},
        .evidence = fmt::format("{} is in {} bad pairs and {}: {}. Of those partners, {} well with others.",
                                host, bad, good == 0 ? "no good one" : counted(good, "good one"),
                                listed(outcomes, 3), counted(sound, "does", "do")),
        .inferred = only_failures
                        ? fmt::format("Tests fail wherever {} takes part. Its devices or software may be the "
                                      "cause as well as its network.",
                                      host)
                        : fmt::format("{} is at fault: its adapter, cable, PCIe link or settings.", host),
        .advice = only_failures
                      ? "Read the errors of those runs, and run the test on that host alone."
                      : "Drain it. Run fabricprobe host on it, and fabricprobe audit for its cable.",
        .details = {{"bad_pairs", bad}}};
  }

  [[nodiscard]] Finding retest(std::string a, std::string b) const {
    const TestedPair& pair = pairs_->at({a, b});
    if (sound_.contains(a)) std::swap(a, b);
    Finding made{.cause = "inconclusive",
                 .hosts = {a, b},
                 .evidence = fmt::format("{} with {} {} ({}).", a, b, pair.outcome, pair.run->name())};
    std::string partner = b;
    if (sound_.contains(a)) {
      made.evidence += " Both do well with others.";
      made.inferred = "Neither host is at fault: it is the path between them, or a passing disturbance.";
      made.advice = "Repeat the pair. If it is bad again, fabricprobe route names the links between the two.";
    } else {
      const bool one = sound_.contains(b);
      if (one) made.hosts = {a};
      made.evidence += one ? fmt::format(" {} does well with others.", b) : " Neither is in a good pair.";
      made.inferred = one ? fmt::format("{} is the suspect, but it may be the path between the two.", a)
                          : "Either host may be at fault, or the path between them.";
      const auto fresh = std::ranges::find_if(sound_, [&](const std::string& other) {
        return !pairs_->contains(std::minmax(std::as_const(a), other));
      });
      partner = fresh == sound_.end() ? "" : *fresh;
      made.advice =
          fmt::format("Test {} with {}. If that is bad too, {} is at fault; if not, {}.", a,
                      partner.empty() ? "a host that is known to be sound" : partner + ", which is sound", a,
                      one ? "it is the path" : "do the same for " + b);
    }
    if (partner.empty()) return made;
    made.details = {{"retest", NamePair(a, partner)}};
    const std::vector<Curve> curves = curves_of(*pair.run);
    const std::size_t largest = curves.empty() ? 1U << 30U : curves[0].samples.back().bytes;
    made.command =
        rerun(*pair.run, size_options(std::max<std::size_t>(1, largest / 4), largest), "", {a, partner});
    return made;
  }

  const TestedPairs* pairs_;
  std::vector<PathOutcome> paths_;
  std::vector<Culprit> culprits_;
  std::map<std::string, Counts> counts_;
  std::set<std::string> sound_;
  std::set<NamePair> unexplained_;  ///< Bad pairs.
};

}  // namespace

void explain_pairs(const Runs& runs, const Network* network, Findings& found) {
  const TestedPairs pairs = judge_pairs(runs);
  const bool comparable =
      std::ranges::any_of(pairs, [](const auto& entry) { return entry.second.share.has_value(); });
  if (pairs.size() >= 2 && comparable) PairReport(pairs).add_to(found, network);
}

}  // namespace fabricprobe::explain
