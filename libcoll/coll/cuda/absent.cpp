#include "coll/cuda/cuda.hpp"
#include "coll/cuda/nccl.hpp"
#include "coll/error.hpp"

namespace coll {
namespace {

constexpr const char* absent = "this build has no CUDA";

}  // namespace

std::vector<std::string> list_gpus() {
  throw InvalidArgument(absent);
}

std::unique_ptr<Device> open_gpu(int /*number*/) {
  throw InvalidArgument(absent);
}

std::string nccl_version() {
  throw InvalidArgument(absent);
}

std::unique_ptr<NcclTeam> open_nccl(const Group& /*group*/, const Memory& /*gpu*/,
                                    const Patience& /*patience*/) {
  throw InvalidArgument(absent);
}

}  // namespace coll
