#include "coll/transport/mpi_native.hpp"

#include <fmt/format.h>

#include <array>
#include <limits>

#include "coll/error.hpp"
#include "coll/memory/memory.hpp"
#include "coll/transport/mpi.hpp"

namespace coll {
namespace {

MPI_Datatype mpi_type(Datatype type) {
  const std::array<MPI_Datatype, names_of(Datatype{}).size()> types{
      MPI_INT8_T,   MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
      MPI_UINT64_T, MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,   MPI_UINT16_T};
  return types.at(static_cast<std::size_t>(type));
}

MPI_Op mpi_op(ReduceOp op) {
  const std::array<MPI_Op, names_of(ReduceOp{}).size()> ops{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_SUM};
  return ops.at(static_cast<std::size_t>(op));
}

template <Datatype type, ReduceOp op>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void user_function(void* in, void* inout, int* count, MPI_Datatype* /*unused*/) {
  auto* target = static_cast<std::byte*>(inout);
  host_memory().reduce(type, op, {target, *count * size_of(type)}, static_cast<std::byte*>(in), target);
}

template <Datatype type>
MPI_User_function* user_function_for(ReduceOp op) {
  constexpr std::array functions{user_function<type, ReduceOp::sum>, user_function<type, ReduceOp::prod>,
                                 user_function<type, ReduceOp::min>, user_function<type, ReduceOp::max>,
                                 user_function<type, ReduceOp::avg>};
  return functions.at(static_cast<std::size_t>(op));
}

}  // namespace

NativeCollective::NativeCollective(MPI_Comm comm, const Operation& operation)
    : comm_(comm), operation_(operation), type_(mpi_type(operation.type)), op_(mpi_op(operation.op)) {
  if (operation.count > std::numeric_limits<int>::max()) {
    throw InvalidArgument(fmt::format("MPI cannot count {} elements in an int", operation.count));
  }
  check_mpi(MPI_Comm_rank(comm, &rank_));
  check_mpi(MPI_Comm_size(comm, &ranks_));
  MPI_User_function* function = nullptr;
  if (operation.type == Datatype::float16) function = user_function_for<Datatype::float16>(operation.op);
  if (operation.type == Datatype::bfloat16) function = user_function_for<Datatype::bfloat16>(operation.op);
#ifdef MPICH
  // Some releases compare unsigned numbers as signed, and the hosts would be blamed for the wrong result.
  if (operation.type == Datatype::uint8 && (op_ == MPI_MIN || op_ == MPI_MAX))
    function = user_function_for<Datatype::uint8>(operation.op);
#endif
  owns_op_ = function != nullptr;
  if (owns_op_) check_mpi(MPI_Op_create(function, /*commute=*/1, &op_));
}

NativeCollective::~NativeCollective() {
  if (owns_op_) MPI_Op_free(&op_);
}

void NativeCollective::run(const std::byte* input, std::byte* output) const {
  const std::size_t output_offset = operation_.output_offset(rank_, ranks_);
  const bool in_place = input + output_offset == output + operation_.input_offset(rank_, ranks_);
  const void* source = in_place ? MPI_IN_PLACE : input;
  const int count = static_cast<int>(operation_.count);
  switch (operation_.collective) {
    case Collective::allreduce:
      check_mpi(MPI_Allreduce(source, output, count, type_, op_, comm_));
      break;
    case Collective::alltoall:
      check_mpi(MPI_Alltoall(source, count, type_, output, count, type_, comm_));
      break;
    case Collective::allgather:
      check_mpi(MPI_Allgather(source, count, type_, output, count, type_, comm_));
      break;
    case Collective::reduce_scatter: {
      // In place, MPI leaves the result at the start of the buffer. It moves it too, since this may be a
      // GPU's.
      std::byte* target = in_place ? output - output_offset : output;
      check_mpi(MPI_Reduce_scatter_block(source, target, count, type_, op_, comm_));
      if (target != output)
        check_mpi(MPI_Sendrecv(target, count, type_, 0, 0, output, count, type_, 0, 0, MPI_COMM_SELF,
                               MPI_STATUS_IGNORE));
      break;
    }
    case Collective::sendrecv: {
      const int to = wrap(rank_ + 1, ranks_);
      const int from = wrap(rank_ - 1, ranks_);
      check_mpi(in_place
                    ? MPI_Sendrecv_replace(output, count, type_, to, 0, from, 0, comm_, MPI_STATUS_IGNORE)
                    : MPI_Sendrecv(input, count, type_, to, 0, output, count, type_, from, 0, comm_,
                                   MPI_STATUS_IGNORE));
      break;
    }
  }
  if (operation_.averages())
    host_memory().divide(operation_.type, {output, operation_.output_bytes(ranks_)}, ranks_);
}

}  // namespace coll
