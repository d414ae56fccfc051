add_executable(fabricprobe_tests
  advisor_test.cpp
  audit_test.cpp
  compare_test.cpp
  corpus_test.cpp
  explain_test.cpp
  hang_test.cpp
  hardware_test.cpp
  hosts_test.cpp
  inventory_findings_test.cpp
  inventory_test.cpp
  isolate_test.cpp
  journal_test.cpp
  machine_test.cpp
  nccl_corpus_test.cpp
  nccl_test.cpp
  orders_test.cpp
  planning_test.cpp
  predict_test.cpp
  readers_test.cpp
  report_test.cpp
  routing_test.cpp
  sweep_test.cpp
  tuning_test.cpp)
target_link_libraries(fabricprobe_tests PRIVATE fabricprobe GTest::gmock_main)
gtest_discover_tests(fabricprobe_tests PROPERTIES LABELS unit TIMEOUT ${test_seconds})
# Its simulated cluster does real work.
set_source_files_properties(isolate_test.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_UNITY_BUILD_INCLUSION ON)
