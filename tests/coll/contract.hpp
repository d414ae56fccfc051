#pragma once

#include <functional>

#include "coll/memory/device.hpp"
#include "coll/transport/transport.hpp"

// Each test program defines these for its own transports and devices.

/// Runs `body` on every rank of a fresh transport.
void on_every_rank(const std::function<void(coll::Transport&)>& body);

/// Throws coll::InvalidArgument if there is none.
std::unique_ptr<coll::Device> open_test_device();
