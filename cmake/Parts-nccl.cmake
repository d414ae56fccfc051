set(nccl_dir ${PROJECT_SOURCE_DIR}/libfabricprobe/fabricprobe)
target_sources(fabricprobe PRIVATE
  ${nccl_dir}/explain/curve.cpp
  ${nccl_dir}/explain/explain.cpp
  ${nccl_dir}/explain/layout.cpp
  ${nccl_dir}/explain/line_rate.cpp
  ${nccl_dir}/explain/machine.cpp
  ${nccl_dir}/explain/machine_words.cpp
  ${nccl_dir}/explain/observation.cpp
  ${nccl_dir}/explain/pairs.cpp
  ${nccl_dir}/explain/routes.cpp
  ${nccl_dir}/explain/scaling.cpp
  ${nccl_dir}/explain/study.cpp
  ${nccl_dir}/explain/wiring.cpp
  ${nccl_dir}/nccl/collective.cpp
  ${nccl_dir}/nccl/findings.cpp
  ${nccl_dir}/nccl/import.cpp
  ${nccl_dir}/nccl/info.cpp
  ${nccl_dir}/nccl/json.cpp
  ${nccl_dir}/nccl/log.cpp
  ${nccl_dir}/nccl/open_runs.cpp
  ${nccl_dir}/nccl/rows.cpp
  ${nccl_dir}/nccl/table.cpp
  ${nccl_dir}/nccl/wiring.cpp
  ${nccl_dir}/nccl/wiring_record.cpp
  ${nccl_dir}/nccl/words.cpp)

if(FABRICPROBE_TESTS)
  target_sources(fabricprobe_tests PRIVATE tests/fabricprobe/explain_test.cpp tests/fabricprobe/machine_test.cpp
                                           tests/fabricprobe/nccl_corpus_test.cpp tests/fabricprobe/nccl_test.cpp)
  target_sources(cli_tests PRIVATE tests/apps/logs_test.cpp)
endif()
