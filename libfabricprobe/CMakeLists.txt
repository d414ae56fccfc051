file(GLOB_RECURSE S CONFIGURE_DEPENDS fabricprobe/*.cpp)
list(FILTER S EXCLUDE REGEX "live|/mpi/")
add_library(fabricprobe ${S})
add_library(fabricprobe::fabricprobe ALIAS fabricprobe)
configure_file(version.hpp.in fabricprobe/version.hpp)
target_include_directories(fabricprobe PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                              $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(fabricprobe PUBLIC coll nlohmann_json::nlohmann_json PRIVATE yaml-cpp)
fabricprobe_compile_options(fabricprobe)

if(IBNETDISC_FOUND)
  target_sources(fabricprobe PRIVATE fabricprobe/readers/live.cpp)
  target_link_libraries(fabricprobe PRIVATE PkgConfig::IBNETDISC)
else()
  target_sources(fabricprobe PRIVATE fabricprobe/readers/live_absent.cpp)
endif()

if(MPI_FOUND)
  add_library(fabricprobe_mpi
    fabricprobe/mpi/channel.cpp
    fabricprobe/mpi/launch.cpp
    fabricprobe/mpi/relay.cpp
    fabricprobe/mpi/sentinel.cpp
    fabricprobe/mpi/wire.cpp)
  target_link_libraries(fabricprobe_mpi PUBLIC fabricprobe coll_mpi)
  fabricprobe_compile_options(fabricprobe_mpi)
endif()
