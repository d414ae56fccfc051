// XDR fabrics, whose dumps list each plane of a cable.
#include <gmock/gmock.h>

#include <array>

#include "fabricprobe/audit/checks.hpp"
#include "fabricprobe/topology/readers.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Planes : public testing::Test {
 protected:
  Fabric read(const std::string& text) {
    const Notify note = [&](const std::string& remark) { remarks.push_back(remark); };
    return read_topology({"file", text}, note).build("file", {}, note);
  }

  std::vector<std::string> slow_cables(const std::string& text) {
    std::vector<std::string> evidence;
    for (const auto& [link, finding] : find_slow_cables(read(text), remarks))
      evidence.push_back(finding.evidence);
    return evidence;
  }

  std::string dump = read_source(data("cases/hardware/xdr-planes.db_csv")).text;
  std::vector<std::string> remarks;
};

std::vector<std::string> uplinks_of(const Fabric& fabric) {
  std::vector<std::string> uplinks;
  for (const Endpoint& endpoint : fabric.endpoints()) {
    uplinks.push_back(fmt::format("{} {} {}", fabric.name(endpoint.uplink),
                                  fabric.name(reverse(endpoint.uplink)), fabric[endpoint.uplink].rate.gbs));
  }
  return uplinks;
}

/// Joins what `line` gives for the planes from 1 to `planes` of two hosts on one switch. `heading` stands
/// before each host's lines if `by_host`, and else before each chip's.
std::string each_cable(bool by_host, const std::string& heading, const std::string& line, int planes = 4) {
  std::string text;
  for (int outer = 1; outer <= (by_host ? 2 : planes); ++outer) {
    text += fmt::format(fmt::runtime(heading), outer);
    for (int inner = 1; inner <= (by_host ? planes : 2); ++inner)
      text += fmt::format(fmt::runtime(line), fmt::arg("h", by_host ? outer : inner),
                          fmt::arg("p", by_host ? inner : outer));
  }
  return text;
}

std::string as_ibnetdiscover(int planes) {
  return each_cable(false, "Switch\t145 \"S-000000000000200{0}\"\t# \"leaf/U{0}\" base port 0 lid 9 lmc 0\n",
                    "[{h}]\t\"H-000000000000100{h}\"[{p}](100{h})\t# \"n{h} mlx5_0\" lid {h} 1xXDR\n",
                    planes) +
         each_cable(
             true, "Ca\t4 \"H-000000000000100{0}\"\t# \"n{0} mlx5_0\"\n",
             "[{p}](100{h})\t\"S-000000000000200{p}\"[{h}]\t# lid {h} lmc 0 \"leaf/U{p}\" lid 9 1xXDR\n",
             planes);
}

TEST_F(Planes, OfAPortAreOneAdapterAndThoseOfASwitchOneSwitch) {
  const Fabric fabric = read(dump);
  EXPECT_THAT(uplinks_of(fabric),
              ElementsAre("n01:1 MF0;leaf0:Q3400_RA:1 100", "n02:1 MF0;leaf0:Q3400_RA:2 100",
                          "n03:1 MF0;leaf1:Q3400_RA:1 100", "n04:1 MF0;leaf1:Q3400_RA:2 100"));
  EXPECT_EQ(fabric.nodes().size(), 7);
  EXPECT_EQ(fabric.links().size(), 16);
  for (const Link& link : fabric.links()) EXPECT_EQ(link.rate.name(), "4xXDR");
  EXPECT_EQ(fabric.find_node(0x123), fabric.find_node(0x120));
  EXPECT_THAT(slow_cables(dump), IsEmpty());
  EXPECT_THAT(remarks, IsEmpty());
}

