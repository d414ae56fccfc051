find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_compile_definitions(FABRICPROBE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FABRICPROBE_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Tests spend their time in the libraries, and build twice as fast without optimisation.
add_compile_options(-O0)

set(test_seconds 300)
if(FABRICPROBE_SANITIZE)
  set(test_seconds 1800)
endif()

add_subdirectory(coll)
add_subdirectory(simulation)
add_subdirectory(fabricprobe)
add_subdirectory(apps)
add_subdirectory(bench)
add_subdirectory(../examples examples)
if(MPI_FOUND)
  add_subdirectory(softroce)
endif()
