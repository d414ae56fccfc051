# scripts/test-verbs runs these in a guest. ctest does not.
add_executable(coll_verbs_tests ../coll/mpi_main.cpp ../coll/verbs_contract.cpp)
target_link_libraries(coll_verbs_tests PRIVATE transport_contract coll_mpi coll_verbs)

add_executable(guest_tests guest_test.cpp)
target_link_libraries(guest_tests PRIVATE fabricprobe nlohmann_json::nlohmann_json GTest::gmock_main)
add_dependencies(guest_tests coll_verbs_tests alltoall-sweep allreduce-sweep fabric-isolate)
