// fabric-isolate on fabrics, knowledge and faults of every kind. With FABRICPROBE_TRIAL=N it tells of one
// trial.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "fabricprobe/base/process.hpp"
#include "simulation/faults.hpp"
#include "support/scratch_dir.hpp"

namespace simulation {
namespace {

enum Knowledge : std::uint8_t { tables, cabling, slurm, nothing, stale };
constexpr std::array knowledge_names{"cabling and tables", "cabling", "Slurm's tree", "nothing",
                                     "stale tables"};
constexpr std::array ailment_names{"slow", "one-way", "lossy", "flapping", "dead"};
constexpr std::array place_names{"host", "cable", "leaf", "spine", "everything"};

struct Score {
  int healthy = 0;
  int alarms = 0;  ///< Healthy trials with any finding.
  int faulty = 0;
  int failed = 0;
  int passed = 0;
  int faults = 0;
  int exact = 0;
  int accused = 0;  ///< Trials that accuse a healthy part outright.
};

std::set<std::string> names_in(const Json& finding, const char* key) {
  return finding.value(key, std::set<std::string>());
}

class Trial {
 public:
  explicit Trial(int number)
      : knowledge_(static_cast<Knowledge>(number % knowledge_names.size())),
        random_(number),
        wiring_(draw_shape()),
        hosts_(draw_hosts()),
        cluster_(wiring_, random_.next(), hosts_) {
    cluster_.noise = 0.01 * static_cast<double>(1 + random_.below(4));
    cluster_.name_service = knowledge_ != slurm;
    if (random_.below(2) == 0) wiring_.reroute(100, random_.below(2) == 0, random_);
    const fabricprobe::NetworkSource told = tell();
    if (knowledge_ == stale)
      wiring_.reroute(random_.below(2) == 0 ? 100 : 20, random_.below(2) == 0, random_);
    plant_faults();
    printed_ = cluster_.isolate(told);
  }

  void add_to(std::map<Knowledge, Score>& scores) const {
    Score& score = scores[knowledge_];
    score.accused += accuses_the_healthy() ? 1 : 0;
    if (faults_.empty()) {
      ++score.healthy;
      score.alarms += printed_.findings.empty() ? 0 : 1;
      return;
    }
    ++score.faulty;
    score.failed += printed_.summary["result"] == "fail" ? 1 : 0;
    score.passed += printed_.summary["result"] == "pass" ? 1 : 0;
    for (const Planted& fault : faults_) {
      ++score.faults;
      score.exact += is_named(fault) ? 1 : 0;
    }
  }

  [[nodiscard]] bool is_wrong() const {
    return accuses_the_healthy() ||
           (faults_.empty() ? !printed_.findings.empty() : printed_.summary["result"] == "pass");
  }

  [[nodiscard]] std::string story() const {
    const auto& [pods, leaves, hosts, uplinks, rails] = wiring_.shape;
    std::string text = fmt::format("{}; pods={} leaves={} hosts={} uplinks={} rails={}; hosts {}; {:.0f} s\n",
                                   knowledge_names.at(knowledge_), pods, leaves, hosts, uplinks, rails,
                                   hosts_, cluster_.seconds);
    for (const Planted& fault : faults_) {
      text += fmt::format("  {} {} {} {}{}\n", ailment_names.at(static_cast<int>(fault.ailment)),
                          place_names.at(static_cast<int>(fault.place)), fault.names, fault.adapter,
                          is_named(fault) ? "" : " (not named)");
    }
    for (const Json& finding : printed_.findings) {
      text += fmt::format("  {}{}: {}\n", finding.value("proven", false) ? "proven " : "",
                          finding.value("cause", ""), finding.value("evidence", ""));
    }
    return text + fmt::format("  {}: {}\n", printed_.summary.value("result", ""),
                              printed_.summary["unchecked"].dump());
  }

 private:
  Shape draw_shape() {
    Shape shape{.rails = random_.below(4) == 0 ? 8 : 1};
    shape.pods = random_.below(3) == 0 ? 3 : 1;
    shape.leaves = shape.pods > 1 ? 2 : 3 + static_cast<int>(random_.below(4));
    shape.hosts = shape.rails == 1 && random_.below(2) == 0 ? 8 : 4;
    shape.uplinks = shape.hosts / std::array{1, 2, 4}.at(random_.below(3));
    return shape;
  }

