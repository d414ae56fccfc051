#include <gmock/gmock.h>

#include "fabricprobe/inventory/review.hpp"
#include "support/files.hpp"
#include "support/gpu_server.hpp"

namespace fabricprobe {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<std::string> evidence_in(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) lines.push_back(finding.evidence);
  return lines;
}

HostInventory host_with_downs(const std::string& name, const std::vector<int>& counts) {
  HostInventory host{.host = name};
  for (const int count : counts) {
    HostAdapter adapter{{.name = fmt::format("mlx5_{}", host.adapters.size())}};
    adapter.ports.push_back({.state = "active", .link_layer = "InfiniBand", .link_downed = count});
    host.adapters.push_back(adapter);
  }
  return host;
}

std::vector<std::string> flaps_among(const std::vector<int>& counts) {
  return evidence_in(inventory_findings({host_with_downs("a", counts)}));
}

TEST(Flaps, RestartsAndAReseatedCableAreNone) {
  for (const std::vector<int>& counts : {std::vector{0, 2, 0}, {40, 41, 47}, {9}})
    EXPECT_THAT(flaps_among(counts), IsEmpty());
}

TEST(Flaps, APortIsHeldAgainstItsSteadiestPeer) {
  EXPECT_THAT(flaps_among({2, 37, 3}),
              ElementsAre("mlx5_1:1: the link has gone down 37 times, and its peers at most 3 times"));
  EXPECT_THAT(flaps_among({90, 90, 90, 0}),
              ElementsAre(AllOf(HasSubstr("mlx5_0:1, mlx5_1:1, mlx5_2:1"), HasSubstr("steady peers never"))));
  EXPECT_THAT(flaps_among({255, 255}), ElementsAre(HasSubstr("or more, and its peers about as often")));
  EXPECT_THAT(flaps_among({11}), ElementsAre(HasSubstr("no peer")));

  const auto found = inventory_findings({host_with_downs("a", {0}), host_with_downs("b", {7})});
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].hosts, ElementsAre("b"));
}

TEST(Flaps, APortWithNoCableIsNoPeer) {
  HostInventory host = host_with_downs("a", {8, 8, 0});
  host.adapters[2].board = "spare";
  host.adapters[2].ports[0].state = "down";
  EXPECT_THAT(inventory_findings({host}), IsEmpty());
}

TEST(Flaps, EthernetFallsBackOnItsInterfaceAndIsOtherwiseUnchecked) {
  GpuServer server;
  server.write(GpuServer::port(2) + "/link_layer", "Ethernet");
  server.write(GpuServer::port(2) + "/counters/link_downed", "N/A (no PMA)");
  EXPECT_THAT(inventory_gaps({server.inventory()}), Contains(HasSubstr("flapped")));
  server.write(GpuServer::adapter(2) + "/net/eth2/carrier_down_count", "300");
  EXPECT_THAT(inventory_gaps({server.inventory()}), Not(Contains(HasSubstr("flapped"))));
  EXPECT_THAT(evidence_in(inventory_findings({server.inventory()})), ElementsAre(HasSubstr("300 times,")));
}

class Acs : public testing::Test {
 protected:
  static constexpr unsigned as_linux_sets_it = 0x1d;

  void SetUp() override {
    for (int i = 0; i < 2 * GpuServer::devices; ++i) server.set_acs(GpuServer::slot(i / 2, i % 2), 0);
  }
  [[nodiscard]] HostReview review() const { return review_host({.sysfs = server.path()}); }

  GpuServer server;
};

TEST_F(Acs, OnlyARedirectBetweenAGpuAndItsAdapterCounts) {
  server.set_acs(GpuServer::root_port(0), as_linux_sets_it);
  server.set_acs(GpuServer::slot(2, 0), 0x01);
  server.add_capability(GpuServer::slot(3, 0), '\x19', 0xffff);
  EXPECT_THAT(review().findings, IsEmpty());
  EXPECT_THAT(review().unchecked, IsEmpty());

  server.set_acs(GpuServer::slot(0, 1), as_linux_sets_it);
  EXPECT_THAT(evidence_in(review().findings),
              ElementsAre(AllOf(HasSubstr("0000:12:01.0: ACS redirects"),
                                testing::EndsWith("gpu0 and mlx5_7, gpu1 and mlx5_7"))));
}

TEST_F(Acs, AnAdapterWithAtsPassesABridgeThatLetsItThrough) {
  server.set_acs(GpuServer::slot(0, 1), 0x5d);
  EXPECT_EQ(review().findings.size(), 1);
  server.add_capability(GpuServer::adapter(7), '\x0f', 0x8000);
  EXPECT_THAT(review().findings, IsEmpty());
}

TEST_F(Acs, WhatCannotBeSeenIsUnchecked) {
  std::string ring(4096, '\0');
  ring.replace(0x100, 4, {'\x01', '\0', '\x01', '\x10'});
  for (const std::string& config : {std::string(63, '\0'), std::string(4096, '\xff'), ring}) {
    server.write(GpuServer::slot(0, 1) + "/config", config);
    EXPECT_THAT(review().findings, IsEmpty());
    EXPECT_THAT(review().unchecked, ElementsAre(HasSubstr("only root can read")));
  }
  server.write("proc/cpuinfo", "flags\t\t: fpu hypervisor avx2");
  EXPECT_THAT(review().unchecked, ElementsAre(HasSubstr("virtual machine")));
}