TEST_F(Planes, AreMergedInEveryFormat) {
  const std::string link = "[  ] ==( 1X 212.5 Gbps Active/  LinkUp)==> ";
  const std::string unused = "[  ] ==( Down/ Polling)==> [  ] \"\" ( )\n";
  const std::string plain =
      each_cable(false, "Switch: 0x000000000000200{0} leaf/U{0}:\n",
                 "  9 {h}" + link + "{h} {p}[  ] \"n{h} mlx5_0\" ( )\n") +
      each_cable(true, "CA: n{0} mlx5_0:\n",
                 "  0x000000000000100{h} {h} {p}" + link + "9 {h}[  ] \"leaf/U{p}\" ( )\n");
  const std::string chip = "0x000000000000200{p} \"leaf/U{p}\" 9 ";
  const std::string by_line =
      each_cable(false, "",
                 chip + "{h}" + link + "0x000000000000100{h} {h} {p}[  ] \"n{h} mlx5_0\" ( )\n" + chip +
                     "1{h}" + unused + chip + "2{h}" + unused) +
      each_cable(true, "",
                 "0x000000000000100{h} \"n{h} mlx5_0\" {h} {p}" + link +
                     "0x000000000000200{p} 9 {h}[  ] \"leaf/U{p}\" ( )\n");
  const std::string ports = each_cable(true, "",
                                       "CA {h} {p} 0x000000000000100{h} 1x XDR - SW 9 {h} "
                                       "0x000000000000200{p} ( 'n{h} mlx5_0' - 'leaf/U{p}' )\n");
  for (const std::string& text : {as_ibnetdiscover(4), plain, by_line, ports})
    EXPECT_THAT(uplinks_of(read(text)), ElementsAre("n1:1 leaf:1 100", "n2:1 leaf:2 100")) << text;
}

TEST_F(Planes, OneThatIsMissingOrInactiveMakesItsCableSlow) {
  const auto slow = [](const char* end) { return AllOf(HasSubstr(end), HasSubstr("runs at 3xXDR")); };
  EXPECT_THAT(slow_cables(replaced(dump, "0x11,1,0x100,2\n", "")), ElementsAre(slow("n02:1")));
  EXPECT_THAT(slow_cables(replaced(dump, "0x112,11,0x122,4\n", "")), ElementsAre(slow("leaf1:Q3400_RA:11")));
  const std::string port = "0x12,0x12,3,3,1,1,16777216,16777216,";
  EXPECT_THAT(slow_cables(replaced(dump, port + "4", port + "2")), ElementsAre(slow("n03:1")));
  EXPECT_THAT(slow_cables(replaced(dump, "0x13,1,0x110,2\n0x13,2,0x111,2\n0x13,3,0x112,2\n", "")),
              ElementsAre(AllOf(HasSubstr("n04:1"), HasSubstr("runs at 1xXDR"))));
}

TEST_F(Planes, SharpNodesAndLinksBetweenChipsDoNotKeepThemApart) {
  dump = replaced(dump, "END_NODES",
                  "\"Mellanox Technologies Aggregation Node\",1,1,0x100,0x900,0x900\n"
                  "\"Mellanox Technologies Aggregation Node\",1,1,0x100,0x901,0x901\nEND_NODES");
  dump = replaced(dump, "END_LINKS", "0x900,1,0x100,145\n0x901,1,0x101,145\n0x100,146,0x101,147\nEND_LINKS");
  EXPECT_EQ(read(dump).endpoints().size(), 4);
  EXPECT_THAT(remarks, IsEmpty());
}

TEST_F(Planes, ThatAreNotCabledAlikeStayApartWithANote) {
  EXPECT_EQ(read(replaced(dump, "0x113,11,0x123,4", "0x113,11,0x123,5")).endpoints().size(), 16);
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("are not cabled alike")));
}

TEST_F(Planes, ADumpOfOnlyOneSaysSo) {
  EXPECT_THAT(uplinks_of(read(as_ibnetdiscover(1))), ElementsAre("n1:1 leaf/U1:1 25", "n2:1 leaf/U1:2 25"));
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("only one of the fabric's planes")));
}

TEST(PortInfo, EachExtendedSpeedCountsOnlyWhereThePortIsCapableOfIt) {
  std::array<std::uint8_t, 64> info{};
  const auto rate = [&](bool fdr10 = false) { return active_infiniband_rate(info, info, fdr10).name(); };
  info[31] = 2;     // Four lanes.
  info[35] = 0x47;  // QDR is active, and all three speeds are enabled.
  info[62] = 0x8f;  // NDR.
  info[56] = 0x29;  // XDR is active, supported and enabled.
  EXPECT_EQ(rate(), "4xQDR");
  EXPECT_EQ(rate(/*fdr10=*/true), "4xFDR10");
  info[22] = 0xc0;
  EXPECT_EQ(rate(), "4xNDR");
  info[60] = 0x08;
  EXPECT_EQ(rate(), "4xXDR");
  info[56] = 0x09;
  EXPECT_EQ(rate(), "4xNDR");
  info[56] = 0x49;  // A speed that has no name yet.
  EXPECT_EQ(rate(), "unknown rate");
}

}  // namespace
}  // namespace fabricprobe
