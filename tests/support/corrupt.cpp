// Preloaded into one rank, it flips one bit of every large message that the rank sends.
#include <mpi.h>

#include <list>
#include <vector>

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  static std::list<std::vector<unsigned char>> copies;
  if (datatype == MPI_BYTE && count >= 1024) {
    const auto* bytes = static_cast<const unsigned char*>(buf);
    std::vector<unsigned char>& copy = copies.emplace_back(bytes, bytes + count);
    copy[1022] ^= 0x40U;
    buf = copy.data();
  }
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}
