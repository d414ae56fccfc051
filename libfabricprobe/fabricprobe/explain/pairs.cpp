#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

constexpr double slow_share = 0.8;
constexpr std::size_t most_retests = 8;

using Hosts = std::pair<std::string, std::string>;

/// All runs on the same two hosts. One slow or failed run makes it bad.
struct Pair {
  const Job* job = nullptr;  ///< The worst.
  double share = 2;  ///< Of the usual rate; zero if it failed, and above 1 if nothing compares with it.
  std::string outcome;

  [[nodiscard]] bool bad() const { return share < slow_share; }
};

using Pairs = std::map<Hosts, Pair>;

/// The mean of the three largest sizes, since a bad link often shows only under sustained load.
double sustained_busbw(const Series& series) {
  const std::size_t count = std::min<std::size_t>(3, series.samples.size());
  double sum = 0;
  for (std::size_t i = 1; i <= count; ++i) sum += series.samples[series.samples.size() - i].busbw;
  return sum / static_cast<double>(count);
}

Pairs judge_pairs(const std::vector<Job>& jobs) {
  Pairs pairs;
  const auto note = [&](const Job& job, double share, const std::string& outcome) {
    Pair& pair = pairs[std::minmax(job.hosts[0], job.hosts[1])];
    if (pair.job == nullptr || share < pair.share) pair = {&job, share, outcome};
  };
  // Only runs of the same test compare.
  std::map<std::string, std::vector<std::pair<double, const Job*>>> groups;
  for (const Job& job : jobs) {
    if (!job.imported || job.hosts.size() != 2) continue;
    if (job.stopped || job.wrong) {
      note(job, 0, job.wrong ? "computed wrong values" : "did not finish");
    } else if (!job.series.empty()) {
      const Series& s = job.series[0];
      groups[fmt::format("{} {} {} {}", s.collective, s.ranks, s.type, s.samples.back().bytes)].emplace_back(
          sustained_busbw(s), &job);
    }
  }
  for (auto& [test, runs] : groups) {
    // Near the top, because most pairs are slow when one bad host is tested against all the others.
    std::ranges::sort(runs, std::greater());
    // Noise does not make one pair half as fast again as the rest, so then it is the only good one.
    const double near_top = runs[runs.size() / 10].first;
    const double usual = runs[0].first > 1.5 * near_top ? runs[0].first : near_top;
    for (const auto& [busbw, job] : runs) {
      note(*job, usual > 0 && runs.size() > 1 ? busbw / usual : 2,
           fmt::format("gives {} GB/s against {}", format_figure(busbw), format_figure(usual)));
    }
  }
  return pairs;
}

class Inquiry {
 public:
  explicit Inquiry(const Pairs& pairs) : pairs_(&pairs) {
    for (const auto& [hosts, pair] : pairs) {
      if (pair.bad()) {
        partners_[hosts.first].insert(hosts.second);
        partners_[hosts.second].insert(hosts.first);
        ++bad_;
        ++bad_of_[hosts.first];
        ++bad_of_[hosts.second];
      } else {
        ++good_[hosts.first];
        ++good_[hosts.second];
      }
    }
    for (const auto& [host, good] : good_) {
      if (!mostly_bad(host, good)) cleared_.insert(host);
    }
  }

  void report(const Network* network, Observations& found) {
    found.push_back(summary());
    if (network != nullptr && bad_ > 2 && bad_ < pairs_->size() && only_between_leaves(network->fabric())) {
      return found.push_back(
          {.topic = "slow-fabric",
           .level = Level::fault,
           .observed = fmt::format("All {} between leaves are bad, and every pair within a leaf is good.",
                                   counted(bad_, "pair")),
           .inferred = "No host is at fault: it is the uplinks, the spines or the routes. If the pairs ran "
                       "at once, they may have collided.",
           .next = "Run one such pair alone, and fabricprobe audit on the topology."});
    }
    while (const auto host = prime_suspect()) found.push_back(accuse(*host));
    std::size_t open = 0;
    for (const auto& [host, partners] : partners_) {
      for (const std::string& other : partners) {
        if (host < other && ++open <= most_retests) found.push_back(retest(host, other));
      }
    }
    if (open > most_retests) {
      found.back().observed +=
          fmt::format(" {} more are unexplained.", counted(open - most_retests, "bad pair"));
      found.back().next += " For so many, fabric-isolate is quicker.";
    }
  }

 private:
  [[nodiscard]] const Pair& pair_of(const std::string& a, const std::string& b) const {
    return pairs_->at(std::minmax(a, b));
  }

  [[nodiscard]] bool only_between_leaves(const Fabric& fabric) const {
    return std::ranges::all_of(*pairs_, [&](const auto& entry) {
      const std::vector<HostId> ends = fabric.resolve({entry.first.first, entry.first.second});
      const auto leaf = [&](HostId host) { return fabric[fabric[host].endpoints.front()].leaf; };
      return entry.second.bad() == (leaf(ends[0]) != leaf(ends[1]));
    });
  }

  /// A fault that comes and goes lets a pair pass now and then. But where the partners fail as often, as
  /// across a weak spine, it is not the host's.
  [[nodiscard]] bool mostly_bad(const std::string& host, std::size_t good) const {
    const auto bad = partners_.find(host);
    if (bad == partners_.end() || bad->second.size() <= 2 * good) return false;
    return std::ranges::all_of(bad->second, [&](const std::string& other) {
      return 2 * partners_.at(other).size() <= bad->second.size();
    });
  }

