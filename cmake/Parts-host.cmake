option(FABRICPROBE_HWLOC "Use hwloc, if it is found, for the host inventory" ON)
if(FABRICPROBE_HWLOC AND PkgConfig_FOUND)
  pkg_check_modules(HWLOC IMPORTED_TARGET hwloc>=2.5)
endif()

target_sources(fabricprobe PRIVATE
  libfabricprobe/fabricprobe/inventory/counters.cpp
  libfabricprobe/fabricprobe/inventory/devices.cpp
  libfabricprobe/fabricprobe/inventory/findings.cpp
  libfabricprobe/fabricprobe/inventory/inventory.cpp
  libfabricprobe/fabricprobe/inventory/odd_hosts.cpp
  libfabricprobe/fabricprobe/inventory/records.cpp
  libfabricprobe/fabricprobe/inventory/review.cpp
  libfabricprobe/fabricprobe/inventory/sysfs.cpp)

if(FABRICPROBE_HWLOC AND HWLOC_FOUND)
  target_sources(fabricprobe PRIVATE libfabricprobe/fabricprobe/inventory/hwloc.cpp)
  target_link_libraries(fabricprobe PRIVATE PkgConfig::HWLOC pugixml::pugixml)
else()
  target_sources(fabricprobe PRIVATE libfabricprobe/fabricprobe/inventory/hwloc_absent.cpp)
endif()

if(FABRICPROBE_TESTS)
  target_sources(fabricprobe_tests PRIVATE tests/fabricprobe/inventory_test.cpp
                                           tests/fabricprobe/inventory_findings_test.cpp)
  target_sources(cli_tests PRIVATE tests/apps/host_test.cpp)
endif()
