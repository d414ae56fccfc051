#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <memory>
#include <span>
#include <string>

#include "coll/verbs/gid.hpp"
#include "coll/verbs/verbs.hpp"

namespace coll::verbs {

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};

using MemoryRegion = std::unique_ptr<ibv_mr, Releaser<ibv_dereg_mr>>;
using CompletionQueue = std::unique_ptr<ibv_cq, Releaser<ibv_destroy_cq>>;
using QueuePair = std::unique_ptr<ibv_qp, Releaser<ibv_destroy_qp>>;

/// What a peer must know to reach one queue pair.
struct Address {
  std::array<char, IBV_SYSFS_NAME_MAX + 8> port_name{};
  Gid gid;
  std::uint32_t queue_pair = 0;
  std::uint32_t max_write_bytes = 0;
  std::uint16_t lid = 0;
  std::uint8_t link_layer = 0;
  ibv_mtu mtu = IBV_MTU_256;
};

/// One open port of an adapter, which must outlive what it makes. Failures throw TransportError.
class Port {
 public:
  /// Throws InvalidArgument if the port is absent or not active.
  explicit Port(VerbsOptions options);

  /// Such as "mlx5_0:1".
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int max_completions() const { return max_completions_; }
  [[nodiscard]] int max_queue_pairs() const { return max_queue_pairs_; }
  [[nodiscard]] bool adaptive() const { return options_.adaptive; }

  [[nodiscard]] MemoryRegion pin(std::span<const std::byte> bytes, unsigned access,
                                 const Memory& memory = host_memory()) const;
  [[nodiscard]] CompletionQueue make_completion_queue(int entries) const;
  /// The pair takes receives at once. `capacity` is lowered or raised to the inline size that it really has.
  [[nodiscard]] QueuePair make_queue_pair(ibv_cq& completions, ibv_qp_cap& capacity) const;

  [[nodiscard]] Address address_of(const ibv_qp& pair) const;
  /// Makes the pair ready to send to a peer's.
  void join(ibv_qp& pair, const Address& peer) const;

  /// `error` is an errno value.
  [[noreturn]] void fail(const std::string& action, int error) const;

 private:
  [[nodiscard]] Gid find_gid() const;
  [[nodiscard]] std::uint16_t find_partition() const;
  void require_reliable_connections() const;
  [[nodiscard]] ibv_ah_attr path_to(const Address& peer) const;
  void modify(ibv_qp& pair, ibv_qp_attr attributes, unsigned mask) const;

  VerbsOptions options_;
  std::string name_;
  std::unique_ptr<ibv_context, Releaser<ibv_close_device>> context_;
  std::unique_ptr<ibv_pd, Releaser<ibv_dealloc_pd>> domain_;
  ibv_port_attr attributes_{};
  Gid gid_;
  std::uint16_t pkey_index_ = 0;
  int max_completions_ = 0;
  int max_queue_pairs_ = 0;
};

}  // namespace coll::verbs
