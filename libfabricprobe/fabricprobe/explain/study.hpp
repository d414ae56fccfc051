#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/nccl/wiring.hpp"
#include "fabricprobe/results/record.hpp"

// A journal's records, arranged for the explainers.
namespace fabricprobe::explain {

/// One size: the median of its repeats, out of place if that was measured.
struct Sample {
  std::size_t bytes = 0;
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  double node_gbs = 0;
  std::optional<double> in_place_us;  ///< A second opinion.
  std::optional<double> predicted_gbs;
  std::string ran;
  std::string verdict;
  std::string busiest_link;
};

/// The measurements that differ only in size.
struct Series {
  std::string collective;
  std::string algo;
  std::string order;
  std::string type;
  std::string op;
  std::string means;  ///< Its pacing, and its transport, memory and path if it names them.
  int nodes = 0;
  int ranks = 0;                ///< Zero if a log has lost its list of them.
  std::vector<Sample> samples;  ///< By size, and never empty. Size zero is left out.

  [[nodiscard]] int per_node() const { return ranks / nodes; }
  [[nodiscard]] const Sample& peak() const;
  [[nodiscard]] const Sample* at(std::size_t bytes) const;
  /// Whether it goes far enough to show what the links can carry.
  [[nodiscard]] bool levels_off() const;
};

/// One imported run, or one launch of a sweep.
struct Job {
  std::string name;
  std::string description;
  std::string log;
  bool imported = false;
  bool ended = false;
  bool stopped = false;   ///< It failed or hung.
  bool wrong = false;     ///< It computed wrong values.
  bool separate = false;  ///< Its log has a finding that one launch ran several tests.
  Record config = Record::object();
  std::vector<std::string> hosts;
  std::vector<std::string> warnings;  ///< NCCL's.
  std::optional<nccl::Wiring> wiring;
  std::optional<double> line_gbs;  ///< A sweep's own figure for what one node can send.
  std::vector<Series> series;

  /// A value of the configuration as text, or nothing.
  [[nodiscard]] std::string setting(const char* key) const;
  [[nodiscard]] int number(const char* key, int otherwise = 0) const;
  [[nodiscard]] int per_node() const { return std::max(1, number("ppn")); }
  /// In lower case, if the log says which NCCL chose or was forced to use.
  [[nodiscard]] std::string algorithm_at(const Sample& sample) const;
  /// Whether its hosts are one NVLink domain, or containers on one machine.
  [[nodiscard]] bool joined_by_nvlink() const { return wiring && wiring->nvlink_edges > 0; }
};

/// Throws InputError.
std::vector<Job> jobs_of(const std::vector<Record>& records);

/// `17.5 us`, `2.20 ms`, `1.26 s`.
std::string format_time(double microseconds);

/// The command that runs a job's test again with these sizes, such as "-b 8 -e 64K", and with a variable if
/// one is given. Empty for a sweep.
std::string rerun(const Job& job, const std::vector<std::string>& hosts, const std::string& sizes,
                  const std::string& variable = "");
/// "-b 4M -e 16M -f 2".
std::string size_options(std::size_t least, std::size_t most);

}  // namespace fabricprobe::explain
