# Benchmarks print ratios and their targets. They are built with the tests, but ctest does not run them.
if(MPI_FOUND)
  add_executable(bench-executor executor_bench.cpp)
  target_link_libraries(bench-executor PRIVATE coll_mpi)
endif()
