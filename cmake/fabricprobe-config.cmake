# fabricprobe::fabricprobe is always there. fabricprobe::coll is there if it was built, and MPI is found.
include("${CMAKE_CURRENT_LIST_DIR}/fabricprobe-targets.cmake")

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/fabricprobe-mpi-targets.cmake")
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/fabricprobe-mpi-targets.cmake")
  endif()
endif()
