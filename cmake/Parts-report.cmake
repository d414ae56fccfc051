target_sources(fabricprobe PRIVATE
  libfabricprobe/fabricprobe/compare/compare.cpp
  libfabricprobe/fabricprobe/compare/setups.cpp
  libfabricprobe/fabricprobe/compare/show.cpp
  libfabricprobe/fabricprobe/compare/timings.cpp
  libfabricprobe/fabricprobe/isolate/probed.cpp
  libfabricprobe/fabricprobe/report/chart.cpp
  libfabricprobe/fabricprobe/report/fabric_picture.cpp
  libfabricprobe/fabricprobe/report/fabrics.cpp
  libfabricprobe/fabricprobe/report/html.cpp
  libfabricprobe/fabricprobe/report/inventory.cpp
  libfabricprobe/fabricprobe/report/layout.cpp
  libfabricprobe/fabricprobe/report/listings.cpp
  libfabricprobe/fabricprobe/report/pairs.cpp
  libfabricprobe/fabricprobe/report/plots.cpp
  libfabricprobe/fabricprobe/report/report.cpp
  libfabricprobe/fabricprobe/report/results.cpp
  libfabricprobe/fabricprobe/report/shading.cpp
  libfabricprobe/fabricprobe/report/suspects.cpp
  libfabricprobe/fabricprobe/report/verdict.cpp
  libfabricprobe/fabricprobe/results/series.cpp
  libfabricprobe/fabricprobe/sweep/load_log.cpp
  libfabricprobe/fabricprobe/sweep/wiring.cpp
)

if(FABRICPROBE_TESTS)
  target_sources(fabricprobe_tests PRIVATE tests/fabricprobe/compare_test.cpp tests/fabricprobe/report_test.cpp)
  target_sources(cli_tests PRIVATE tests/apps/report_test.cpp)
  if(MPI_FOUND)
    target_sources(launch_tests PRIVATE tests/apps/lab_report_test.cpp)
  endif()
endif()
