#include "fabricprobe/base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace fabricprobe {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work, bool worth_threads) {
  cpu_set_t allowed;
  const bool alone = !worth_threads || count < 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0;
  const std::size_t threads = alone ? 1 : std::min<std::size_t>(CPU_COUNT(&allowed), count);

  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto take_pieces = [&] {
    for (std::size_t piece = next++; piece < count; piece = next++) {
      try {
        work(piece);
      } catch (...) {
        errors[piece] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < threads) helpers.emplace_back(take_pieces);
    take_pieces();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace fabricprobe
