#include "fabricprobe/mpi/mailbox.hpp"

#include <algorithm>
#include <set>

namespace fabricprobe {
namespace {

constexpr int letter_tag = Mailbox::first_free_tag - 1;

}  // namespace

WorldRank Mailbox::rank() const {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return WorldRank(rank);
}

int Mailbox::size() const {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

void Mailbox::send(WorldRank to, const Letter& letter) {
  InFlight& out = outgoing_.emplace_back(InFlight{to, encode(letter)});
  if (MPI_Isend(out.bytes.data(), static_cast<int>(out.bytes.size()), MPI_UINT8_T, to, letter_tag,
                MPI_COMM_WORLD, &out.request) != MPI_SUCCESS)
    outgoing_.pop_back();
}

bool Mailbox::is_sending_to(WorldRank rank) const {
  return std::ranges::count(outgoing_, rank, &InFlight::peer) > 0;
}

std::optional<std::pair<WorldRank, Letter>> Mailbox::receive() {
  // Unlike MPI_Test, this does not drive the library once for each letter that is stuck.
  std::vector<MPI_Request> requests;
  std::ranges::transform(outgoing_, std::back_inserter(requests), &InFlight::request);
  std::vector<int> unused(requests.size() + 1);
  MPI_Testsome(static_cast<int>(requests.size()), requests.data(), &unused.back(), unused.data(),
               MPI_STATUSES_IGNORE);
  outgoing_.remove_if([request = requests.begin()](const InFlight& /*out*/) mutable {
    return *request++ == MPI_REQUEST_NULL;
  });

  int arrived = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  MPI_Improbe(MPI_ANY_SOURCE, letter_tag, MPI_COMM_WORLD, &arrived, &message, &status);
  if (arrived != 0) {
    int count = 0;
    MPI_Get_count(&status, MPI_UINT8_T, &count);
    InFlight& in = incoming_.emplace_back(InFlight{WorldRank(status.MPI_SOURCE), Bytes(count)});
    MPI_Imrecv(in.bytes.data(), count, MPI_UINT8_T, &message, &in.request);
  }

  std::set<WorldRank> waiting;
  for (auto in = incoming_.begin(); in != incoming_.end(); ++in) {
    int done = 0;
    if (!waiting.insert(in->peer).second) continue;
    const bool whole = MPI_Test(&in->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    if (whole && done == 0) continue;
    const InFlight read = std::move(*in);
    incoming_.erase(in);
    return whole ? std::optional(std::pair(read.peer, decode<Letter>(read.bytes))) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace fabricprobe
