# Benchmarks print ratios and their targets. They are built with the tests, but ctest does not run them.
add_compile_options(-O2)

add_executable(bench-offline offline_bench.cpp)
target_link_libraries(bench-offline PRIVATE fabricprobe)

add_executable(bench-kernels kernels_bench.cpp)
target_link_libraries(bench-kernels PRIVATE coll_cuda)

if(MPI_FOUND)
  add_executable(bench-executor executor_bench.cpp)
  target_link_libraries(bench-executor PRIVATE coll_mpi)
  add_executable(bench-team team_bench.cpp)
  target_link_libraries(bench-team PRIVATE coll_mpi)
endif()
