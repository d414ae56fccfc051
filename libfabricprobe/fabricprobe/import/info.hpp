#pragma once

#include <string_view>

#include "fabricprobe/import/test.hpp"
#include "fabricprobe/import/words.hpp"

namespace fabricprobe::nccl {

/// The process that printed one of NCCL's messages.
struct Speaker {
  std::string_view host;
  int pid = 0;
};

/// For the message whose "NCCL INFO" or "NCCL WARN" is the current word. The host is empty if there is none.
Speaker speaker_of(const Words& words);

/// Takes what it knows from the message whose "NCCL INFO" is the current word.
void read_info(const Words& words, Test& run, Graph& graph);

/// Likewise the algorithm and protocol, which NCCL_DEBUG_SUBSYS=TUNING logs for each call.
void read_choice(const Words& words, Row& row);

}  // namespace fabricprobe::nccl
