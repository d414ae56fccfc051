#include "simulation/cluster.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <queue>
#include <span>

#include "fabricprobe/assess/coverage.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/journal/journal.hpp"

namespace simulation {

using fabricprobe::PairResult;
using fabricprobe::Probe;

namespace {

constexpr double payload_share = 0.96;
constexpr double retransmission_seconds = 0.2;

}  // namespace

Cluster::Cluster(const Wiring& wiring, std::uint64_t seed, std::vector<int> hosts, int per_node)
    : health(wiring.links.size()),
      wiring_(wiring),
      random_(seed),
      phase_(2 * uniform()),
      per_node_(per_node),
      hosts_(std::move(hosts)) {
  if (hosts_.empty()) {
    hosts_.resize(wiring.hosts());
    std::iota(hosts_.begin(), hosts_.end(), 0);
  }
  random_.shuffle(hosts_);
  for (const int host : std::exchange(hosts_, {})) {
    const std::string name = Wiring::host_name(host);
    constexpr std::size_t memory = std::size_t{1} << 40U;
    for (int place = 0; place < per_node; ++place) {
      hosts_.push_back(host);
      rails_.push_back(place % wiring.shape.rails);
      ranks_.push_back({.host = name,
                        .kernel = name,
                        .cpus = {place},
                        .machine_memory = memory,
                        .process_memory = memory,
                        .network = name});
    }
  }
}

double Cluster::uniform() {
  return (static_cast<double>(random_.next() >> 11U) + 1) * 0x1p-53;
}

/// A factor on a time.
double Cluster::jitter() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  const double factor = 1 / (1 + (noise * radius * std::cos(2 * std::numbers::pi * uniform())));
  return uniform() < spoilt ? factor * (1 + (2 * uniform())) : factor;
}

std::vector<int> Cluster::path(int from_rank, int to_rank) const {
  const int from = wiring_.adapter(hosts_[from_rank], rails_[from_rank]);
  const int to = wiring_.adapter(hosts_[to_rank], rails_[to_rank]);
  if (routes == Routes::tables) return wiring_.path(from, to);
  return wiring_.path(from, to, coll::mix(coll::mix(from, to), routes == Routes::adaptive ? probes_ : 0));
}

bool Cluster::connects(int a, int b) const {
  const auto works = [&](int link) { return health[link].share > 0; };
  return std::ranges::all_of(path(a, b), works) && std::ranges::all_of(path(b, a), works);
}

/// MPI finds a way on any rail that has one. The largest island goes on.
void Cluster::find_lost() {
  std::vector<int> island(ranks_.size());
  std::iota(island.begin(), island.end(), 0);
  for (int rail = wiring_.shape.rails - 1; rail >= 0; --rail) {
    std::ranges::fill(rails_, rail);
    for (int a = 0; a < std::ssize(ranks_); ++a) {
      for (int b = 0; b < a; ++b) {
        const auto [first, second] = std::minmax({island[a], island[b]});
        if (first != second && connects(a, b)) std::ranges::replace(island, second, first);
      }
    }
  }
  const int largest = std::ranges::max(island, {}, [&](int own) { return std::ranges::count(island, own); });
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    ranks_[rank].lost = island[rank] != largest;
    if (ranks_[rank].lost && name_service) ranks_[rank].island = coll::WorldRank(island[rank]);
  }
}

double Cluster::true_gbs(int link) const {
  return payload_share * wiring_.links[link].gbs * health[link].share;
}

double Cluster::capacity(int link) const {
  const double flap = health[link].flap;
  const bool resting = flap > 0 && static_cast<int>((seconds + phase_) / flap) % 2 == 0;
  return 1e9 * (resting ? payload_share * wiring_.links[link].gbs : true_gbs(link));
}

