#pragma once

#include <functional>

#include "coll/transport/transport.hpp"

namespace coll {

/// Runs `body` on `ranks` threads, each with its own end of one transport, and rethrows the exception of the
/// lowest rank that threw. This transport never buffers, so a schedule that needs buffering times out on it.
/// With several `wires` it is striped over so many.
void run_on_threads(int ranks, const std::function<void(Transport&)>& body, int wires = 1);

}  // namespace coll
