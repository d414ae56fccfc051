#pragma once

#include <functional>

#include "coll/transport/transport.hpp"

/// Runs `body` on every rank of a fresh transport. Each test program defines it for its own transports.
void on_every_rank(const std::function<void(coll::Transport&)>& body);
