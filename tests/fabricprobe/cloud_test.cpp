// The topologies that Ethernet and cloud users have, and flows that are hashed.
#include <gmock/gmock.h>

#include "coll/algorithms/catalog.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/order/advice.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "support/files.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class Cloud : public testing::Test {
 protected:
  /// The hosts of each leaf.
  std::vector<std::string> leaves(const NetworkSource& source) {
    network = load_network(source, [&](const std::string& remark) { remarks += remark; });
    std::map<std::string, std::vector<std::string>> by_leaf;
    for (const Host& host : network->fabric().hosts()) {
      for (const EndpointId port : host.endpoints)
        by_leaf[network->fabric()[network->fabric()[port].leaf].name].push_back(host.name);
    }
    std::vector<std::string> found;
    for (auto& [leaf, hosts] : by_leaf) {
      std::ranges::sort(hosts);
      found.push_back(fmt::format("{}", fmt::join(hosts, " ")));
    }
    return found;
  }

  std::vector<std::string> leaves_in(const std::string& text) {
    return leaves({.topology = dir.write("file", text)});
  }

  std::vector<long> leaf_sizes(const std::string& file) {
    std::vector<long> sizes;
    for (const std::string& leaf : leaves({.topology = file})) sizes.push_back(std::ssize(split(leaf)));
    return sizes;
  }

  long hops(const std::string& from, const std::string& to) {
    const Fabric& fabric = network.value().fabric();
    const std::vector<HostId> ends = fabric.resolve({from, to});
    Route route;
    network.value().routing().trace_connection(fabric[ends[0]].endpoints[0], fabric[ends[1]].endpoints[0], 0,
                                               route);
    return std::ssize(route);
  }

  static std::string sample(const std::string& name) {
    return FABRICPROBE_SOURCE_DIR "/tests/fuzz/seeds/cloud/" + name;
  }

  ScratchDir dir;
  std::optional<Network> network;
  std::string remarks;
};

TEST_F(Cloud, AwsListsItsNetworkNodesFromTheTopAndPagesMayFollowEachOther) {
  EXPECT_THAT(leaves({.topology = sample("aws.json")}), ElementsAre("i-01 i-04", "i-02", "i-03"));
  EXPECT_THAT((std::array{hops("i-01", "i-04"), hops("i-01", "i-02"), hops("i-01", "i-03")}),
              ElementsAre(2, 4, 6));
  EXPECT_TRUE(network.value().routing().hashes());
  const std::string page = read_file(sample("aws.json"));
  EXPECT_THAT(leaves_in(page + replaced(page, "i-0", "i-1")),
              ElementsAre("i-01 i-04 i-11 i-14", "i-02 i-12", "i-03 i-13"));
  EXPECT_THAT(message_of([&] { leaves_in(page.substr(0, page.size() / 2)); }), HasSubstr("is damaged"));
}

TEST_F(Cloud, InstancesTakeTheirHostNamesFromTheMap) {
  EXPECT_THAT(
      leaves({.topology = sample("aws.json"), .node_name_map = dir.write("map", "i-01 gpu1\ni-04\tgpu4\n")}),
      ElementsAre("gpu1 gpu4", "i-02", "i-03"));
}

TEST_F(Cloud, KubernetesLabelsOfEachSchemeGiveTheLeavesAndUnlabelledNodesAreReported) {
  const std::string gke = read_file(sample("nodes.json"));
  for (const auto& [leaf, above] :
       {std::pair("cloud.google.com/gce-topology-subblock", "cloud.google.com/gce-topology-block"),
        {"topology.k8s.aws/network-node-layer-3", "topology.k8s.aws/network-node-layer-2"},
        {"network.topology.nvidia.com/leaf", "network.topology.nvidia.com/spine"}}) {
    const std::string text = replaced(replaced(gke, "cloud.google.com/gce-topology-subblock", leaf),
                                      "cloud.google.com/gce-topology-block", above);
    EXPECT_THAT(leaves_in(text), ElementsAre("gpu-a gpu-c", "gpu-b")) << leaf;
    EXPECT_THAT(std::exchange(remarks, ""), HasSubstr("1 host, which is left out: system"));
  }
  EXPECT_THAT(message_of([&] { leaves_in(replaced(gke, "gce-topology", "other")); }),
              HasSubstr("places no host"));
}

TEST_F(Cloud, RealLldpdOutputGivesTheLeavesHoweverItWasGathered) {
  const auto expected = ElementsAre("n000 n001", "n002 n003");
  for (const char* file : {"lldp/json.txt", "lldp/json0.txt"}) {
    EXPECT_THAT(leaves({.topology = data(file)}), expected);
    std::map<std::string, std::string> by_host;
    std::string host;
    std::string as_pdsh;
    for_each_line(read_source(data(file)), [&](std::string_view line, int /*number*/) {
      if (line.starts_with("n00")) {
        host = line;
        return;
      }
      by_host[host] += line;
      as_pdsh += fmt::format("{}: {}\n", host, line);
    });
    EXPECT_THAT(leaves_in(as_pdsh), expected);
    for (const auto& [name, text] : by_host) dir.write("hosts/" + name + ".json", text);
    EXPECT_THAT(leaves({.topology = dir / "hosts"}), expected);
    EXPECT_THAT(message_of([&] { leaves_in(by_host[host]); }), HasSubstr("which host it ran on"));
  }
}

