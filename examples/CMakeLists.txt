# A project of its own, which uses an installed fabricprobe: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(fabricprobe-examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(fabricprobe 1 REQUIRED)
endif()

add_executable(example-advisor advisor.cpp)
target_link_libraries(example-advisor PRIVATE fabricprobe::fabricprobe)

if(TARGET fabricprobe::coll)
  add_executable(example-team team.cpp)
  target_link_libraries(example-team PRIVATE fabricprobe::coll)
endif()
