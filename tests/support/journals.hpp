#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/journal/point.hpp"
#include "support/nccl_logs.hpp"

// Small journals, for the tests of reports and comparisons.

/// A measured point on four nodes. `changes` replaces keys.
inline Json point(std::size_t bytes, double us, const char* changes = "{}") {
  Json record = json_of(fabricprobe::Point{.collective = "allreduce",
                                           .algo = "ring",
                                           .order = "given",
                                           .nodes = 4,
                                           .ranks = 4,
                                           .size = bytes,
                                           .bytes = bytes,
                                           .type = "float",
                                           .op = "sum",
                                           .time_us = us,
                                           .busbw = static_cast<double>(bytes) / us / 1e3});
  record.update(Json::parse(changes));
  return record;
}

/// A run that finished, with these records.
inline Records journal_of(Records records, const char* config = R"({"seed":1})") {
  records.insert(records.begin(), json_of(fabricprobe::opening_of("sweep --out 'a b'", true)))
      ->emplace("config", json(config));
  records.push_back({{"kind", "end"}});
  return records;
}

/// A point of 1 MiB, with how it was moved.
inline Json moved(double us, const char* transport, const char* memory = "host", const char* changes = "{}") {
  Json record = point(1U << 20U, us, changes);
  record.update({{"transport", transport}, {"memory", memory}, {"path", "direct"}});
  return record;
}

/// The logs of every pair of five hosts, in which those with `slow` get half the rate.
inline Records pair_logs(const std::string& slow) {
  const std::vector<std::string> hosts{"a", "b", "c", "d", "e"};
  std::string text;
  for (const std::string& first : hosts) {
    for (const std::string& second : hosts) {
      if (first < second) text += smooth_log({first, second}, first == slow || second == slow ? 10 : 20);
    }
  }
  return records_in(text);
}

inline Json host(const std::string& name, const std::string& firmware, int width = 16) {
  Json record = json(R"({"kind":"host","kernel":"6.1.0","cpu":null,"memory_bytes":68719476736,"gpus":[],
    "adapters":[{"name":"mlx5_0","model":"MT4123","pcie_gts":16,"ports":[{"state":"active","rate_gbs":25}]}]})");
  record["host"] = name;
  record["adapters"][0].update({{"firmware", firmware}, {"pcie_width", width}});
  return record;
}