TEST_F(Cloud, ATableMayHaveRailsLevelsAndHostlists) {
  EXPECT_THAT(leaves({.topology = sample("hosts.csv")}),
              ElementsAre("gpu01 gpu02", "gpu01 gpu02", "gpu03", "gpu03"));
  EXPECT_EQ(hops("gpu01", "gpu03"), 6);
  EXPECT_THAT(leaves({.topology = sample("hosts.csv"), .adapters = {"eth1"}}),
              ElementsAre("gpu01 gpu02", "gpu03"));
  EXPECT_THAT(leaves_in("a[1,3] x\nb1 y\nb2 y\n"), ElementsAre("a1 a3", "b1 b2"));
  EXPECT_THAT(leaves_in("Leaf;Host\nx;a\n;b\ny;c\n"), ElementsAre("a", "c"));
  EXPECT_THAT(remarks, HasSubstr("left out: b"));
  EXPECT_THAT(leaves_in("Racks, as of May\nhost,leaf,owner\na,x,me\nb,x,you\n"), ElementsAre("a b"));
  EXPECT_THAT(remarks, HasSubstr("'owner' is left out"));
  EXPECT_THAT(message_of([&] { leaves_in("host leaf\na x\na y\n"); }), HasSubstr("a column called rail"));
  EXPECT_THAT(message_of([&] { leaves_in("a slots=8\nb slots=8\n"); }), HasSubstr("is not a topology"));
}

TEST_F(Cloud, CorpusFilesGiveTheirGroups) {
  SKIP_WITHOUT_CORPUS();
  EXPECT_EQ(leaf_sizes(corpus("measured/topology/aws-gpu-16.json")).size(), 4);
  EXPECT_EQ(network.value().fabric().hosts().size(), 16);
  EXPECT_EQ(std::ranges::count_if(network.value().fabric().nodes(), &Node::is_switch), 1 + 2 + 4);
  EXPECT_THAT(leaf_sizes(corpus("measured/topology/gke-nodes-32.json")), UnorderedElementsAre(15, 10, 2));
  EXPECT_THAT(remarks, HasSubstr("does not place 5 hosts"));
}

Network hashing(const std::string& topology, int connections = 1) {
  return load_network({.topology = topology, .routing = RoutingModel::ecmp, .connections = connections},
                      ignore);
}

Placement on(const Network& network, const std::string& hostlist) {
  return {network.fabric().resolve(expand_hostlist(hostlist))};
}

// Only the middle round of three has two flows each way, and they share an uplink in every other draw.
TEST(Hashing, DrawsCostWhatArithmeticSays) {
  const Network network = hashing("fattree:leaves=2,hosts=2,uplinks=2,rate=10");
  const Placement placement = on(network, "n[000-003]");
  const auto schedule = coll::make_schedule(coll::Collective::alltoall, "shift", 4);
  const Prediction all = predict(Traffic(network, placement, *schedule, {coll::Collective::alltoall, 1000}),
                                 {coll::Pacing::lockstep});
  const auto lucky = std::ranges::count_if(
      all.draws, [&](double seconds) { return seconds < 1.01 * all.unhindered_seconds; });
  EXPECT_NEAR(static_cast<double>(lucky) / static_cast<double>(all.draws.size()), 0.25, 0.1);
  EXPECT_DOUBLE_EQ(all.seconds, median(all.draws));
  EXPECT_NEAR(all.seconds / all.unhindered_seconds, 4.0 / 3, 1e-9);
}

// The lab measures 0.44 of its line rate.
TEST(Hashing, MoreConnectionsGainAndTheAdviceSaysSoInNcclsTerms) {
  const auto gbs_with = [](int connections) {
    const Network network = hashing("fattree:rate=1", connections);
    return throughput_of(network, on(network, "n[000-015]"), coll::Collective::alltoall,
                         coll::Pacing::lockstep)
        .predicted_gbs;
  };
  EXPECT_NEAR(gbs_with(1), 0.44, 0.03);
  EXPECT_GT(gbs_with(8), 1.4 * gbs_with(1));
  const Network network = hashing("fattree:rate=1");
  const auto advice = [&](const char* hosts) {
    return describe_hashing(network, plan_phase(network, on(network, hosts), {}, coll::Pacing::lockstep),
                            coll::Pacing::lockstep);
  };
  EXPECT_THAT(advice("n[000-015]"),
              AllOf(HasSubstr("8 would give"), HasSubstr("NCCL_IB_QPS_PER_CONNECTION")));
  EXPECT_EQ(advice("n[000-003]"), "");
}

TEST(Hashing, TheBestOrderCrossesTheFewestLeaves) {
  const Network network = hashing("fattree:rate=1");
  const std::vector<std::string> pool = expand_hostlist("n[000,004,008,012,005,013,006,014,015]");
  EXPECT_EQ(order_hosts(pool, &network,
                        {.order = Order::best, .nodes = 7, .collective = coll::Collective::allreduce}),
            expand_hostlist("n[004-006,012-015]"));
}

}  // namespace
}  // namespace fabricprobe