/// The link that leaves its flows the least comes first, and sets their rates.
std::vector<double> Cluster::fair_rates(const std::vector<Flow>& flows) const {
  std::vector<std::pair<int, std::size_t>> crossings;  // Links and flows, sorted.
  std::vector<double> used(health.size());
  std::vector<int> users(health.size());
  for (std::size_t i = 0; i < flows.size(); ++i) {
    for (const int link : flows[i].left > 0 ? std::span(flows[i].links) : std::span<const int>()) {
      crossings.emplace_back(link, i);
      ++users[link];
    }
  }
  std::ranges::sort(crossings);
  const auto share = [&](int link) { return (capacity(link) - used[link]) / users[link]; };
  using Offer = std::pair<double, int>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (const auto& [link, flow] : crossings) offers.emplace(share(link), link);

  std::vector<double> rates(flows.size());
  while (!offers.empty()) {
    const auto [offered, link] = offers.top();
    offers.pop();
    if (users[link] == 0) continue;
    if (share(link) > offered) {
      offers.emplace(share(link), link);
      continue;
    }
    for (const auto& [own, flow] :
         std::ranges::equal_range(crossings, link, {}, &std::pair<int, std::size_t>::first)) {
      if (rates[flow] > 0) continue;
      rates[flow] = offered;
      for (const int crossed : flows[flow].links) {
        used[crossed] += offered;
        --users[crossed];
      }
    }
  }
  return rates;
}

void Cluster::carry(std::vector<Flow>& flows) {
  const bool flapping = std::ranges::any_of(health, [](const Health& own) { return own.flap > 0; });
  const double start = seconds;
  while (std::ranges::any_of(flows, [](const Flow& flow) { return flow.left > 0; })) {
    const std::vector<double> rates = fair_rates(flows);
    double step = flapping ? 0.05 : 1e9;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      if (flows[i].left > 0) step = std::min(step, 1.000001 * flows[i].left / rates[i]);
    }
    // Flows that end at nearly the same time do so in one step, or a thousand would take too long.
    step = std::max(step, std::min(0.05, 0.01 * (seconds - start)));
    for (std::size_t i = 0; i < flows.size(); ++i) {
      if (flows[i].left <= 0) continue;
      flows[i].took = seconds - start + std::min(step, flows[i].left / rates[i]);
      flows[i].left -= step * rates[i];
    }
    seconds += step;
  }
}

PairResult Cluster::echo(const Probe::Pair& pair) {
  double survives = 1;
  const std::vector<int> there = path(pair.from, pair.to);
  for (const std::vector<int>& way : {there, path(pair.to, pair.from)}) {
    for (const int link : way) survives *= 1 - health[link].loss;
  }
  const bool lags = hosts_[pair.from] == laggard || hosts_[pair.to] == laggard;
  const double one_way =
      (1e-6 + (hop_seconds * static_cast<double>(there.size()))) * (lags ? 9 : 1) * jitter();
  const bool stalls = uniform() > std::pow(survives, pair.messages) || uniform() < spoilt / 2;
  return {PairResult::Outcome::timed, one_way, stalls ? retransmission_seconds : 1e-3 * uniform()};
}

std::vector<PairResult> Cluster::run(const Probe& probe) {
  std::vector<PairResult> results(probe.pairs.size());
  std::vector<Flow> flows(probe.pairs.size());
  double wait = 0.03;
  ++probes_;
  for (std::size_t i = 0; const Probe::Pair& pair : probe.pairs) {
    if (!connects(pair.from, pair.to)) {
      wait = probe.deadline;
    } else if (probe.bytes == 0) {
      wait = std::max(wait, (results[i] = echo(pair)).longest);
    } else {
      flows[i] = {path(pair.from, pair.to), static_cast<double>(probe.bytes) * pair.messages};
      bytes_sent_[wiring_.adapter(hosts_[pair.from], rails_[pair.from])] += flows[i].left;
      for (const int link : flows[i].links)
        flows[i].left *= 1 + (40 * health[link].loss * uniform());  // What is sent again.
      flows[i].left = std::max(1.0, flows[i].left - (burst_seconds * capacity(flows[i].links.front()) /
                                                     health[flows[i].links.front()].share));
    }
    ++i;
  }
  carry(flows);
  seconds += wait;
  for (std::size_t i = 0; i < flows.size(); ++i) {
    if (flows[i].took <= 0) continue;
    const double took = (flows[i].took + 5e-6) * jitter();
    const double each = took / probe.pairs[i].messages;
    results[i] = {
        .outcome = PairResult::Outcome::timed, .seconds = each, .sustained_seconds = each, .ended = took};
  }
  return results;
}

