#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <span>

#include "coll/transport/transport.hpp"

namespace coll {

/// The memory that is registered with a transport, and what the transport keeps for each piece of it.
template <typename Payload>
class Regions {
 public:
  struct Region {
    std::span<const std::byte> bytes;
    Payload payload;
    std::weak_ptr<const void> registration;
  };

  /// Calls `make` for the payload, unless a region holds these bytes already.
  [[nodiscard]] Registration add(std::span<const std::byte> bytes, const auto& make) {
    if (bytes.empty()) return {};
    if (const Region* region = find(bytes)) return region->registration.lock();
    const auto region = regions_.insert(regions_.end(), Region{bytes, make(), {}});
    Registration registration(&*region, [this, region](const void* /*unused*/) { regions_.erase(region); });
    region->registration = registration;
    return registration;
  }

  /// Null unless one region holds all of the bytes.
  [[nodiscard]] const Region* find(std::span<const std::byte> bytes) const {
    const auto found = std::ranges::find_if(regions_, [&](const Region& region) {
      const std::less_equal<> not_after;
      return not_after(region.bytes.data(), bytes.data()) &&
             not_after(bytes.data() + bytes.size(), region.bytes.data() + region.bytes.size());
    });
    return found == regions_.end() ? nullptr : &*found;
  }

 private:
  std::list<Region> regions_;
};

}  // namespace coll
