// The GPU's kernels against its own copy, by the bytes that each reads and writes per second.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "coll/cuda/cuda.hpp"
#include "coll/error.hpp"
#include "coll/names.hpp"

namespace {

constexpr double target = 0.85;

double least_seconds(const std::function<void()>& call) {
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int turn = 0; turn < 21; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    call();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

bool meets_target(const coll::Device& gpu) {
  // Far beyond any cache, and long enough to hide the launch.
  const std::size_t bytes = std::min(std::size_t{1} << 30U, std::bit_floor(gpu.free_bytes() / 4));
  const coll::Buffer a = gpu.allocate(bytes);
  const coll::Buffer b = gpu.allocate(bytes);
  const coll::Buffer c = gpu.allocate(bytes);
  const auto gbs = [&](int passes, const std::function<void()>& call) {
    return passes * static_cast<double>(bytes) / least_seconds(call) / 1e9;
  };
  const double copy = gbs(2, [&] { gpu.copy(c.bytes(), a.data()); });
  const auto show = [&](const std::string& what, double rate) {
    fmt::print("{:<16} {:7.0f} GB/s {:5.0f}%\n", what, rate, 100 * rate / copy);
    return rate / copy;
  };
  show("copy", copy);
  double float_sum = 0;
  for (const coll::Datatype type : coll::all_values<coll::Datatype>()) {
    const double share =
        show(fmt::format("{} sum", name(type)),
             gbs(3, [&] { gpu.reduce(type, coll::ReduceOp::sum, c.bytes(), a.data(), b.data()); }));
    if (type == coll::Datatype::float32) float_sum = share;
  }
  const std::vector<std::byte> tile(1004, std::byte{1});
  show("fill", gbs(1, [&] { gpu.fill(c.bytes(), tile); }));
  show("check", gbs(1, [&] { std::ignore = gpu.count_wrong(coll::Datatype::float32, c.bytes(), tile); }));
  fmt::print("A float sum reaches {:.0f}% of the copy. The target is {:.0f}%.\n", 100 * float_sum,
             100 * target);
  return float_sum >= target;
}

}  // namespace

int main() {
  try {
    fmt::print("GPU {}\n", coll::list_gpus().front());
    return meets_target(*coll::open_gpu(0)) ? 0 : 1;
  } catch (const coll::InvalidArgument& absent) {
    fmt::print("Skipped: {}\n", absent.what());
  }
}
