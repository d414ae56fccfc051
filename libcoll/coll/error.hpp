#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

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

/// No transfer completed within the time allowed.
class Timeout : public TransportError {
 public:
  Timeout(const std::string& message, std::vector<int> peers)
      : TransportError(message), peers_(std::move(peers)) {}

  /// The ranks that this one was still waiting for.
  [[nodiscard]] const std::vector<int>& peers() const { return peers_; }

 private:
  std::vector<int> peers_;
};

}  // namespace coll
