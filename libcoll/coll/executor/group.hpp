#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "coll/error.hpp"
#include "coll/transport/transport.hpp"

namespace coll {

/// The ranks that run a collective, in the order that its schedule sees them. Making one sends nothing, so a
/// launch can try any number of host orders.
class Group {
 public:
  /// The transport must outlive the group, and its own rank must be a member.
  Group(Transport& transport, std::vector<WorldRank> members)
      : transport_(&transport),
        members_(std::move(members)),
        self_(std::ranges::find(members_, transport.self()) - members_.begin()) {
    if (self_ == size()) throw InvalidArgument("a rank cannot use a group that it is not in");
  }

  /// Every rank of the launch, in launch order.
  explicit Group(Transport& transport) : transport_(&transport), self_(+transport.self()) {
    for (WorldRank rank(0); rank < transport.size(); ++rank) members_.push_back(rank);
  }

  [[nodiscard]] Transport& transport() const { return *transport_; }
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] Rank self() const { return self_; }
  [[nodiscard]] WorldRank operator[](Rank rank) const { return members_.at(rank); }
  [[nodiscard]] std::span<const WorldRank> members() const { return members_; }

 private:
  Transport* transport_;
  std::vector<WorldRank> members_;
  Rank self_;
};

}  // namespace coll
