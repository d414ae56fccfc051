#pragma once

#include <set>

#include "fabricprobe/isolate/isolate.hpp"
#include "simulation/wiring.hpp"
#include "support/json.hpp"

namespace simulation {

/// Of one direction of a cable.
struct Health {
  double share = 1;  ///< Of its rate. Zero is dead.
  double loss = 0;   ///< Of its packets.
  double flap = 0;   ///< If not zero, it has that share only in every other span of so many seconds.
};

/// What fabric-isolate printed with --json.
struct Printed {
  Records findings;
  Json summary;
  std::set<std::string> passed_links;  ///< As its journal has them.
};

enum class Routes : std::uint8_t {
  tables,
  hashed,    ///< Each pair keeps one way, which nobody is told.
  adaptive,  ///< Each pair takes another way in each probe.
};

/// Ranks on some hosts. Flows share links max-min fairly, and time
/// passes as they do. Every reading is noisy, and a few are spoilt as by a busy processor.
class Cluster final : public fabricprobe::Cluster {
 public:
  /// All hosts in a random order, unless `hosts` says which.
  Cluster(const Wiring& wiring, std::uint64_t seed, std::vector<int> hosts = {}, int per_node = 1);

  /// What a link carries while its fault is on, in GB/s.
  [[nodiscard]] double true_gbs(int link) const;
  Health& operator[](const std::string& link) { return health[wiring_.link_named(link)]; }
  /// Runs fabric-isolate, with its default options.
  Printed isolate(const fabricprobe::NetworkSource& knowledge, bool matrix = false,
                  const std::string& out = "");

  [[nodiscard]] const std::vector<fabricprobe::RankInfo>& ranks() const override { return ranks_; }
  fabricprobe::TrialResult run(const fabricprobe::Trial& trial) override;
  std::vector<fabricprobe::PairResult> run(const fabricprobe::Probe& probe) override;
  std::vector<fabricprobe::SurveyAnswer> survey(const fabricprobe::Survey& survey) override;
  std::vector<fabricprobe::DeviceStatus> open_devices(const fabricprobe::DevicePlan& plan) override;

  std::vector<Health> health;  ///< By link.
  Routes routes = Routes::tables;
  bool shows_port_rates = true;
  double noise = 0.02;
  double spoilt = 0.005;          ///< The share of readings.
  double hop_seconds = 0.15e-6;   ///< That each link adds to a message's latency.
  double burst_seconds = 0;       ///< So much of a stream, at the full rate, passes at once.
  bool name_service = true;       ///< Whether lost ranks can say who else they hear.
  int laggard = -1;               ///< A host that is slow to answer.
  std::map<int, double> sum_gbs;  ///< Of a core, by host, where that is not 5.
  bool one_adapter = false;       ///< MPI puts all of a host's ranks on the first, and not each on its own.
  double seconds = 0;             ///< So far.

 private:
  struct Flow {
    std::vector<int> links;
    double left = 0;  ///< Bytes.
    double took = 0;
  };

  [[nodiscard]] std::vector<int> path(int from_rank, int to_rank) const;
  [[nodiscard]] bool connects(int a, int b) const;
  [[nodiscard]] double capacity(int link) const;
  [[nodiscard]] std::vector<double> fair_rates(const std::vector<Flow>& flows) const;
  [[nodiscard]] double work_seconds(int rank, bool sums, double bytes) const;
  [[nodiscard]] double time_of(const fabricprobe::Trial& trial, const coll::Schedule& schedule) const;
  void find_lost();
  void carry(std::vector<Flow>& flows);
  fabricprobe::PairResult echo(const fabricprobe::Probe::Pair& pair);
  double uniform();
  double jitter();

  const Wiring& wiring_;
  coll::Random random_;
  double phase_;
  std::uint64_t probes_ = 0;
  int per_node_;
  std::map<int, double> bytes_sent_;                        ///< By adapter.
  std::map<std::string, std::pair<double, double>> timed_;  ///< Points, whole and as transfers.
  std::vector<int> hosts_;                                  ///< By rank.
  std::vector<int> rails_;                                  ///< That each uses now.
  std::vector<fabricprobe::RankInfo> ranks_;
};

}  // namespace simulation
