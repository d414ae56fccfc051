target_sources(fabricprobe PRIVATE
  libfabricprobe/fabricprobe/isolate/probed.cpp
  libfabricprobe/fabricprobe/results/series.cpp
  libfabricprobe/fabricprobe/sweep/load_log.cpp
  libfabricprobe/fabricprobe/sweep/wiring.cpp)
