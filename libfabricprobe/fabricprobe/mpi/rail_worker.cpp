#include "fabricprobe/mpi/rail_worker.hpp"

#include "coll/transport/mpi.hpp"
#include "fabricprobe/inventory/inventory.hpp"

namespace fabricprobe {
namespace {

/// An adapter's seven attempts share half of this. It then sends a lost packet again after a quarter of a
/// second, which a round trip sees as a stall. With NCCL's four seconds, a lossy link would look dead.
constexpr coll::Seconds probe_connection_timeout(4);

}  // namespace

/// MPI for a thread that takes turns with others.
class RailWorker::Introducer final : public coll::Transport {
 public:
  explicit Introducer(std::mutex& mutex) : mutex_(&mutex) {
    const std::scoped_lock lock(mutex);
    mpi_.emplace();
    self_ = mpi_->self();
    size_ = mpi_->size();
  }

  void set_tag(int tag) { mpi_->set_tag(tag); }

  [[nodiscard]] WorldRank self() const override { return self_; }
  [[nodiscard]] int size() const override { return size_; }
  void reserve(std::size_t slots) override { mpi_->reserve(slots); }

  void post_send(coll::Slot slot, WorldRank to, std::span<const std::byte> data) override {
    const std::scoped_lock lock(*mutex_);
    mpi_->post_send(slot, to, data);
  }

  void post_receive(coll::Slot slot, WorldRank from, std::span<std::byte> data) override {
    const std::scoped_lock lock(*mutex_);
    mpi_->post_receive(slot, from, data);
  }

  std::span<const coll::Slot> poll() override {
    const std::scoped_lock lock(*mutex_);
    return mpi_->poll();
  }

  void abandon() noexcept override {
    const std::scoped_lock lock(*mutex_);
    mpi_->abandon();
  }

 private:
  std::mutex* mutex_;
  std::optional<coll::MpiTransport> mpi_;
  WorldRank self_;
  int size_ = 0;
};

RailWorker::RailWorker(std::mutex& mpi_mutex)
    : introducer_(std::make_unique<Introducer>(mpi_mutex)),
      thread_(std::bind_front(&RailWorker::serve, this)) {}

RailWorker::~RailWorker() = default;

void RailWorker::serve(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, [&] { return work_ != nullptr; })) break;
    const std::function<void()> work = std::exchange(work_, nullptr);
    lock.unlock();
    work();
  }
  // CUDA knows which GPU is meant by the thread that calls it.
  bench_.reset();
  stack_.reset();
}

template <typename Work>
auto RailWorker::post(Work work) -> std::future<decltype(work())> {
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto result = task->get_future();
  const std::scoped_lock lock(mutex_);
  work_ = [task] { (*task)(); };
  posted_.notify_one();
  return result;
}

std::future<RailStatus> RailWorker::open(const DevicePlan::Rail& rail, const DevicePlan& plan,
                                         TrafficMeter meter, const coll::Patience& patience) {
  meter_ = std::move(meter);
  // One connection on one path crosses the parts that the routes say.
  DevicePlan own{.connections = plan.connections, .direct = plan.rails_direct};
  own.connections.paths = own.connections.paths.value_or(Paths::fixed);
  return post([this, rail, own, patience] {
    RailStatus status{.near = bind_thread_to_node(rail.numa.value_or(-1)) || !rail.numa};
    stack_.emplace(rail.choice, own, *introducer_, std::min(patience.timeout, probe_connection_timeout));
    status.reaches_gpu = stack_->gpu && stack_->adapter_reaches_gpu();
    bench_.emplace(stack_->top(), stack_->memory(), coll::Patience{patience.timeout, patience.sleep});
    return status;
  });
}

std::future<ProbeReply> RailWorker::run(Probe probe, int tag) {
  return post([this, probe = std::move(probe), tag] {
    introducer_->set_tag(tag);
    return bench_.value().run(probe, &meter_.value());
  });
}

}  // namespace fabricprobe