  [[nodiscard]] Observation summary() const {
    std::set<std::string> hosts = cleared_;
    for (const auto& [host, partners] : partners_) hosts.insert(host);
    Observation made{.topic = "pairs",
                     .observed = fmt::format("Of {} among {}, {} failed or gave less than {:.0f}% of what "
                                             "good pairs give at the three largest sizes.",
                                             counted(pairs_->size(), "pair"), counted(hosts.size(), "host"),
                                             bad_ == 0 ? "none" : std::to_string(bad_), 100 * slow_share),
                     .figures = {{"pairs", pairs_->size()}, {"bad_pairs", bad_}}};
    made.inferred = bad_ == 0 ? "No host stands out. A fault that all share would not show here."
                              : "A host that does well with others is taken to be sound.";
    made.next =
        bad_ == 0 ? "Check the rate of one pair against the line rate." : "Follow up each fault below.";
    return made;
  }

  /// A host that is not cleared and has several bad pairs, which its partners cannot explain as well as it
  /// does.
  [[nodiscard]] std::optional<std::string> prime_suspect() const {
    std::optional<std::string> suspect;
    std::size_t most = 1;
    for (const auto& [host, partners] : partners_) {
      const std::size_t count = partners.size();
      if (cleared_.contains(host) || count <= most) continue;
      if (std::ranges::any_of(partners, [&](const std::string& other) { return cleared_.contains(other); }) ||
          std::ranges::all_of(partners,
                              [&](const std::string& other) { return partners_.at(other).size() < count; })) {
        suspect = host;
        most = count;
      }
    }
    return suspect;
  }

  Observation accuse(const std::string& host) {
    const std::set<std::string> partners = std::exchange(partners_[host], {});
    std::vector<std::string> outcomes;
    std::size_t sound = 0;
    bool only_failures = true;
    for (const std::string& other : partners) {
      outcomes.push_back(fmt::format("with {} it {}", other, pair_of(host, other).outcome));
      sound += cleared_.count(other);
      only_failures &= pair_of(host, other).job->stopped;
      partners_[other].erase(host);
    }
    return {
        .topic = "slow-host",
        .level = Level::fault,
        .observed =
            fmt::format("{} is in {} bad pairs and {}: {}. Of those partners, {} well with others.", host,
                        bad_of_[host], good_[host] == 0 ? "no good one" : counted(good_[host], "good one"),
                        listed(outcomes, 3), counted(sound, "does", "do")),
        .inferred = only_failures
                        ? fmt::format("Tests fail wherever {} takes part. Its GPUs or software may be the "
                                      "cause as well as its network.",
                                      host)
                        : fmt::format("{} is at fault: its adapter, cable, PCIe link or settings.", host),
        .next = only_failures
                    ? "Read the errors that are quoted for those runs, and run the test on that host alone."
                    : "Drain it. Run fabricprobe host on it, and fabricprobe audit for its cable.",
        .hosts = {host},
        .figures = {{"bad_pairs", bad_of_[host]}}};
  }

  /// A sound host with which `host` has not been tried, if there is one.
  [[nodiscard]] std::optional<std::string> fresh_partner(const std::string& host) const {
    for (const std::string& other : cleared_) {
      if (other != host && !pairs_->contains(std::minmax(host, other))) return other;
    }
    return std::nullopt;
  }

  [[nodiscard]] Observation retest(std::string a, std::string b) const {
    if (cleared_.contains(a)) std::swap(a, b);
    const Pair& pair = pair_of(a, b);
    Observation made{.topic = "inconclusive",
                     .level = Level::fault,
                     .observed = fmt::format("{} with {} {} ({}).", a, b, pair.outcome, pair.job->name),
                     .hosts = {a, b}};
    std::string partner = b;
    if (cleared_.contains(a)) {
      made.observed += " Both do well with others.";
      made.inferred = "Neither host is at fault: it is the path between them, or a passing disturbance.";
      made.next = "Repeat the pair. If it is bad again, fabricprobe route names the links between the two.";
    } else {
      const bool one = cleared_.contains(b);
      if (one) made.hosts = {a};
      made.observed += one ? fmt::format(" {} does well with others.", b) : " Neither is in a good pair.";
      made.inferred = one ? fmt::format("{} is the suspect, but it may be the path between the two.", a)
                          : "Either host may be at fault, or the path between them.";
      const auto fresh = fresh_partner(a);
      partner = fresh.value_or("");
      made.next = fmt::format("Test {} with {}. If that is bad too, {} is at fault; if not, {}.", a,
                              fresh ? *fresh + ", which is sound" : "a host that is known to be sound", a,
                              one ? "it is the path" : "do the same for " + b);
    }
    if (partner.empty()) return made;
    const std::size_t largest =
        pair.job->series.empty() ? 1U << 30U : pair.job->series[0].samples.back().bytes;
    made.command =
        rerun(*pair.job, {a, partner}, size_options(std::max<std::size_t>(1, largest / 4), largest));
    made.figures["retest"] = Record::array({a, partner});
    return made;
  }

  const Pairs* pairs_;
  std::map<std::string, std::set<std::string>> partners_;  ///< In bad pairs that nothing explains yet.
  std::map<std::string, std::size_t> good_;                ///< How many good pairs each is in.
  std::map<std::string, std::size_t> bad_of_;
  std::set<std::string> cleared_;
  std::size_t bad_ = 0;
};

}  // namespace

void explain_pairs(const std::vector<Job>& jobs, const Network* network, Observations& found) {
  const Pairs pairs = judge_pairs(jobs);
  const bool comparable =
      std::ranges::any_of(pairs, [](const auto& entry) { return entry.second.share < 2; });
  if (pairs.size() >= 2 && comparable) Inquiry(pairs).report(network, found);
}

}  // namespace fabricprobe::explain
