# The libraries' headers, the CMake package, the examples and the Debian package. Programs and scripts install themselves.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fabricprobe)

# These few headers are the libraries' interface. They include only each other and the standard library.
install(FILES libcoll/coll/collective.hpp libcoll/coll/error.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/coll)
install(FILES libfabricprobe/fabricprobe/advisor.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fabricprobe)
install(TARGETS coll fabricprobe EXPORT fabricprobe-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT fabricprobe-targets NAMESPACE fabricprobe:: DESTINATION ${package_dir})

if(MPI_FOUND)
  install(FILES libcoll/coll/team.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/coll)
  install(TARGETS coll_mpi EXPORT fabricprobe-mpi-targets)
  install(EXPORT fabricprobe-mpi-targets NAMESPACE fabricprobe:: DESTINATION ${package_dir})
endif()

write_basic_package_version_file(fabricprobe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/fabricprobe-config.cmake ${PROJECT_BINARY_DIR}/fabricprobe-config-version.cmake
        DESTINATION ${package_dir})

install(DIRECTORY examples hostfiles DESTINATION share/fabricprobe)
install(DIRECTORY tests/data/qdr180 tests/data/rail256 tests/data/small16-degraded tests/data/small16-down tests/data/slurm16 tests/data/nccl
        DESTINATION share/fabricprobe/data)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fabricprobe maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "It measures and predicts the same schedule of a collective, and so tells\nwhether placement, routing, a cable or a host is at fault.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, gnuplot-nox | gnuplot, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "infiniband-diags, libopenmpi-dev")
include(CPack)
