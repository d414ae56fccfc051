#include "coll/contract.hpp"
#include "coll/threads.hpp"

void on_every_rank(const std::function<void(coll::Transport&)>& body) {
  for (const int ranks : {1, 2, 5}) coll::run_on_threads(ranks, body);
  coll::run_on_threads(3, body, /*wires=*/3);
}
