#include "fabricprobe/report/report.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/isolate/findings.hpp"
#include "fabricprobe/report/html.hpp"
#include "fabricprobe/report/suspects.hpp"
#include "support/files.hpp"
#include "support/journals.hpp"

namespace fabricprobe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Verdict verdict_for(const Records& journal) {
  return verdict_of({"results", journal});
}

std::string page_of(const Records& journal) {
  return render_report({"results", journal}, verdict_for(journal));
}

Record slow_flow(const char* from, const char* to) {
  return {{"kind", "slow-flow"}, {"pairs", Record::array({Record::array({from, to})})}};
}

TEST(Report, TextBecomesMarkupOnlyEscaped) {
  EXPECT_EQ(html("<a title='{}'>{}{}</a>", "'\"", std::string("<&>\x1b"), Html{"<br>"}).markup,
            "<a title='&#39;&quot;'>&lt;&amp;&gt; <br></a>");
  EXPECT_EQ(shortened("äöüäöü-17", 5), "äö…17");
}

TEST(Report, TheHeadlineNamesEveryCulprit) {
  Records findings;
  for (const char* name : {"n12", "n3", "n4"})
    findings.push_back(to_record(Finding{.cause = "slow-host", .hosts = {name}}));
  findings.push_back(to_record(Finding{.cause = "slow-link", .links = {"e1:7"}}));
  EXPECT_EQ(verdict_for(journal_of(findings)).headline, "Slow host: n[3-4,12]. Slow link: e1:7");
}

TEST(Report, ItCallsARunFineOnlyAgainstAPrediction) {
  const auto level = [](const Records& journal) { return std::string(verdict_for(journal).level_name()); };
  EXPECT_EQ(level(journal_of({point(8, 2, R"({"predicted_us":2,"verdict":"fine"})")})), "fine");
  EXPECT_EQ(level(journal_of({point(8, 9, R"({"predicted_us":2,"verdict":"slower-than-predicted"})")})),
            "warning");
  EXPECT_EQ(level(journal_of({point(8, 2)})), "unjudged");
  EXPECT_EQ(level(journal_of({point(8, 2, R"({"wrong":1})")})), "fault");
  Records stopped = journal_of({point(8, 2, R"({"predicted_us":2,"verdict":"fine"})")});
  stopped.pop_back();
  EXPECT_EQ(verdict_for(stopped).headline, "The run did not finish");
  stopped.push_back(to_record(Finding{.cause = "hang", .hosts = {"n2"}}));
  EXPECT_EQ(verdict_for(stopped).headline, "Hang: n2");
  stopped.insert(stopped.end(), {Record{{"kind", "resume"}}, Record{{"kind", "end"}}});
  EXPECT_EQ(level(stopped), "warning");
}

TEST(Report, AHostIsSuspectedOnlyIfItWasSlowWithSeveralPartners) {
  EXPECT_FALSE(find_suspects({"", journal_of({slow_flow("a", "b"), slow_flow("b", "a")})}));
  EXPECT_THAT(find_suspects({"", journal_of({slow_flow("a", "b"), slow_flow("b", "c")})})->hosts,
              ElementsAre("b"));
  EXPECT_THAT(
      find_suspects(
          {"",
           journal_of({json(R"({"kind":"placement","order":"given","nodes":2,"hosts":["a","b"]})"),
                       json(R"({"kind":"placement","order":"given","nodes":3,"hosts":["a","b","c"]})"),
                       point(8, 2, R"({"nodes":2,"predicted_us":2,"verdict":"fine"})"),
                       point(8, 9, R"({"nodes":3,"predicted_us":2,"verdict":"slower-than-predicted"})")})})
          ->hosts,
      ElementsAre("c"));
}

TEST(Report, AnImportedLogGetsItsPlotsAndItsFacts) {
  Records points;
  for (const std::size_t bytes : {0, 1024, 1 << 20}) {
    points.push_back(point(bytes, 100, R"({"collective":"all_gather"})"));
    points.push_back(point(bytes, 50, R"({"collective":"all_gather","in_place":true})"));
  }
  Records journal = journal_of(points, R"({"nccl":"2.18.3","gpus":{"A100":4}})");
  journal.pop_back();
  EXPECT_EQ(verdict_for(journal).headline,
            "No fault recorded: all_gather peaks at 21.0 GB/s of bus bandwidth");
  EXPECT_THAT(page_of(journal),
              AllOf(HasSubstr("Bus bandwidth (GB/s)"), HasSubstr("given, in place: measured 21.0 GB/s"),
                    HasSubstr("given, out of place"), HasSubstr("2.18.3"), HasSubstr("--out &#39;a b&#39;"),
                    Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

TEST(Report, TheInventoryMarksTheOddHost) {
  EXPECT_THAT(page_of(journal_of({host("n1", "20.1"), host("n2", "20.1", 8), host("n3", "20.1")})),
              AllOf(HasSubstr("<td>20.1</td><td>3: n[1-3]"),
                    HasSubstr("'odd'><td></td><td>16 GT/s, x8</td><td>1: n2"), Not(HasSubstr("processor"))));
}

TEST(Report, OneSlowPairOfHundredsOfHostsStillShows) {
  constexpr std::size_t hosts = 300;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < hosts; ++i) names.push_back(fmt::format("n{}", i));
  std::vector rates(hosts, std::vector(hosts, 10.0));
  rates[217][4] = 1;
  const std::string page =
      page_of(journal_of({{{"kind", "matrix"}, {"hosts", names}, {"usual_gbs", 10}, {"gbs", rates}},
                          to_record(Finding{.cause = "slow-host", .hosts = {"n217"}})}));
  EXPECT_THAT(page, AllOf(HasSubstr("<rect class=h4 x="), HasSubstr("rotate(-90)'>n217<")));
  EXPECT_LT(page.size(), 50'000);
}

TEST(DrainCommands, NoNameStandsForOtherNodes) {
  EXPECT_EQ(slurm_node_name("Node7.example.org"), "Node7");
  for (const char* name : {"ALL", "n[1-9]", "a,b", "a b", "a\tb", "/etc/hosts", ".x"})
    EXPECT_FALSE(slurm_node_name(name)) << name;
}

}  // namespace
}  // namespace fabricprobe