std::vector<fabricprobe::SurveyAnswer> Cluster::survey(const fabricprobe::Survey& survey) {
  std::vector<fabricprobe::SurveyAnswer> answers(survey.ranks.size());
  for (std::size_t i = 0; const int rank : survey.ranks) {
    fabricprobe::SurveyAnswer& own = answers[i++];
    for (int rail = 0; shows_port_rates && rail < wiring_.shape.rails; ++rail) {
      fabricprobe::HostAdapter& adapter = own.inventory.adapters.emplace_back();
      adapter.name = fmt::format("mlx5_{}", rail);
      adapter.pcie.pci = fmt::format("0000:{:02x}:00.0", rail + 1);
      const int cable = wiring_.nodes[wiring_.adapter(hosts_[rank], rail)].out.front();
      adapter.model = fmt::format("An adapter of {} GB/s", wiring_.links[cable].gbs);
      adapter.ports = {{.state = "active", .link_layer = "InfiniBand", .rate_gbs = wiring_.links[cable].gbs}};
    }
    for (int rail = 0; survey.topic == fabricprobe::Survey::Topic::traffic && rail < wiring_.shape.rails;
         ++rail)
      own.bytes_sent[fmt::format("mlx5_{}:1", rail)] = bytes_sent_[wiring_.adapter(hosts_[rank], rail)];
    for (const std::size_t bytes : survey.sizes) {
      own.work.copy_us.push_back(1e6 * work_seconds(rank, false, static_cast<double>(bytes)) * jitter());
      own.work.sum_us.push_back(1e6 * work_seconds(rank, true, static_cast<double>(bytes)) * jitter());
    }
  }
  return answers;
}

std::vector<fabricprobe::DeviceStatus> Cluster::open_devices(const fabricprobe::DevicePlan& plan) {
  for (int rank = 0; const auto& choice : plan.choices) {
    const int own = one_adapter ? 0 : rank % per_node_ % wiring_.shape.rails;
    rails_[rank++] = choice.adapter.empty() ? own : choice.adapter.back() - '0';
  }
  return std::vector<fabricprobe::DeviceStatus>(ranks_.size());
}

Printed Cluster::isolate(const fabricprobe::NetworkSource& knowledge, bool matrix, const std::string& out) {
  find_lost();
  fabricprobe::IsolateRequest request;
  request.network = knowledge;
  request.hardware.prefer_rails = true;
  request.matrix = matrix;
  request.out = out;
  fabricprobe::Console console("fabric-isolate", /*json=*/true);
  testing::internal::CaptureStdout();
  run_isolation(request, *this, console);
  const std::string output = testing::internal::GetCapturedStdout();

  Printed printed;
  for (const std::string_view line : fabricprobe::split(output, "\n")) {
    if (line.starts_with(R"({"kind":"finding")")) printed.findings.push_back(Json::parse(line));
    if (line.starts_with(R"({"kind":"summary")")) printed.summary = Json::parse(line);
  }
  if (out.empty()) return printed;
  const fabricprobe::Runs runs = fabricprobe::read_journals({out});
  const fabricprobe::Coverage coverage(runs);
  for (int link = 0; link < std::ssize(wiring_.links); ++link) {
    const std::string name = wiring_.name(link);
    if (coverage.would_find({.cause = "slow-link", .links = {name}})) printed.passed_links.insert(name);
  }
  return printed;
}

}  // namespace simulation
