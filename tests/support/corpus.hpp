#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

/// A file of tests/data.
inline std::string data(const std::string& name) {
  return std::string(FABRICPROBE_SOURCE_DIR) + "/tests/data/" + name;
}

/// A file of the corpus: third-party files and larger fabrics, which are not part of the project. Empty
/// without one.
inline std::string corpus(const std::string& name) {
  const char* folder = std::getenv("FABRICPROBE_CORPUS");  // NOLINT(concurrency-mt-unsafe)
  return folder == nullptr ? "" : std::string(folder) + "/" + name;
}

#define SKIP_WITHOUT_CORPUS() \
  if (corpus("").empty()) GTEST_SKIP() << "FABRICPROBE_CORPUS is not set"
