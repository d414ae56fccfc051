set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_library(app_options STATIC common/command_line.cpp common/man_page.cpp common/options.cpp)
target_include_directories(app_options PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(app_options PUBLIC fabricprobe PRIVATE CLI11::CLI11)
fabricprobe_compile_options(app_options)
fabricprobe_check_includes(app_options ${CMAKE_CURRENT_SOURCE_DIR})

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1)

# The program of a folder.
function(fabricprobe_add_app target library)
  string(REPLACE _cli "" program ${target})
  file(GLOB sources CONFIGURE_DEPENDS ${program}/*.cpp)
  add_executable(${target} ${sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(${target} PRIVATE ${library})
  fabricprobe_compile_options(${target})
  # With a launcher's variables, an MPI tool would take itself for a rank.
  set(page ${PROJECT_BINARY_DIR}/share/man/man1/${program}.1)
  add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${page}
                     COMMAND env -u OMPI_COMM_WORLD_RANK -u PMI_RANK -u SLURM_PROCID $<TARGET_FILE:${target}> --man > ${page})
  install(TARGETS ${target})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()

fabricprobe_add_app(fabricprobe_cli app_options)
fabricprobe_add_app(fabricprobe-plot app_options)

if(MPI_FOUND)
  add_library(app_mpi STATIC common/mpi_tool.cpp common/sweep_tool.cpp)
  target_link_libraries(app_mpi PUBLIC app_options fabricprobe_mpi)
  fabricprobe_compile_options(app_mpi)
  fabricprobe_add_app(alltoall-sweep app_mpi)
  fabricprobe_add_app(allreduce-sweep app_mpi)
  fabricprobe_add_app(collective-sweep app_mpi)
  fabricprobe_add_app(fabric-isolate app_mpi)
endif()
