#pragma once

#include <vector>

#include "coll/msccl/program.hpp"

namespace coll::msccl {

/// One step as it ran. Events name each other by their place in the trace.
struct Event {
  static constexpr int none = -1;

  int rank = 0;
  int block = 0;
  int index = 0;
  const Step* step = nullptr;
  int previous = none;  ///< In its block.
  int awaited = none;   ///< The step that it depends on.
  int sender = none;    ///< Of the message that it receives.

  [[nodiscard]] std::string name() const;
  [[nodiscard]] Defect defect(DefectKind kind, const Chunks& chunks, std::string explanation) const;
};

/// One order in which a program's steps can run, or why there is none.
struct Trace {
  std::vector<Event> events;
  std::vector<Defect> defects;
};

/// Each connection holds `slots` messages. With none, a send waits until its receiver is ready.
Trace trace(const Program& program, int slots);

/// How many messages MSCCL's connections hold.
int usual_slots(const Program& program);

}  // namespace coll::msccl
