find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(coll)
add_subdirectory(bench)
