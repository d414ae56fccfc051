set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_library(app_options STATIC common/command_line.cpp common/options.cpp)
target_include_directories(app_options PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(app_options PUBLIC fabricprobe PRIVATE CLI11::CLI11)
fabricprobe_compile_options(app_options)

function(fabricprobe_add_app target library)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE ${library})
  fabricprobe_compile_options(${target})
  install(TARGETS ${target})
endfunction()

fabricprobe_add_app(fabricprobe_cli app_options
  offline/audit.cpp
  offline/collisions.cpp
  offline/compare.cpp
  offline/explain.cpp
  offline/host.cpp
  offline/import.cpp
  offline/main.cpp
  offline/order.cpp
  offline/plot.cpp
  offline/predict.cpp
  offline/report.cpp
  offline/route.cpp
  offline/schedule.cpp
  offline/topo.cpp
  offline/tuning.cpp)
set_target_properties(fabricprobe_cli PROPERTIES OUTPUT_NAME fabricprobe)

if(MPI_FOUND)
  add_library(app_mpi STATIC mpi/mpi_tool.cpp mpi/sweep_tool.cpp)
  target_link_libraries(app_mpi PUBLIC app_options fabricprobe_mpi)
  fabricprobe_compile_options(app_mpi)
  fabricprobe_add_app(alltoall-sweep app_mpi mpi/alltoall_sweep.cpp)
  fabricprobe_add_app(allreduce-sweep app_mpi mpi/allreduce_sweep.cpp)
  fabricprobe_add_app(fabric-isolate app_mpi mpi/fabric_isolate.cpp)
endif()
