#include "coll/transport/striped.hpp"

namespace coll {
namespace {

class Striped final : public Transport {
 public:
  explicit Striped(std::vector<std::unique_ptr<Transport>> wires) : wires_(std::move(wires)) {}

  [[nodiscard]] WorldRank self() const override { return wires_.front()->self(); }
  [[nodiscard]] int size() const override { return wires_.front()->size(); }
  [[nodiscard]] int most_connections() const override {
    return wires_.front()->most_connections() / static_cast<int>(wires_.size());
  }

  void connect(std::span<const WorldRank> peers, const Patience& patience) override {
    for (const auto& wire : wires_) wire->connect(peers, patience);
  }

  Registration register_memory(std::span<const std::byte> bytes, const Memory& memory) override {
    auto all = std::make_shared<std::vector<Registration>>();
    for (const auto& wire : wires_) all->push_back(wire->register_memory(bytes, memory));
    return all;
  }

  void reserve(std::size_t slots) override {
    for (const auto& wire : wires_) wire->reserve(slots);
    open_.resize(std::max(open_.size(), slots));
    completed_.reserve(slots);
  }

  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override {
    cut(slot, data, [&](Transport& wire, auto piece) { wire.post_send(slot, to, piece); });
  }

  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override {
    cut(slot, data, [&](Transport& wire, auto piece) { wire.post_receive(slot, from, piece); });
  }

  std::span<const Slot> poll() override {
    completed_.clear();
    for (const auto& wire : wires_) {
      for (const Slot slot : wire->poll()) {
        if (--open_[slot] == 0) completed_.push_back(slot);
      }
    }
    return completed_;
  }

  void abandon() noexcept override {
    for (const auto& wire : wires_) wire->abandon();
  }

 private:
  void cut(Slot slot, auto data, const auto& post) {
    constexpr std::size_t least_piece = 4096;
    const std::size_t pieces = open_[slot] =
        std::clamp<std::size_t>(data.size() / least_piece, 1, wires_.size());
    for (std::size_t i = 0; i < pieces; ++i) {
      const std::size_t begin = data.size() * i / pieces;
      post(*wires_[i], data.subspan(begin, (data.size() * (i + 1) / pieces) - begin));
    }
  }

  std::vector<std::unique_ptr<Transport>> wires_;
  std::vector<std::size_t> open_;  ///< By slot: the pieces in flight.
  std::vector<Slot> completed_;
};

}  // namespace

std::unique_ptr<Transport> stripe(std::vector<std::unique_ptr<Transport>> wires) {
  if (wires.size() == 1) return std::move(wires.front());
  return std::make_unique<Striped>(std::move(wires));
}

}  // namespace coll
