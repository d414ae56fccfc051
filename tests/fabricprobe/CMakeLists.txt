file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fabricprobe_tests ${sources})
target_link_libraries(fabricprobe_tests PRIVATE fabricprobe nlohmann_json::nlohmann_json GTest::gmock_main)
gtest_discover_tests(fabricprobe_tests PROPERTIES LABELS unit TIMEOUT ${test_seconds})
