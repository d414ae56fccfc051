add_library(coll
  coll/algorithms/catalog.cpp
  coll/algorithms/ring.cpp
  coll/algorithms/shift.cpp
  coll/collective.cpp
  coll/executor/barrier.cpp
  coll/executor/plan.cpp
  coll/executor/program.cpp
  coll/executor/waiter.cpp
  coll/memory/available.cpp
  coll/memory/host.cpp
  coll/memory/reduce.cpp
  coll/pattern.cpp
  coll/transport/threads.cpp)
add_library(fabricprobe::coll ALIAS coll)
target_include_directories(coll PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(coll PUBLIC fmt::fmt Threads::Threads PRIVATE hwy::hwy)
fabricprobe_compile_options(coll)

if(MPI_FOUND)
  add_library(coll_mpi coll/transport/mpi.cpp coll/transport/mpi_native.cpp)
  add_library(fabricprobe::coll_mpi ALIAS coll_mpi)
  target_link_libraries(coll_mpi PUBLIC coll MPI::MPI_CXX)
  fabricprobe_compile_options(coll_mpi)
endif()
