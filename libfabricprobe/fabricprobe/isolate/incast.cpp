#include "fabricprobe/isolate/incast.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "fabricprobe/isolate/measurements.hpp"

namespace fabricprobe {
namespace {

/// What the senders offer, as a multiple of what the port can take. Its queue grows with anything above 1.
constexpr double least_overfill = 1.4;
constexpr double full_overfill = 3;
/// After a slow result, the median of so many decides.
constexpr int incast_tries = (2 * threshold::probes_to_accuse) - 1;

}  // namespace

/// An adapter has one role in a round, since a receiver's queue would hold up the acknowledgements of its own
/// flows. A link has one flow.
class IncastTest::Claims {
 public:
  explicit Claims(const ProbeMap& map) : map_(&map), nics_(map.size()) {}

  [[nodiscard]] bool is_free(NicId nic) const { return !nics_[nic]; }
  [[nodiscard]] bool is_free(const Path& path) const {
    return is_free(path.from) &&
           std::ranges::none_of(cables_of(path), [&](const auto& cable) { return cables_.contains(cable); });
  }

  void take(const Path& path) {
    nics_[path.from] = nics_[path.to] = true;
    for (const auto& cable : cables_of(path)) cables_.insert(cable);
  }

 private:
  [[nodiscard]] std::vector<std::pair<int, PartId>> cables_of(const Path& path) const {
    std::vector<std::pair<int, PartId>> cables;
    for (const PartId part : path.parts) {
      if (!map_->is_nic(part))
        cables.emplace_back(map_->merges_rails() ? map_->nics()[path.to].rail : 0, part);
    }
    return cables;
  }

