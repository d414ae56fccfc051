#include "coll/transport/staged.hpp"

#include <vector>

#include "coll/transport/regions.hpp"

namespace coll {
namespace {

/// How many pieces of one message are on their way at once.
constexpr std::size_t depth = 4;

/// A region of the device has a twin of its own size on the host. A shared pool would be smaller, but ranks
/// that had each given their last buffer to a different peer would wait for ever.
struct Twin {
  Buffer pinned;  ///< Empty where the wire reaches the device.
  Registration registration;
};

/// Each piece takes two steps: a send is copied and then travels, and a receive travels and is then copied.
struct Message {
  Slot slot;
  WorldRank peer;
  bool sending = false;
  std::span<std::byte> data;  ///< A send only reads it.
  std::byte* twin = nullptr;  ///< Null if the wire takes the data as it is.
  std::size_t pieces = 1;
  std::size_t started = 0;
  std::size_t halfway = 0;
  std::size_t finished = 0;
};

class StagedTransport final : public Transport {
 public:
  StagedTransport(Transport& wire, Device& device, const Staging& staging)
      : wire_(&wire), device_(&device), staging_(staging), held_up_(2 * wire.size()) {}

  [[nodiscard]] WorldRank self() const override { return wire_->self(); }
  [[nodiscard]] int size() const override { return wire_->size(); }

  void connect(std::span<const WorldRank> peers, const Patience& patience) override {
    wire_->connect(peers, patience);
  }

  Registration register_memory(std::span<const std::byte> bytes, const Memory& memory) override {
    if (&memory != device_) return wire_->register_memory(bytes, memory);
    return twins_.add(bytes, [&] {
      if (staging_.direct) return Twin{{}, wire_->register_memory(bytes, memory)};
      Twin twin{device_->allocate_pinned(bytes.size()), {}};
      twin.registration = wire_->register_memory(twin.pinned.bytes(), host_memory());
      return twin;
    });
  }

  void reserve(std::size_t slots) override {
    if (slots * depth <= travelled_.size()) return;
    wire_->reserve(slots * depth);
    device_->reserve(slots * depth);
    small_twins_ = device_->allocate_pinned(slots * small_message_bytes);
    travelled_.resize(slots * depth);
    messages_.reserve(slots);
    completed_.reserve(slots);
  }

  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override {
    post({slot, to, /*sending=*/true, {const_cast<std::byte*>(data.data()), data.size()}});
  }

  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override {
    post({slot, from, /*sending=*/false, data});
  }

  std::span<const Slot> poll() override {
    for (const Slot slot : wire_->poll()) travelled_[slot] = true;
    completed_.clear();
    ++sweep_;
    for (Message& message : messages_) {
      advance(message);
      if (message.finished == message.pieces) completed_.push_back(message.slot);
    }
    std::erase_if(messages_, [](const Message& message) { return message.finished == message.pieces; });
    return completed_;
  }

  void abandon() noexcept override {
    wire_->abandon();
    messages_.clear();
  }

 private:
  enum class Step : std::uint8_t { copy, travel };

  void post(Message message) {
    if (const auto* region = twins_.find(message.data); region != nullptr && !message.data.empty()) {
      if (message.data.size() <= small_message_bytes) {
        message.twin = small_twins_.data() + (message.slot * small_message_bytes);
      } else if (!staging_.direct) {
        message.twin = region->payload.pinned.data() + (message.data.data() - region->bytes.data());
        message.pieces = (message.data.size() + staging_.piece_bytes - 1) / staging_.piece_bytes;
      }
    }
    advance(messages_.emplace_back(message));
  }

  /// The wire matches pieces by their order, so a message takes its turn after all of the one before it.
  void advance(Message& message) {
    std::uint64_t& held_up = held_up_[(2 * message.peer) + (message.sending ? 1 : 0)];
    const auto may = [&](Step step) { return step == Step::copy || held_up != sweep_; };
    const Step first = message.sending ? Step::copy : Step::travel;
    const Step second = message.sending ? Step::travel : Step::copy;
    const auto start_more = [&] {
      while (message.started < std::min(message.pieces, message.finished + depth) && may(first))
        begin(first, message, message.started++);
    };

    start_more();
    while (message.halfway < message.started && may(second) && is_done(first, message, message.halfway))
      begin(second, message, message.halfway++);
    while (message.finished < message.halfway && is_done(second, message, message.finished))
      ++message.finished;
    start_more();
    if ((message.sending ? message.halfway : message.started) < message.pieces) held_up = sweep_;
  }

  /// A piece's slot on the wire, and its ticket on the device.
  static std::size_t number_of(const Message& message, std::size_t piece) {
    return (message.slot * depth) + (piece % depth);
  }

  void begin(Step step, const Message& message, std::size_t piece) {
    const std::size_t number = number_of(message, piece);
    const std::size_t offset = piece * staging_.piece_bytes;
    const std::span own = message.data.subspan(
        offset, piece + 1 == message.pieces ? std::dynamic_extent : staging_.piece_bytes);
    const std::span carried = message.twin != nullptr ? std::span(message.twin + offset, own.size()) : own;
    if (step == Step::travel) {
      travelled_[number] = false;
      message.sending ? wire_->post_send(Slot(number), message.peer, carried)
                      : wire_->post_receive(Slot(number), message.peer, carried);
    } else if (message.twin != nullptr) {
      message.sending
          ? device_->start_copy(Device::Ticket(number), Device::Direction::to_host, carried, own.data())
          : device_->start_copy(Device::Ticket(number), Device::Direction::to_device, own, carried.data());
    }
  }

  [[nodiscard]] bool is_done(Step step, const Message& message, std::size_t piece) const {
    const std::size_t number = number_of(message, piece);
    if (step == Step::travel) return travelled_[number];
    return message.twin == nullptr || device_->copied(Device::Ticket(number));
  }

  Transport* wire_;
  Device* device_;
  Staging staging_;
  Regions<Twin> twins_;
  Buffer small_twins_;             ///< By slot.
  std::vector<Message> messages_;  ///< Oldest first.
  std::vector<bool> travelled_;    ///< By slot of the wire.
  std::vector<Slot> completed_;
  std::uint64_t sweep_ = 1;  ///< Counts the passes over the messages.
  /// By peer and direction: the last sweep that met a message with pieces still to go on the wire.
  std::vector<std::uint64_t> held_up_;
};

}  // namespace

std::unique_ptr<Transport> stage_through_host(Transport& wire, Device& device, const Staging& staging) {
  return std::make_unique<StagedTransport>(wire, device, staging);
}

}  // namespace coll
