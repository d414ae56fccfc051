#include "fabricprobe/mpi/channel.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

namespace fabricprobe {

Channel::Channel(Watchdog& watchdog) : watchdog_(&watchdog) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

void Channel::wait(MPI_Request& request) {
  using namespace std::chrono_literals;
  const auto since = Watchdog::Clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    watchdog_->keep_watch(since);
    std::this_thread::sleep_for(std::clamp<coll::Seconds>((Watchdog::Clock::now() - since) / 16, 50us, 2ms));
  }
}

Bytes Channel::broadcast(Bytes message) {
  MPI_Request request = MPI_REQUEST_NULL;
  auto length = static_cast<int>(message.size());
  MPI_Ibcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  wait(request);
  message.resize(length);
  MPI_Ibcast(message.data(), length, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
  wait(request);
  return message;
}

std::vector<std::int32_t> Channel::scatter(const std::vector<std::vector<std::int32_t>>& parts) {
  std::vector<int> lengths;
  std::vector<int> offsets;
  std::vector<std::int32_t> all;
  for (const std::vector<std::int32_t>& part : parts) {
    lengths.push_back(static_cast<int>(part.size()));
    offsets.push_back(static_cast<int>(all.size()));
    all.insert(all.end(), part.begin(), part.end());
  }
  MPI_Request request = MPI_REQUEST_NULL;
  int length = 0;
  MPI_Iscatter(lengths.data(), 1, MPI_INT, &length, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  wait(request);
  std::vector<std::int32_t> own(length);
  MPI_Iscatterv(all.data(), lengths.data(), offsets.data(), MPI_INT32_T, own.data(), length, MPI_INT32_T, 0,
                MPI_COMM_WORLD, &request);
  wait(request);
  return own;
}

std::vector<Bytes> Channel::gather(const Bytes& message) {
  MPI_Request request = MPI_REQUEST_NULL;
  const auto length = static_cast<int>(message.size());
  std::vector<int> lengths(is_root() ? size_ : 0);
  MPI_Igather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  wait(request);

  std::vector<int> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  Bytes all(offsets.back());
  MPI_Igatherv(message.data(), length, MPI_BYTE, all.data(), lengths.data(), offsets.data(), MPI_BYTE, 0,
               MPI_COMM_WORLD, &request);
  wait(request);

  std::vector<Bytes> messages;
  messages.reserve(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i)
    messages.emplace_back(all.begin() + offsets[i], all.begin() + offsets[i + 1]);
  return messages;
}

}  // namespace fabricprobe
