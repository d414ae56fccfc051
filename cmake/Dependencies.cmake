find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(pugixml REQUIRED)
find_package(yaml-cpp REQUIRED)

# Everything below is optional: `fabricprobe` itself builds on a laptop with none of it.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(WARNING "MPI was not found, so the sweeps will not be built")
endif()

find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(IBNETDISC IMPORTED_TARGET libibnetdisc libibmad libibumad)
endif()
