#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "coll/index.hpp"

namespace coll {

/// The caller asked for something that cannot be done. Nothing was sent.
class InvalidArgument : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Communication failed part way. The transport cannot be used again.
class TransportError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The connection to one peer failed.
class PeerError : public TransportError {
 public:
  PeerError(WorldRank peer, const std::string& cause) : TransportError(cause), peer_(peer) {}

  [[nodiscard]] WorldRank peer() const { return peer_; }

 private:
  WorldRank peer_;
};

/// No transfer completed within the time allowed.
class Timeout : public TransportError {
 public:
  Timeout(const std::string& message, std::vector<WorldRank> peers)
      : TransportError(message), peers_(std::move(peers)) {}

  /// The ranks that this one was still waiting for.
  [[nodiscard]] const std::vector<WorldRank>& peers() const { return peers_; }

 private:
  std::vector<WorldRank> peers_;
};

}  // namespace coll
