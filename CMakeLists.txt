cmake_minimum_required(VERSION 3.25)
project(fabricprobe VERSION 1.2.0 LANGUAGES C CXX
        DESCRIPTION "Topology-aware diagnostics for InfiniBand and GPU cluster fabrics")

option(FABRICPROBE_TESTS "Build the tests and benchmarks" OFF)
option(FABRICPROBE_FUZZ "Build the libFuzzer targets, with clang" OFF)
option(FABRICPROBE_WERROR "Treat compiler warnings in the libraries and apps as errors" OFF)
set(FABRICPROBE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(libcoll)
add_subdirectory(libfabricprobe)
add_subdirectory(apps)
add_subdirectory(scripts)
include(cmake/Install.cmake)

if(FABRICPROBE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(FABRICPROBE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