  /// All, or about three in four.
  std::vector<int> draw_hosts() {
    const bool ragged = random_.below(2) == 0;
    std::vector<int> hosts;
    for (int host = 0; host < wiring_.hosts(); ++host) {
      if (!ragged || random_.below(4) > 0 || host == 0 || host + 1 == wiring_.hosts()) hosts.push_back(host);
    }
    return hosts;
  }

  fabricprobe::NetworkSource tell() {
    if (knowledge_ == nothing) return {};
    if (knowledge_ == slurm) return {.topology = dir_.write("topology.conf", wiring_.topology_conf())};
    return {.topology = dir_.write("ibnetdiscover.txt", wiring_.ibnetdiscover()),
            .routes = knowledge_ == cabling ? "" : dir_.write("dump_fts.txt", wiring_.dump_fts())};
  }

  /// None, one of any kind, or several of hosts and cables.
  void plant_faults() {
    const int count = std::array{0, 1, 1, 1, 1, 2, 3}.at(random_.below(7));
    for (int i = 0; i < count; ++i) {
      const auto ailment = static_cast<Ailment>(random_.below(ailment_names.size()));
      const auto place = static_cast<Place>(random_.below(count > 1 ? 2 : place_names.size()));
      faults_.push_back(plant(ailment, place, wiring_, hosts_, cluster_, random_));
    }
  }

  [[nodiscard]] bool is_guilty(const std::string& name, const std::string& adapter) const {
    return std::ranges::any_of(faults_, [&](const Planted& fault) {
      return fault.place == Place::everything ||
             (fault.names.contains(name) &&
              (fault.adapter.empty() || adapter.empty() || fault.adapter == adapter));
    });
  }

  [[nodiscard]] bool accuses_the_healthy() const {
    for (const std::string& command : names_in(printed_.summary, "drain")) {
      if (!is_guilty(command.substr(command.find('=') + 1, 4), "")) return true;
    }
    for (const Json& finding : printed_.findings) {
      for (const char* key : {"hosts", "links", "switches"}) {
        for (const std::string& name : names_in(finding, key)) {
          if (finding.value("proven", false) && !is_guilty(name, finding.value("adapter", ""))) return true;
        }
      }
    }
    return false;
  }

  /// A finding suspects that part and no other.
  [[nodiscard]] bool is_named(const Planted& fault) const {
    return std::ranges::any_of(printed_.findings, [&](const Json& finding) {
      const std::string cause = finding["cause"];
      if (fault.place == Place::everything) return cause.ends_with("-fabric");
      std::set<std::string> named = names_in(finding, "switches");
      named.merge(names_in(finding, "links"));
      // A switch's finding lists the hosts that are of no use for it.
      if (!cause.ends_with("-switch")) named.merge(names_in(finding, "hosts"));
      return !named.empty() && std::ranges::includes(fault.names, named) &&
             (fault.adapter.empty() || finding.value("adapter", "") == fault.adapter);
    });
  }

  Knowledge knowledge_;
  coll::Random random_;
  ScratchDir dir_;
  Wiring wiring_;
  std::vector<int> hosts_;
  Cluster cluster_;
  std::vector<Planted> faults_;
  Printed printed_;
};

std::map<Knowledge, Score> run_trials(int count) {
  std::map<Knowledge, Score> scores;
  for (int number = 0; number < count; ++number) {
    const Trial trial(number);
    EXPECT_FALSE(trial.is_wrong()) << number << ": " << trial.story();
    trial.add_to(scores);
  }
  return scores;
}

TEST(Scoreboard, TheFirstTrialsAreJudgedRight) {
  EXPECT_GT(run_trials(300).at(tables).exact, 0);
}

TEST(Scoreboard, NoHealthyPartIsAccusedAndNoFaultPasses) {
  if (const std::string one = fabricprobe::environment("FABRICPROBE_TRIAL"); !one.empty())
    GTEST_SKIP() << Trial(std::stoi(one)).story();

  std::map<Knowledge, Score> scores = run_trials(5000);
  fmt::print(
      "| Known | Healthy trials | With a finding | Faulty trials | `fail` | `incomplete` | `pass` | Faults "
      "named exactly | Accused outright |\n");
  for (const auto& [knowledge, s] : scores) {
    fmt::print("| {} | {} | {} | {} | {} | {} | {} | {:.1f}% | {} |\n", knowledge_names.at(knowledge),
               s.healthy, s.alarms, s.faulty, s.failed, s.faulty - s.failed - s.passed, s.passed,
               100.0 * s.exact / s.faults, s.accused);
  }
  EXPECT_GE(scores[tables].exact, 0.95 * scores[tables].faults);
}

}  // namespace
}  // namespace simulation
