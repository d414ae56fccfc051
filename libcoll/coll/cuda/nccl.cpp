#include "coll/cuda/nccl.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "coll/cuda/runtime.hpp"
#include "coll/executor/barrier.hpp"

namespace coll {
namespace {

struct UniqueId {
  std::array<std::byte, 128> bytes;
};
using Comm = struct OpaqueComm*;

/// The part of NCCL's C interface that is used here. It is loaded at run time, so that a user can pick the
/// library that they train with. Its enumerations are ints, and a result of zero is success.
class Library {
  void* handle_ = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);

  template <typename Function>
  Function* find(const char* name) const {
    if (handle_ == nullptr) {
      throw InvalidArgument(fmt::format("NCCL cannot be loaded ({}). Add its folder to LD_LIBRARY_PATH",
                                        dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
    }
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr)
      throw InvalidArgument(fmt::format("this NCCL lacks {}: 2.7 or later is needed", name));
    return reinterpret_cast<Function*>(symbol);
  }

  template <typename Function>
  struct Entry {
    Entry(const Library* library, const char* name) : call(library->find<Function>(name)) {}
    Function* call;
  };

 public:
  static const Library& get() {
    static const Library library;
    return library;
  }

  /// Calls an entry, and throws TransportError if it fails.
  void operator()(const auto& entry, auto... arguments) const { check(entry.call(arguments...)); }

  void check(int result) const {
    if (result != 0)
      throw TransportError(
          fmt::format("NCCL failed: {}. NCCL_DEBUG=WARN says more", error_string.call(result)));
  }

  Entry<const char*(int)> error_string{this, "ncclGetErrorString"};
  Entry<int(int*)> get_version{this, "ncclGetVersion"};
  Entry<int(UniqueId*)> get_unique_id{this, "ncclGetUniqueId"};
  Entry<int(Comm*, int, UniqueId, int)> init_rank{this, "ncclCommInitRank"};
  Entry<int(Comm, int*)> async_error{this, "ncclCommGetAsyncError"};
  Entry<int(Comm)> destroy{this, "ncclCommDestroy"};
  Entry<int()> group_start{this, "ncclGroupStart"};
  Entry<int()> group_end{this, "ncclGroupEnd"};
  Entry<int(const void*, void*, std::size_t, int, int, Comm, cudaStream_t)> all_reduce{this, "ncclAllReduce"};
  Entry<int(const void*, void*, std::size_t, int, Comm, cudaStream_t)> all_gather{this, "ncclAllGather"};
  Entry<int(const void*, void*, std::size_t, int, int, Comm, cudaStream_t)> reduce_scatter{
      this, "ncclReduceScatter"};
  Entry<int(const void*, std::size_t, int, int, Comm, cudaStream_t)> send{this, "ncclSend"};
  Entry<int(void*, std::size_t, int, int, Comm, cudaStream_t)> receive{this, "ncclRecv"};
};

int code_of(Datatype type) {
  return static_cast<int>(type);  // Ours are in the order of ncclDataType_t.
}

int code_of(ReduceOp op) {
  return op == ReduceOp::prod ? 1 : op == ReduceOp::max ? 2 : op == ReduceOp::min ? 3 : 0;
}

/// Rank 0's identifier. A barrier spreads the largest value, so the others bring zeros.
UniqueId agree_on_id(const Group& group, const Patience& patience) {
  const Library& nccl = Library::get();
  UniqueId id{};
  if (group.self() == 0) nccl(nccl.get_unique_id, &id);
  auto words = std::bit_cast<std::array<std::uint32_t, sizeof id / 4>>(id);
  Barrier barrier(group, patience);
  for (std::uint32_t& word : words) word = static_cast<std::uint32_t>(barrier.max(word));
  return std::bit_cast<UniqueId>(words);
}

class LoadedTeam final : public NcclTeam {
 public:
  LoadedTeam(const Group& group, const Memory& gpu, const Patience& patience)
      : gpu_(&gpu), patience_(patience), self_(group.self()), ranks_(group.size()) {
    nccl_(nccl_.init_rank, &comm_, ranks_, agree_on_id(group, patience), +group.self());
  }
  LoadedTeam(const LoadedTeam&) = delete;
  LoadedTeam& operator=(const LoadedTeam&) = delete;
  ~LoadedTeam() override {
    if (!running_) nccl_.destroy.call(comm_);  // It would wait for a collective that has hung.
  }

  void run(const Operation& operation, const std::byte* input, std::byte* output) override {
    running_ = true;
    const int type = code_of(operation.type);
    switch (operation.collective) {
      case Collective::allreduce:
        nccl_(nccl_.all_reduce, input, output, operation.count, type, code_of(operation.op), comm_,
              stream_.get());
        break;
      case Collective::alltoall:
        nccl_(nccl_.group_start);
        for (int peer = 0; peer < ranks_; ++peer) {
          const std::size_t offset = peer * operation.block_bytes();
          nccl_(nccl_.send, input + offset, operation.count, type, peer, comm_, stream_.get());
          nccl_(nccl_.receive, output + offset, operation.count, type, peer, comm_, stream_.get());
        }
        nccl_(nccl_.group_end);
        break;
      case Collective::allgather:
        nccl_(nccl_.all_gather, input, output, operation.count, type, comm_, stream_.get());
        break;
      case Collective::reduce_scatter:
        nccl_(nccl_.reduce_scatter, input, output, operation.count, type, code_of(operation.op), comm_,
              stream_.get());
        break;
      case Collective::sendrecv:
        nccl_(nccl_.group_start);
        nccl_(nccl_.send, input, operation.count, type, wrap(self_ + 1, ranks_), comm_, stream_.get());
        nccl_(nccl_.receive, output, operation.count, type, wrap(self_ - 1, ranks_), comm_, stream_.get());
        nccl_(nccl_.group_end);
        break;
    }
    await();
    running_ = false;
    if (operation.averages()) gpu_->divide(operation.type, {output, operation.output_bytes(ranks_)}, ranks_);
  }

 private:
  /// NCCL does not say whom it waits for.
  void await() const {
    for (Waiter waiter(patience_); !cuda::is_ready(cudaStreamQuery(stream_.get()));) {
      if (!waiter.check_due()) continue;
      int result = 0;
      nccl_(nccl_.async_error, comm_, &result);
      nccl_.check(result);
      if (!waiter.check({})) throw Timeout("NCCL did not finish in time", {});
    }
  }

  const Library& nccl_ = Library::get();
  const Memory* gpu_;
  Patience patience_;
  int self_;
  int ranks_;
  cuda::Stream stream_ = cuda::make_stream();
  Comm comm_ = nullptr;
  bool running_ = false;
};

}  // namespace

std::string nccl_version() {
  const Library& nccl = Library::get();
  int code = 0;
  nccl(nccl.get_version, &code);
  const int major = code < 10'000 ? 1000 : 10'000;  // The minor number gained a digit in 2.9.
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

std::unique_ptr<NcclTeam> open_nccl(const Group& group, const Memory& gpu, const Patience& patience) {
  return std::make_unique<LoadedTeam>(group, gpu, patience);
}

}  // namespace coll
