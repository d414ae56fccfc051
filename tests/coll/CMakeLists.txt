add_executable(coll_tests
  algorithms_test.cpp
  allocation_test.cpp
  available_test.cpp
  executor_test.cpp
  msccl_test.cpp
  pattern_test.cpp
  reduce_test.cpp
  threads_contract.cpp
  transport_contract_test.cpp
  verify_test.cpp)
target_link_libraries(coll_tests PRIVATE coll hwy::hwy GTest::gmock_main)
gtest_discover_tests(coll_tests PROPERTIES LABELS unit TIMEOUT 300)

if(MPI_FOUND)
  add_executable(coll_mpi_tests mpi_main.cpp against_mpi_test.cpp transport_contract_test.cpp)
  target_link_libraries(coll_mpi_tests PRIVATE coll_mpi GTest::gmock)
  foreach(ranks RANGE 1 9)
    add_test(NAME Mpi.${ranks}Ranks
             COMMAND ${PROJECT_SOURCE_DIR}/tests/support/mpirun-local ${ranks} $<TARGET_FILE:coll_mpi_tests>)
    set_tests_properties(Mpi.${ranks}Ranks PROPERTIES LABELS mpi TIMEOUT 300)
  endforeach()

  add_executable(example-team ${PROJECT_SOURCE_DIR}/examples/team.cpp)
  target_link_libraries(example-team PRIVATE fabricprobe::coll_mpi)
  add_test(NAME Mpi.Example COMMAND ${PROJECT_SOURCE_DIR}/tests/support/mpirun-local 4 $<TARGET_FILE:example-team>)
  set_tests_properties(Mpi.Example PROPERTIES LABELS mpi PASS_REGULAR_EXPRESSION "mean rank 1.5, last of the first column 30")
endif()
