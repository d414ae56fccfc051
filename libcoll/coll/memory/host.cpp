#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "coll/memory/memory.hpp"
#include "coll/memory/reduce.hpp"

namespace coll {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

class HostMemory final : public Memory {
 public:
  [[nodiscard]] Buffer allocate(std::size_t bytes) const override {
    if (bytes == 0) return {};
    const bool huge = bytes >= huge_page_bytes;
    void* data = nullptr;
    if (posix_memalign(&data, huge ? huge_page_bytes : page_bytes, bytes) != 0) throw std::bad_alloc();
    // Huge pages spare the TLB, and the adapter's translation cache. The advice may be ignored.
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
    std::memset(data, 0, bytes);
    return {{static_cast<std::byte*>(data), bytes}, std::free};
  }

  void copy(std::span<std::byte> target, const std::byte* source) const override {
    std::copy_n(source, target.size(), target.data());
  }

  void reduce(Datatype type, ReduceOp op, std::span<std::byte> target, const std::byte* a,
              const std::byte* b) const override {
    reduce_on_cpu(type, op, target, a, b);
  }

  void divide(Datatype type, std::span<std::byte> data, int divisor) const override {
    divide_on_cpu(type, data, divisor);
  }

  void fill(std::span<std::byte> data, std::span<const std::byte> tile) const override {
    for (std::size_t at = 0; at < data.size(); at += tile.size()) {
      std::memcpy(&data[at], tile.data(), std::min(tile.size(), data.size() - at));
    }
  }

  [[nodiscard]] std::size_t count_wrong(Datatype type, std::span<const std::byte> data,
                                        std::span<const std::byte> tile) const override {
    const std::size_t element = size_of(type);
    std::size_t wrong = 0;
    for (std::size_t at = 0; at < data.size(); at += tile.size()) {
      const std::size_t bytes = std::min(tile.size(), data.size() - at);
      if (std::memcmp(&data[at], tile.data(), bytes) == 0) continue;
      for (std::size_t i = 0; i < bytes; i += element) {
        if (std::memcmp(&data[at + i], &tile[i], element) != 0) ++wrong;
      }
    }
    return wrong;
  }
};

}  // namespace

const Memory& host_memory() {
  static const HostMemory memory;
  return memory;
}

}  // namespace coll
