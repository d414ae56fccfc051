#pragma once

#include <algorithm>
#include <vector>

#include "coll/transport/transport.hpp"

namespace coll {

/// Passes messages on, and notes their sizes and the most sends in flight.
class Spy : public Transport {
 public:
  explicit Spy(Transport& inner) : inner_(inner) {}
  [[nodiscard]] WorldRank self() const override { return inner_.self(); }
  [[nodiscard]] int size() const override { return inner_.size(); }
  void connect(std::span<const WorldRank> peers, const Patience& /*patience*/) override {
    connected.insert(connected.end(), peers.begin(), peers.end());
  }
  void reserve(std::size_t slots) override { inner_.reserve(slots); }
  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override {
    sending_.push_back(slot);
    most_in_flight = std::max(most_in_flight, sending_.size());
    sizes.push_back(data.size());
    inner_.post_send(slot, to, data);
  }
  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override {
    inner_.post_receive(slot, from, data);
  }
  std::span<const Slot> poll() override {
    const auto completed = inner_.poll();
    for (const Slot slot : completed) std::erase(sending_, slot);
    return completed;
  }
  void abandon() noexcept override { inner_.abandon(); }

  std::size_t most_in_flight = 0;
  std::vector<std::size_t> sizes;
  std::vector<int> connected;

 private:
  Transport& inner_;
  std::vector<Slot> sending_;
};

}  // namespace coll
