// Real users' files, and fabrics too large to keep in the project.
#include <gmock/gmock.h>

#include <set>

#include "fabricprobe/audit/audit.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/render/text.hpp"
#include "fabricprobe/topology/table_routing.hpp"
#include "support/json.hpp"
#include "support/routes.hpp"

namespace fabricprobe {
namespace {

class Corpus : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_CORPUS(); }

  /// The manifest's files in one folder, each with its expected figures.
  static std::map<std::string, std::map<std::string, std::string>> manifest(const std::string& folder) {
    std::map<std::string, std::map<std::string, std::string>> files;
    for (const auto& row : read_tsv(corpus("public/manifest.tsv"))) {
      if (!row.at("file").starts_with(folder + "/")) continue;
      for (const std::string_view pair : split(row.at("expected"))) {
        const std::size_t equals = pair.find('=');
        files[corpus("public/" + row.at("file"))][std::string(pair.substr(0, equals))] =
            pair.substr(equals + 1);
      }
    }
    EXPECT_FALSE(files.empty()) << folder;
    return files;
  }

  static std::vector<std::string> fabrics() {
    std::vector<std::string> folders;
    for (const auto& entry : std::filesystem::directory_iterator(corpus("fabrics"))) {
      if (exists(entry.path() / "paths.tsv")) folders.push_back(entry.path().string() + "/");
    }
    EXPECT_FALSE(folders.empty());
    return folders;
  }
};

TEST_F(Corpus, TopologiesGiveTheManifestsCounts) {
  for (const char* folder : {"ibnetdiscover", "ibnetdiscover-p", "iblinkinfo", "slurm-conf", "scontrol"}) {
    for (const auto& [name, expected] : manifest(folder)) {
      const std::string& file = name;
      SCOPED_TRACE(file);
      if (expected.contains("links") && expected.at("links") == "0") {
        EXPECT_THAT(message_of([&] { network_of(file); }), testing::HasSubstr(file));
        continue;
      }
      if (file.ends_with("exporter-test2.txt")) {  // It gives one port two different peers.
        EXPECT_THAT(message_of([&] { network_of(file); }), testing::HasSubstr("cabled to both"));
        continue;
      }
      const Json fabric = json(summarise(network_of(file)).record);
      for (const auto& [theirs, ours] : {std::pair{"hosts", "hosts"},
                                         {"switches", "switches"},
                                         {"links", "cables"},
                                         {"blocks", "blocks"}}) {
        if (expected.contains(theirs)) EXPECT_EQ(fabric[ours].dump(), expected.at(theirs)) << ours;
      }
      if (expected.contains("leaf_groups"))
        EXPECT_EQ(std::to_string(fabric["leaves"].size()), expected.at("leaf_groups"));
    }
  }
}

TEST_F(Corpus, ADumpAndItsSitesNameMapGiveTheSitesLeaves) {
  const auto leaves_of = [](const Network& network) {
    std::set<std::set<std::string>> leaves;
    const Json summary = json(summarise(network).record);
    for (const Json& leaf : summary["leaves"]) {
      std::set<std::string> hosts = leaf["hosts"];
      std::erase_if(hosts,
                    [](const std::string& host) { return host.starts_with("H-"); });  // Not in the map.
      leaves.insert(hosts);
    }
    return leaves;
  };
  const Network dump = load_network({.topology = corpus("measured/topology/x5-unnamed.ibnd"),
                                     .node_name_map = corpus("measured/topology/x5.map")},
                                    ignore);
  EXPECT_EQ(dump.fabric().endpoints().size(), 89);
  EXPECT_EQ(leaves_of(dump).size(), 6);
  EXPECT_EQ(leaves_of(dump), leaves_of(network_of(corpus("measured/topology/x5.conf"))));
}

TEST_F(Corpus, RealFabricsHaveTheirLevels) {
  // Six leaves of the first have no hosts. In the second, whole clusters hang from leaves by a cable or two.
  for (const auto& [file, levels] : {std::pair{"ibnetdiscover/putty-director-hdr.txt", "[160,160,80]"},
                                     {"ibnetdiscover-p/plafrim.txt", "[6,3]"}})
    EXPECT_EQ(json(summarise(network_of(corpus("public/") + file)).record)["switches_by_level"].dump(),
              levels);
}

