#include <gmock/gmock.h>

#include "support/nccl_logs.hpp"

namespace {

using namespace fabricprobe;

/// `key=value` words.
std::map<std::string, std::string> figures_in(std::string_view text) {
  std::map<std::string, std::string> figures;
  for (const std::string_view word : split(text)) {
    const std::size_t equals = word.find('=');
    if (equals != std::string_view::npos)
      figures[std::string(word.substr(0, equals))] = word.substr(equals + 1);
  }
  return figures;
}

void expect_figures(const nccl::Test& run, std::map<std::string, std::string> expected) {
  const std::vector<nccl::Row>& rows = run.table.rows();
  EXPECT_EQ(std::to_string(run.ranks.size()), expected["ranks"]);
  EXPECT_EQ(std::to_string(nccl::hosts_of(run.ranks).size()), expected["hosts"]);
  // The manifest counts apart the rows that are split over lines or have one half.
  EXPECT_EQ(rows.size(), std::stoi(expected["rows"]) + to_number<int>(expected["broken_rows"]).value_or(0));
  EXPECT_EQ(run.average_busbw, to_number<double>(expected["avg"]));
  EXPECT_EQ(run.out_of_bounds, to_number<int>(expected["oob"]));
  if (!expected.contains("sizes") || rows.empty()) return;
  EXPECT_EQ(fmt::format("{}..{}", rows.front().size, rows.back().size), expected["sizes"]);
  for (const int half : {0, 1}) {
    double peak = 0;
    for (const nccl::Row& row : rows) peak = std::max(peak, row.halves.at(half).value().busbw);
    EXPECT_EQ(peak, to_number<double>(expected[half == 0 ? "peak_busbw_oop" : "peak_busbw_ip"]));
  }
}

TEST(NcclCorpus, EveryLogGivesTheManifestsFigures) {
  SKIP_WITHOUT_CORPUS();
  int logs = 0;
  for (const auto& entry : read_tsv(corpus("public/manifest.tsv"))) {
    if (!entry.at("file").starts_with("nccl-tests/")) continue;
    SCOPED_TRACE(entry.at("file"));
    ++logs;
    const std::string text = read_source(corpus("public/" + entry.at("file"))).text;
    const auto expected = split(entry.at("expected"), "|");
    for (const std::string& form : {text, replaced(text, "\n", " ")}) {
      const auto runs = runs_in(form);
      ASSERT_EQ(runs.size(), expected.size());
      for (std::size_t i = 0; i < runs.size(); ++i) expect_figures(runs[i], figures_in(expected[i]));
    }
  }
  EXPECT_GE(logs, 11);
}

TEST(NcclCorpus, ARowIsRejoinedFromAmongDebuggingPrints) {
  SKIP_WITHOUT_CORPUS();
  const auto points =
      only("point",
           records_of(nccl::import_logs({corpus("public/nccl-tests/frontera-info-warn.log")}, {}, ignore)));
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[0]["busbw"], 1.94);
  EXPECT_EQ(points[1]["busbw"], 1.92);
}

TEST(NcclCorpus, TheEfaLogIsExplainedWithoutItsLineBreaks) {
  SKIP_WITHOUT_CORPUS();
  const Runs runs = nccl::import_logs({corpus("reference/nccl-tests-efa-64.log")}, {}, ignore);
  const Records records = records_of(runs);
  EXPECT_EQ(records[0]["config"]["ranks"], 64);
  EXPECT_EQ(records[0]["config"]["nodes"], 8);
  EXPECT_EQ(records[0]["config"]["gpudirect"], "no");
  const auto all = observe(runs);
  const auto figure = [&](const char* topic, const char* key) {
    return json(about(topic, all).at(0).details).at(key).get<double>();
  };
  EXPECT_EQ(figure("peak", "sizes"), 28);
  EXPECT_NEAR(figure("floor", "floor_us"), 2200, 5);
  EXPECT_THAT(about("floor", all).at(0).inferred, testing::HasSubstr("NCCL_ALGO=ring"));
  EXPECT_EQ(about("cliff", all).size(), 1);
  EXPECT_EQ(figure("cliff", "bytes"), 8 << 20);
  EXPECT_NEAR(figure("cliff", "time_ratio"), 4.4, 0.05);
  EXPECT_EQ(figure("reversal", "bytes"), 32 << 20);
  EXPECT_EQ(figure("peak", "busbw"), 5.99);
  EXPECT_EQ(figure("trees", "consistent"), 8);
  EXPECT_EQ(json(about("trees", all).at(0).details)["complete"], true);
  EXPECT_EQ(figure("connections", "network_edges"), 176);
  EXPECT_EQ(figure("connections", "local_edges"), 992);
  EXPECT_EQ(figure("no-gpudirect", "lines"), 352);
  EXPECT_EQ(figure("no-gpudirect", "gpudirect_lines"), 0);
  EXPECT_EQ(figure("line-rate", "adapters"), 1);
  EXPECT_EQ(records[1]["ring_flows"].size(), 64);
  EXPECT_EQ(records[1]["tree_flows"].size(), 112);
}

TEST(NcclCorpus, TheBadPairsShareOneHost) {
  SKIP_WITHOUT_CORPUS();
  const auto accused =
      about("slow-host", observe(nccl::import_logs({corpus("public/nccl-tests")}, {}, ignore)));
  ASSERT_EQ(accused.size(), 1);
  EXPECT_THAT(accused[0].hosts, testing::ElementsAre("cnode2-003"));
}

}  // namespace