  const ProbeMap* map_;
  std::vector<bool> nics_;
  std::set<std::pair<int, PartId>> cables_;
};

IncastTest::IncastTest(const ProbeMap& map, const Judge& bandwidth, const std::vector<ProbeResults>& streams,
                       PathFilter usable, coll::Random& random)
    : map_(map),
      bandwidth_(bandwidth),
      usable_(std::move(usable)),
      random_(random),
      senders_(map.size()),
      rounds_(map.size()),
      results_(map.size()) {
  std::vector<std::set<int>> partners(map.size());
  for (const TimedPair& pair : streams | std::views::join) {
    best_gbs_[pair.ends] = std::max(best_gbs_[pair.ends], pair.gbs);
    partners[pair.ends.second].insert(pair.ends.first);
  }
  for (const NicId to : ids<NicId>(map.nics())) {
    const std::vector<NicId>& group = map.groups()[map.nics()[to].group];
    partners[to].insert(group.begin(), group.end());
    partners[to].erase(to);
    for (const int from : partners[to]) {
      if (Path path = map.path({from, to}); can_feed(path)) senders_[to].push_back(std::move(path));
    }
  }
}

double IncastTest::level_of(int nic, ProbeMap::Side side) const {
  return bandwidth_[ProbeMap::part(NicId(nic), side)].level;
}

/// A path between switches must be known to fill the receiver by itself, or a slow result could be its own.
bool IncastTest::can_feed(const Path& path) const {
  const double least = path.trunks.empty() ? 0 : threshold::of_peers * level_of(path.to, ProbeMap::receiving);
  if (path.hidden && (!best_gbs_.contains(path.ends()) || best_gbs_.at(path.ends()) < least)) return false;
  const auto is_limited = [&](PartId part) { return bandwidth_[part].limits; };
  return usable_(path) && std::ranges::none_of(map_.shared_parts(path), is_limited) &&
         std::ranges::all_of(path.parts, [&](PartId part) {
           const bool hidden = map_.layout().parts[part].role == Part::Role::hidden;
           return hidden || (bandwidth_[part].passes() && bandwidth_[part].level >= least);
         });
}

double IncastTest::offer_of(const Path& path) const {
  return std::min(level_of(path.from, ProbeMap::sending), level_of(path.to, ProbeMap::receiving));
}

bool IncastTest::is_decided(NicId receiver) const {
  const std::vector<Measurement>& results = results_[receiver];
  const auto good = std::ranges::count_if(
      results, [](const Measurement& own) { return own.most_rate() >= threshold::under_incast; });
  const auto slow = std::ssize(results) - good;
  return good > slow || slow >= threshold::probes_to_accuse || rounds_[receiver] >= incast_tries;
}

/// Those on the receiver's own switch come first, since others may meet before they reach its port. Empty
/// unless they offer as much as they could in an empty round.
std::vector<Path> IncastTest::senders_for(NicId receiver, const Claims& claims) {
  std::vector<Path>& all = senders_[receiver];
  random_.shuffle(all);
  const auto far = std::ranges::stable_partition(all, [](const Path& path) { return path.trunks.empty(); });
  const auto total = [&](std::span<const Path> paths) {
    return std::transform_reduce(paths.begin(), paths.end(), 0.0, std::plus(),
                                 [&](const Path& path) { return offer_of(path); });
  };
  const double level = level_of(receiver, ProbeMap::receiving);
  const std::span<const Path> near(all.begin(), far.begin());
  const std::span<const Path> usable = total(near) >= least_overfill * level ? near : all;
  if (total(usable) < least_overfill * level) return {};
  const double wanted = threshold::of_peers * std::min(full_overfill * level, total(usable));
  std::vector<Path> chosen;
  for (const Path& path : usable) {
    if (total(chosen) < wanted && claims.is_free(path)) chosen.push_back(path);
  }
  return total(chosen) >= wanted ? chosen : std::vector<Path>();
}

ProbeRound IncastTest::next() {
  Claims claims(map_);
  ProbeRound round;
  for (const NicId receiver : ids<NicId>(map_.nics())) {
    if (is_decided(receiver) || !claims.is_free(receiver)) continue;
    const std::vector<Path> senders = senders_for(receiver, claims);
    double offer = 0;
    for (const Path& path : senders) offer += offer_of(path);
    rounds_[receiver] += senders.empty() ? 0 : 1;
    for (const Path& path : senders) {
      claims.take(path);
      round.push_back({path.ends(), level_of(receiver, ProbeMap::receiving) * offer_of(path) / offer});
    }
  }
  return round;
}

std::vector<NicId> IncastTest::untested() const {
  std::vector<NicId> nics;
  std::ranges::copy_if(ids<NicId>(map_.nics()), std::back_inserter(nics), [&](NicId nic) {
    return results_[nic].empty() && bandwidth_[ProbeMap::part(nic, ProbeMap::receiving)].passes();
  });
  return nics;
}

void IncastTest::take(const ProbeResults& round) {
  std::map<int, std::vector<const TimedPair*>> by_receiver;
  for (const TimedPair& pair : round) by_receiver[pair.ends.second].push_back(&pair);
  for (const auto& [receiver, flows] : by_receiver) {
    double gigabytes = 0;
    double began = HUGE_VAL;
    double ended = 0;
    double paused = 0;
    for (const TimedPair* flow : flows) {
      gigabytes += flow->gigabytes;
      began = std::min(began, flow->result.began);
      ended = std::max(ended, flow->result.ended);
      paused = std::max(paused, paused_seconds(flow->result));
    }
    const double seconds_at_its_level = gigabytes / level_of(receiver, ProbeMap::receiving);
    const double share = seconds_at_its_level / (ended - began);
    results_[receiver].push_back(
        {.ends = flows.front()->ends,
         .parts = {ProbeMap::part(NicId(receiver), ProbeMap::receiving)},
         .rate = share,
         .lost_to_pauses = (share * paused) / std::max(1e-9, ended - began - paused)});
  }
}

void IncastTest::report_to(Judge& judge) const {
  std::vector<std::vector<Measurement>> rounds(incast_tries);
  for (std::vector<Measurement> results : results_) {
    const auto is_good = [](const Measurement& own) { return own.most_rate() >= threshold::under_incast; };
    if (results.empty()) continue;
    // Fewer slow results than it takes to accuse are chance, as they are for bandwidth.
    if (std::ssize(results) - std::ranges::count_if(results, is_good) < threshold::probes_to_accuse) {
      results = {{.ends = results.front().ends, .parts = results.front().parts, .rate = 1}};
    } else {
      std::erase_if(results, is_good);
    }
    for (std::size_t i = 0; i < results.size(); ++i) rounds[i].push_back(results[i]);
  }
  for (std::vector<Measurement>& round : rounds) judge.add(std::move(round));
}

}  // namespace fabricprobe
