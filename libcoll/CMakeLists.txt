# These files are quick to compile, and Highway's dispatch and nvcc need units of their own.
set(CMAKE_UNITY_BUILD OFF)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror=switch>)  # It names each place that a new collective must touch.

add_library(coll SHARED
  coll/algorithms/bruck.cpp
  coll/algorithms/catalog.cpp
  coll/algorithms/direct.cpp
  coll/algorithms/hierarchical_allreduce.cpp
  coll/algorithms/hierarchical_alltoall.cpp
  coll/algorithms/knomial.cpp
  coll/algorithms/ring.cpp
  coll/algorithms/routed.cpp
  coll/algorithms/tree.cpp
  coll/executor/barrier.cpp
  coll/executor/plan.cpp
  coll/executor/program.cpp
  coll/locality.cpp
  coll/memory/available.cpp
  coll/memory/host.cpp
  coll/memory/pattern.cpp
  coll/memory/reduce.cpp
  coll/msccl/export.cpp
  coll/msccl/lower.cpp
  coll/msccl/trace.cpp
  coll/msccl/verify.cpp
  coll/msccl/xml.cpp
  coll/shared/node_local.cpp
  coll/shared/peer_memory.cpp
  coll/stored_schedule.cpp
  coll/transport/staged.cpp
  coll/transport/threads.cpp
  coll/transport/waiter.cpp
  coll/verify/ledger.cpp
  coll/verify/verify.cpp)
target_include_directories(coll PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(coll PUBLIC "$<BUILD_INTERFACE:fmt::fmt;Threads::Threads>" PRIVATE hwy::hwy pugixml::pugixml)
fabricprobe_publish(coll coll_core fabricprobe-coll)

if(MPI_FOUND)
  add_library(coll_mpi SHARED coll/shared/window.cpp coll/team/team.cpp coll/transport/mpi.cpp coll/transport/mpi_native.cpp)
  target_link_libraries(coll_mpi PUBLIC coll MPI::MPI_CXX)
  fabricprobe_publish(coll_mpi coll fabricprobe-coll-mpi)
endif()

add_library(coll_verbs STATIC)
target_link_libraries(coll_verbs PUBLIC coll)
fabricprobe_compile_options(coll_verbs)
if(IBVERBS_FOUND)
  target_sources(coll_verbs PRIVATE coll/verbs/connection.cpp coll/verbs/port.cpp coll/verbs/transport.cpp)
  target_link_libraries(coll_verbs PRIVATE PkgConfig::IBVERBS)
else()
  target_sources(coll_verbs PRIVATE coll/verbs/absent.cpp)
endif()

add_library(coll_cuda STATIC)
target_link_libraries(coll_cuda PUBLIC coll)
fabricprobe_compile_options(coll_cuda)
if(CUDAToolkit_FOUND)
  target_sources(coll_cuda PRIVATE coll/cuda/gpu.cpp coll/cuda/kernels.cu coll/cuda/nccl.cpp)
  # The static runtime looks for the driver when it is first called, so the programs start without one.
  target_link_libraries(coll_cuda PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  # The kernels call the constexpr arithmetic of the host.
  target_compile_options(coll_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
else()
  target_sources(coll_cuda PRIVATE coll/cuda/absent.cpp)
endif()
