#include "fabricprobe/topology/readers.hpp"

#include <gmock/gmock.h>

#include <set>

#include "fabricprobe/render/text.hpp"
#include "fabricprobe/topology/fabric.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Fabric fabric_of(const std::string& text, const Naming& naming = {}, const Notify& notify = ignore) {
  return read_topology({"file", text}, notify).build("file", naming);
}

std::set<std::string> cables(const Fabric& fabric) {
  std::set<std::string> all;
  for (const LinkId link : ids<LinkId>(fabric.links())) {
    all.insert(
        fmt::format("{} {} {}", fabric.name(link), fabric.name(reverse(link)), fabric[link].rate.name()));
  }
  return all;
}

std::string leaf_of(const Fabric& fabric, const std::string& host) {
  return fabric[fabric[fabric[fabric.resolve({host})[0]].endpoints[0]].leaf].name;
}

TEST(Readers, AllInfiniBandFormatsGiveOneFabric) {
  const auto expected = cables(network_of(data("small16-degraded/ibnetdiscover.txt")).fabric());
  EXPECT_EQ(expected.size(), 64);
  EXPECT_TRUE(expected.contains("e01:7 s03:1 1xQDR"));
  for (const char* file : {"ibnetdiscover-p.txt", "iblinkinfo.txt", "iblinkinfo-l.txt"}) {
    EXPECT_EQ(cables(network_of(data("small16-degraded/") + file).fabric()), expected) << file;
  }
}

TEST(Readers, ATerminalCaptureGivesTheCleanResult) {
  ScratchDir dir;
  const std::string clean = read_file(data("small16/ibnetdiscover.txt"));
  std::string capture = replaced(replaced(replaced(clean, "Switch\t", "Switch"), "\t", "  "), "\n", "\r\n");
  capture = "\xEF\xBB\xBF=~=~= terminal log =~=~=\r\n[root@head ~]# ibnetdiscover -f\r\n" +
            replaced(capture, "4xQDR", "4xQDR s=4 w=2 v=4") + "[root@head ~]# ";
  EXPECT_EQ(cables(network_of(dir.write("capture", capture)).fabric()), cables(fabric_of(clean)));
}

TEST(Readers, ColourCodesAndNoBreakSpacesDoNoHarm) {
  ScratchDir dir;
  const std::string clean = read_file(data("small16-degraded/iblinkinfo.txt"));
  const std::string pasted =
      replaced(replaced(clean, " ", "\xC2\xA0"), "Switch:", "\x1B[1;31mSwitch:\x1B[0m");
  EXPECT_EQ(cables(network_of(dir.write("pasted", pasted)).fabric()), cables(fabric_of(clean)));
}

TEST(Readers, OnlyNamedAdaptersAreHosts) {
  const std::string text = read_file(data("quirks/ibnetdiscover.txt"));
  const Fabric fabric = fabric_of(text);
  ASSERT_EQ(fabric.hosts().size(), 2);
  EXPECT_EQ(fabric[fabric.resolve({"GPU1.example.org"})[0]].endpoints.size(), 2);
  EXPECT_EQ(fabric.endpoints().size(), 5);
  EXPECT_EQ(fabric.leaves().size(), 2);
  EXPECT_NE(fabric[fabric.leaves()[0]].name, fabric[fabric.leaves()[1]].name);

  const Fabric mapped = fabric_of(
      text,
      {read_node_name_map({"map", "# by port\n0x00000000000000c1 \"io1 HCA-1\"\n"}), {"HCA-*", "mlx5_1"}});
  EXPECT_EQ(mapped.hosts().size(), 3);
  EXPECT_EQ(mapped[mapped.resolve({"gpu1"})[0]].endpoints.size(), 1);
}

TEST(Readers, ATruncatedDumpIsCalledThat) {
  for (const char* file : {"ibnetdiscover.txt", "iblinkinfo.txt", "iblinkinfo-l.txt"}) {
    const std::string text = read_file(data("small16-degraded/") + file);
    for (const std::size_t length : {text.size() / 2, text.rfind('\n', text.size() * 2 / 3) + 1}) {
      EXPECT_THAT(message_of([&] { fabric_of(text.substr(0, length)); }), HasSubstr("truncated"))
          << file << " at " << length;
    }
  }
}

