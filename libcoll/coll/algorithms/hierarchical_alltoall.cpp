#include <map>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/circle.hpp"

namespace coll {
namespace {

/// The i-th rank of a node collects all that its node has for the i-th rank of every other node, and sends it
/// on in one message. Where each rank has an adapter of its own, traffic then stays on its rail.
class HierarchicalAlltoall final : public Schedule {
 public:
  HierarchicalAlltoall(const std::vector<NodeRanks>& nodes, int fullest)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = count_ranks(nodes),
                  .rounds = static_cast<int>(nodes.size()),
                  .chunks = count_ranks(nodes),
                  .scratch_chunks = fullest == 1 ? 0 : static_cast<int>(nodes.size()) * 2 * fullest}),
        nodes_(nodes),
        fullest_(fullest),
        places_(shape().ranks) {
    for (int node = 0; node < std::ssize(nodes); ++node) {
      for (int local = 0; local < std::ssize(nodes[node]); ++local)
        places_[nodes[node][local]] = {node, local};
      collected_[nodes[node].size()].resize(nodes[node].size());
    }
    for (auto& [size, targets] : collected_) {
      for (const Place& place : places_) ++targets[place.local % size];
    }
  }

 private:
  struct Place {
    int node;
    int local;
  };

  /// Where the collector keeps the block of its node's `local`-th rank for a rank of another node.
  [[nodiscard]] Chunks depot(const NodeRanks& home, Rank target, int local, int count = 1) const {
    const auto size = static_cast<int>(home.size());
    if (size == 1) return input(target);
    return scratch((places_[target].node * 2 * fullest_) + (places_[target].local / size * size) + local,
                   count);
  }

  /// Calls `visit` with each run of a node's ranks that have consecutive numbers, and so one range of a
  /// buffer.
  template <typename Visit>
  static void for_each_run(const NodeRanks& node, const Visit& visit) {
    for (int begin = 0, end = 1; begin < std::ssize(node); begin = end++) {
      while (end < std::ssize(node) && node[end] == node[end - 1] + 1) ++end;
      visit(begin, end - begin);
    }
  }

  void collect(Rank rank, Round& round) const {
    const auto [node, local] = places_[rank];
    const NodeRanks& home = nodes_[node];
    for (Rank target(0); target < shape().ranks; ++target) {
      const bool at_home = places_[target].node == node;
      const Rank collector = home[places_[target].local % home.size()];
      if (collector != rank) {
        round.send(collector, input(target));
      } else if (at_home || home.size() > 1) {
        for (int from = 0; from < std::ssize(home); ++from) {
          const Chunks landing = at_home ? output(home[from]) : depot(home, target, from);
          from == local ? round.copy(landing, input(target)) : round.receive(home[from], landing);
        }
      }
    }
  }

  void outline(Rank rank, int index, Round& round) const override {
    if (index > 0) return describe(rank, index, round);
    const NodeRanks& home = nodes_[places_[rank].node];
    for (std::size_t i = 0; const int targets : collected_.at(home.size())) {
      const Rank collector = home[i++];
      collector == rank ? round.copies.push_back({output(0), input(0), {}, home.size() > 1 ? targets : 1})
                        : round.send(collector, input(0, targets));
    }
  }

  void describe(Rank rank, int index, Round& round) const override {
    if (index == 0) return collect(rank, round);
    const auto [node, local] = places_[rank];
    const NodeRanks& home = nodes_[node];
    const NodeRanks& ahead = nodes_[wrap(node + index, shape().rounds)];
    const NodeRanks& behind = nodes_[wrap(node - index, shape().rounds)];
    for (std::size_t i = local; i < ahead.size(); i += home.size()) {
      for_each_run(home,
                   [&](int begin, int count) { round.send(ahead[i], depot(home, ahead[i], begin, count)); });
    }
    for_each_run(behind, [&](int begin, int count) {
      round.receive(behind[local % behind.size()], output(behind[begin], count));
    });
  }

  std::vector<NodeRanks> nodes_;
  int fullest_;
  std::vector<Place> places_;  ///< By rank.
  /// By the size of a node: for how many ranks each of its own collects.
  std::map<std::size_t, std::vector<int>> collected_;
};

}  // namespace

std::unique_ptr<Schedule> hierarchical_alltoall(const std::vector<NodeRanks>& nodes) {
  return std::make_unique<HierarchicalAlltoall>(
      nodes, static_cast<int>(std::ranges::max(nodes, {}, &NodeRanks::size).size()));
}

}  // namespace coll