TEST_F(Corpus, NoRealFabricIsSaidToLackASwitch) {
  for (const char* folder : {"ibnetdiscover", "ibnetdiscover-p", "iblinkinfo"}) {
    for (const auto& [file, expected] : manifest(folder)) {
      if (expected.at("links") == "0" || file.ends_with("exporter-test2.txt")) continue;
      for (const Finding& finding : audit_fabric(network_of(file), {}, nullptr).findings)
        EXPECT_NE(finding.cause->name, "missing-switch") << file;
    }
  }
}

TEST_F(Corpus, HostfilesGiveTheManifestsCounts) {
  for (const auto& [file, expected] : manifest("hostfile")) {
    EXPECT_EQ(std::to_string(read_hostfile(read_source(file)).size()), expected.at("hosts")) << file;
  }
}

TEST_F(Corpus, RealTablesGiveTheManifestsPathLengths) {
  for (const auto& [file, expected] : manifest("lfts")) {
    const Network network = network_of(replaced(file, "/lfts/", "/ibnetdiscover-p/"), file);
    const auto& routing = dynamic_cast<const TableRouting&>(network.routing());
    std::map<std::string, int> pairs;
    Route route;
    for (const EndpointId from : ids<EndpointId>(network.fabric().endpoints())) {
      for (const EndpointId to : ids<EndpointId>(network.fabric().endpoints())) {
        if (from == to) continue;
        const bool arrived = routing.follow(from, to, route) == TableRouting::Outcome::arrived;
        ++pairs[arrived ? std::to_string(route.size() - 1) : "unroutable"];
      }
    }
    std::string found;
    for (const auto& [switches, count] : pairs)
      found += fmt::format("{}{}:{}", found.empty() ? "" : ",", switches, count);
    EXPECT_EQ(found, expected.at("ordered_ca_pairs_by_switches_crossed")) << file;
  }
}

TEST_F(Corpus, EveryTracedPathMatchesInEveryFormat) {
  for (const std::string& folder : fabrics()) {
    for (const char* topology :
         {"ibnetdiscover.txt", "ibnetdiscover-p.txt", "iblinkinfo.txt", "iblinkinfo-l.txt"}) {
      for (const char* tables : {"dump_fts.txt", "opensm-lfts.dump"}) {
        expect_traced_paths(network_of(folder + topology, folder + tables), folder + "paths.tsv");
      }
    }
  }
}

TEST_F(Corpus, AuditNamesEachPlantedFaultOnceAndNothingElse) {
  const std::map<std::string, std::vector<std::string>> planted{
      {"qdr180-degraded",
       {"slow-cable e05:23", "slow-cable e07:30", "slow-cable c162:1", "port-errors e09:28"}},
      {"qdr180-down", {"missing-cable e03:19"}},
      {"small16-degraded", {"slow-cable e01:7", "slow-cable e03:5", "slow-cable c014:1"}},
      {"small16-down", {"missing-cable e02:6"}}};
  for (const std::string& folder : fabrics()) {
    const std::string name = std::filesystem::path(folder).parent_path().filename();
    for (const char* topology : {"ibnetdiscover.txt", "iblinkinfo.txt"}) {
      std::vector<std::string> found;
      for (const Finding& finding :
           audit_fabric(network_of(folder + topology, folder + "dump_fts.txt"),
                        read_port_counters(read_source(folder + "ibqueryerrors.txt")), nullptr)
               .findings) {
        found.push_back(std::string(finding.cause->name) + " " + finding.links.at(0));
      }
      EXPECT_THAT(found, testing::UnorderedElementsAreArray(
                             planted.contains(name) ? planted.at(name) : std::vector<std::string>()))
          << name << " " << topology;
    }
  }
}

}  // namespace
}  // namespace fabricprobe