TEST(Readers, OtherFilesAreRecognisedForWhatTheyAre) {
  EXPECT_THAT(message_of([] { network_of(data("small16/dump_fts.txt")); }), HasSubstr("--routes"));
  EXPECT_THAT(message_of([] { fabric_of("hello\n"); }), HasSubstr("not a topology"));
  EXPECT_THAT(message_of([] { fabric_of(""); }), HasSubstr("is empty"));
  EXPECT_THAT(message_of([] { network_of(data("absent")); }), HasSubstr("No such file"));
}

TEST(Readers, SlurmsFormatsAgree) {
  const char* yaml = R"(- topology: t
  cluster_default: true
  tree:
    switches:
      - {switch: top, children: "leaf[0-1]"}
      - {switch: leaf0, nodes: "n[000-003]"}
      - {switch: leaf1, nodes: "n[004-007]"}
)";
  for (const std::string& text :
       {read_file(data("slurm16/topology.conf")), read_file(data("slurm16/scontrol-show-topology.txt")),
        std::string(yaml), std::string("SLURM_TOPOLOGY_ADDR=spine[0-3].leaf1.n005\n"),
        std::string("switchname=leaf1 \\\n  nodes=\"n[005-6]\" # two\n")}) {
    EXPECT_EQ(leaf_of(fabric_of(text), "n005"), "leaf1") << text;
  }
}

TEST(Readers, TopologyConfMayIncludeFilesAndHoldBlocks) {
  ScratchDir dir;
  dir.write("racks.conf", "BlockName=b1 Nodes=r[1-2]-u[1-2]\nBlockName=b2 Nodes=x1\nBlockSizes=4,8\n");
  const Json record = json(summarise(network_of(dir.write("topology.conf", "Include racks.conf\n"))).record);
  EXPECT_EQ(record["hosts"], 5);
  EXPECT_EQ(record["blocks"], 2);
  EXPECT_EQ(record["switches"], 0);
  EXPECT_THAT(message_of([&] { network_of(dir.write("self.conf", "Include self.conf\n")); }),
              HasSubstr("include itself"));
}

TEST(Readers, TopologyConfMayHaveACycleOrAHostOnTwoLeaves) {
  std::string remark;
  const Fabric fabric = fabric_of(
      "SwitchName=a Nodes=n1,n2\nSwitchName=b Nodes=n2\nSwitchName=s Switches=a,b,t\nSwitchName=t "
      "Switches=s\n",
      {}, [&](const std::string& text) { remark = text; });
  EXPECT_THAT(remark, HasSubstr("cycle"));
  EXPECT_EQ(fabric[fabric.resolve({"n2"})[0]].endpoints.size(), 2);
  EXPECT_THAT(message_of([] { fabric_of("SwitchName=a Nodes=n1\nSwitchName=s Switches=a,b\n"); }),
              HasSubstr("b, which is never defined"));
}

TEST(Readers, AFatTreeIsNamedAsDocumented) {
  const Network network = network_of("fattree:leaves=3,hosts=4,uplinks=2,rate=25");
  EXPECT_TRUE(cables(network.fabric()).contains("leaf2:6 spine1:3 25 GB/s"));
  EXPECT_TRUE(cables(network.fabric()).contains("n005:1 leaf1:2 25 GB/s"));
  EXPECT_EQ(json(summarise(network).record)["leaves"][0]["oversubscription"], 2);
  EXPECT_THAT(message_of([] { network_of("fattree:leaves=99999,hosts=99999"); }), HasSubstr("limit"));
}

TEST(Export, TopologyConfReadsBackWithTheSameLeaves) {
  for (const char* file : {"qdr180/ibnetdiscover.txt", "quirks/ibnetdiscover.txt"}) {
    const Network network = network_of(data(file));
    const Fabric& before = network.fabric();
    const Fabric after = fabric_of(to_topology_conf(before));
    ASSERT_EQ(after.hosts().size(), before.hosts().size());
    for (const Host& a : before.hosts()) {
      const std::string& b = before.hosts().back().name;
      EXPECT_EQ(leaf_of(before, a.name) == leaf_of(before, b), leaf_of(after, a.name) == leaf_of(after, b));
    }
  }
}

}  // namespace
}  // namespace fabricprobe