TEST_F(Acs, RecordsKeepWhatTheseChecksNeed) {
  server.set_acs(GpuServer::slot(0, 1), 0x5d);
  server.add_capability(GpuServer::adapter(7), '\x0f', 0x8000);
  server.set_acs(GpuServer::slot(4, 1), as_linux_sets_it);
  server.write(GpuServer::port(2) + "/counters/link_downed", "30");
  server.write("proc/cpuinfo", "flags\t\t: hypervisor");
  ScratchDir dir;
  const std::string file = dir.write("hosts", to_record(server.inventory()).json());
  const HostReview recorded = review_recorded_hosts(file, ignore);
  EXPECT_EQ(recorded.findings.size(), 2);
  EXPECT_EQ(evidence_in(recorded.findings), evidence_in(review().findings));
  EXPECT_EQ(recorded.unchecked, review().unchecked);
}

class Lspci : public testing::Test {
 protected:
  HostReview review(const std::string& text) {
    return review_recorded_hosts(dir.write("lspci", text), ignore);
  }
  /// The lines that hold one of the words, each after `label`.
  [[nodiscard]] static std::string grep(const std::string& text, const std::vector<std::string>& words,
                                        const std::string& label = "") {
    std::string found;
    for (const std::string_view line : split(text, "\n")) {
      if (std::ranges::any_of(words, [&](const std::string& word) { return contains(line, word); }))
        found += fmt::format("{}{}\n", label, line);
    }
    return found;
  }

  ScratchDir dir;
  /// ACS redirects at the root port, and at the switch's port to the adapter.
  std::string whole = read_source(data("cases/hosts/lspci-whole.txt")).text;
  std::string mended =
      replaced(whole, "ReqRedir+ CmpltRedir+ UpstreamFwd- ", "ReqRedir- CmpltRedir- UpstreamFwd- ");
};

TEST_F(Lspci, TheWholeTextPlacesTheBridges) {
  const HostReview found = review(whole);
  EXPECT_FALSE(found.excerpt);
  EXPECT_THAT(found.hosts.at(0).gpus.at(0).bridges,
              ElementsAre("pci0000:16", "0000:16:01.0", "0000:17:00.0", "0000:18:00.0"));
  EXPECT_THAT(evidence_in(found.findings),
              ElementsAre(AllOf(testing::StartsWith("0000:18:01.0: ACS"), HasSubstr("gpu0 and nic0"))));
  EXPECT_THAT(review(mended).findings, IsEmpty());
  EXPECT_THAT(review(mended).unchecked, ElementsAre(HasSubstr("ports")));
  EXPECT_EQ(review(grep(whole, {":00.0 "}) + whole).findings.size(), 1);
}

TEST_F(Lspci, ASlowLinkIsAFaultOnlyIfItsSlotIsShown) {
  const std::string narrow =
      replaced(mended, "32GT/s (ok), Width x16 (ok)", "32GT/s (ok), Width x8 (downgraded)");
  const Finding fault = review(narrow).findings.at(0);
  EXPECT_THAT(fault.evidence, HasSubstr("nic0 (0000:1a:00.0): the PCIe link runs at 32 GT/s x8"));
  EXPECT_EQ(fault.level, Level::fault);
  const Finding doubt = review(narrow.substr(narrow.find("1a:00.0"))).findings.at(0);
  EXPECT_EQ(doubt.level, Level::warning);
  EXPECT_THAT(doubt.advice, HasSubstr("The slot may allow no more"));
}

TEST_F(Lspci, AnExcerptSaysThatItCannotPlaceThem) {
  EXPECT_THAT(evidence_in(review("# lspci -vvv | grep -i acsctl:\n" + grep(whole, {"ACSCtl"})).findings),
              ElementsAre(AllOf(HasSubstr("at 2 unnamed devices"), HasSubstr("does not show"))));
  EXPECT_THAT(evidence_in(review(grep(mended, {"ACSCtl", ".0 "})).findings),
              ElementsAre(HasSubstr("at 0000:16:01.0. The text does not show")));
  const HostReview off = review(grep(whole, {"SrcValid-"}));
  EXPECT_THAT(off.findings, IsEmpty());
  EXPECT_THAT(off.unchecked, Contains(HasSubstr("this excerpt")));
}

TEST_F(Lspci, LabelsTellHostsApart) {
  const HostReview found = review(grep(mended, {""}, "n1: ") + grep(whole, {""}, "n2: "));
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_THAT(found.findings[0].hosts, ElementsAre("n2"));
  EXPECT_THAT(message_of([&] { review(mended + whole); }), HasSubstr("listed twice"));
}

TEST_F(Lspci, ATextThatShowsNothingIsRefused) {
  EXPECT_THAT(message_of([&] { review(grep(whole, {".0 ", "Bus:"}) + "\tCapabilities: <access denied>\n"); }),
              HasSubstr("run `sudo lspci -vvv`"));
  EXPECT_THAT(message_of([&] { review("ACSCtl: SrcValid+ TransBlk- Req"); }), HasSubstr("cut short"));
  EXPECT_THAT(message_of([&] { review(grep(whole, {"Lnk"})); }), HasSubstr("names no device"));
}

}  // namespace
}  // namespace fabricprobe
