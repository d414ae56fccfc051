#include "fabricprobe/compare/compare.hpp"

#include <algorithm>
#include <set>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/measure/statistics.hpp"
#include "fabricprobe/report/suspects.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// What a finding is about. One that names nothing is about the whole run.
std::set<std::string> subjects_of(const Finding& finding) {
  const std::string aspect = fmt::format("{}\n{}\n{}\n", finding.cause, text_at(finding.details, "metric"),
                                         text_at(finding.details, "adapter"));
  std::set<std::string> subjects;
  for (const std::string& host : finding.hosts) subjects.insert(aspect + host_key(host));
  for (const std::string& link : finding.links) subjects.insert(aspect + link);
  if (subjects.empty()) subjects.insert(aspect);
  return subjects;
}

std::string name_of(const Finding& finding) {
  const std::string named = finding.hosts.empty() ? listed(finding.links) : brief_hostlist(finding.hosts);
  return finding.cause + (named.empty() ? "" : " " + named);
}

void compare_faults(const Results& before, const Results& after, const Tolerance& tolerance,
                    Comparison& result) {
  std::map<std::string, const Finding*> known;
  for (const Finding& fault : before.faults) {
    for (const std::string& subject : subjects_of(fault)) known.emplace(subject, &fault);
  }
  std::set<std::string> present;
  std::set<std::string> remarks;
  for (const Finding& fault : after.faults) {
    const std::set<std::string> subjects = subjects_of(fault);
    present.insert(subjects.begin(), subjects.end());
    if (!std::ranges::all_of(subjects, [&](const std::string& subject) { return known.contains(subject); })) {
      result.setbacks.push_back({fault, "new"});
      continue;
    }
    const auto was = number_at(known.at(*subjects.begin())->details, "measured_gbs");
    const auto is = number_at(fault.details, "measured_gbs");
    if (was && is && *was > *is * (1 + tolerance.percent / 100)) {
      result.setbacks.push_back({fault, "worse"});
    } else {
      remarks.insert(name_of(fault) + " is in both runs");
    }
  }
  for (const Finding& fault : before.faults) {
    if (std::ranges::none_of(subjects_of(fault), [&](const std::string& s) { return present.contains(s); }))
      remarks.insert(name_of(fault) + " is no longer found");
  }
  for (const Finding& oddity : after.oddities) {
    if (std::ranges::count(before.oddities, oddity.evidence, &Finding::evidence) == 0)
      remarks.insert(fmt::format("new {}: {}", name_of(oddity), oddity.evidence));
  }
  std::ranges::copy(remarks, std::back_inserter(result.remarks));
}

/// For wrong data that has spread, which the findings alone would take for the same fault.
void compare_wrong_data(const Results& before, const Results& after, Comparison& result) {
  if (std::ranges::any_of(result.setbacks, [](const Setback& s) { return s.finding.cause == "wrong-data"; }))
    return;
  const auto name = [](const Point& point) { return point.label() + (point.in_place ? ", in place" : ""); };
  std::set<std::string> wrong;
  for (const Point& point : before.points) {
    if (point.wrong > 0U) wrong.insert(name(point));
  }
  std::vector<std::string> fresh;
  for (const Point& point : after.points) {
    if (point.wrong > 0U && wrong.insert(name(point)).second) fresh.push_back(name(point));
  }
  if (fresh.empty()) return;
  result.setbacks.push_back({{.cause = "wrong-data",
                              .evidence = fmt::format("validation now fails in {} more, first in {}",
                                                      counted(fresh.size(), "point"), fresh.front()),
                              .advice = "Check the memory, PCIe links and adapters of the hosts."},
                             "worse"});
}

double usual(const Results& results, const char* key) {
  std::vector<double> values;
  for (const Record* summary : results.isolations()) values.push_back(summary->at(key));
  return median(values);
}

std::map<std::string, double> usual_by_rail(const Results& results) {
  std::map<std::string, std::vector<double>> values;
  for (const Record* summary : results.isolations()) {
    for (const auto& [rail, gbs] : rails_of(*summary)) values[rail].push_back(gbs);
  }
  std::map<std::string, double> rails;
  for (const auto& [rail, own] : values) rails[rail] = median(own);
  return rails;
}

/// fabric-isolate judges hosts by their peers, so it cannot see that all have become slower together.
void compare_isolations(const Results& before, const Results& after, const Tolerance& tolerance,
                        Comparison& result) {
  result.isolations = true;
  const auto note = [&](Trend trend, const std::string& evidence) {
    if (trend != Trend::slower) return result.remarks.push_back(evidence);
    result.setbacks.push_back(
        {{.cause = "slow-fabric",
          .evidence = evidence,
          .advice = "Look at what all hosts share: firmware, drivers, MPI and its settings."},
         "new"});
  };
  const auto per_gigabyte = [](const Results& results, double gbs) {
    const double noise = usual(results, "noise");
    return Timing{1e6 / gbs, 1e6 / gbs * (1 - noise), 1e6 / gbs * (1 + noise)};
  };
  const auto compare_rates = [&](const std::string& where, double was, double is) {
    note(judge(per_gigabyte(before, was), per_gigabyte(after, is), 0, tolerance),
         fmt::format("the usual pair{} gets {} GB/s, and before {}", where, format_figure(is),
                     format_figure(was)));
  };

  // The summary's own figure is that of the fastest rail.
  const std::map<std::string, double> earlier = usual_by_rail(before);
  const std::map<std::string, double> later = usual_by_rail(after);
  bool by_rail = false;
  for (const auto& [rail, gbs] : earlier) {
    if (later.contains(rail)) {
      compare_rates(" on " + rail, gbs, later.at(rail));
      by_rail = true;
    } else if (!later.empty()) {
      result.differences.push_back({"rail " + rail, "probed", ""});
    }
  }
  if (!by_rail) compare_rates("", usual(before, "usual_gbs"), usual(after, "usual_gbs"));

  const double was = usual(before, "usual_latency_us");
  const double is = usual(after, "usual_latency_us");
  note(judge({was, was, was}, {is, is, is}, was, tolerance),
       fmt::format("the usual pair has a latency of {} us, and before {}", format_figure(is),
                   format_figure(was)));
}

std::string contents(const Results& results) {
  if (!results.isolations().empty() && results.points.empty()) return "a run of fabric-isolate";
  const bool timed =
      std::ranges::any_of(results.points, [](const Point& p) { return p.time_us || p.predicted_us; });
  return timed ? counted(results.points.size(), "point") : "no result";
}

}  // namespace

std::size_t Comparison::count(Trend trend) const {
  return std::ranges::count(points.matches, trend, &Match::trend);
}

Comparison compare(const Results& before, const Results& after, const Tolerance& tolerance) {
  Comparison result{.points = match_points(before, after, tolerance),
                    .differences = setup_differences(before, after)};
  compare_faults(before, after, tolerance, result);
  compare_wrong_data(before, after, result);
  if (!before.isolations().empty() && !after.isolations().empty())
    compare_isolations(before, after, tolerance, result);

  const Matching& points = result.points;
  if (points.matches.empty() && !result.isolations) {
    if (!points.only_before.empty() && !points.only_after.empty()) {
      throw InputError("no point of {} matches one of {}; they differ in {}", before.name, after.name,
                       obstacle(points));
    }
    // A run that a fault stopped before its first result has still got worse.
    if (contents(after) != "no result" || result.setbacks.empty()) {
      throw InputError("nothing matches: {} holds {}, and {} holds {}", before.name, contents(before),
                       after.name, contents(after));
    }
  }

  const auto unfinished = [](const Results& results) {
    return std::ranges::any_of(results.runs, &Run::unfinished);
  };
  if (unfinished(before)) result.remarks.push_back(before.name + " did not finish");
  if (unfinished(after) && !points.only_before.empty() && result.setbacks.empty()) {
    result.setbacks.push_back({{.cause = "unfinished",
                                .evidence = fmt::format("{} stopped with {} not run", after.name,
                                                        counted(points.only_before.size(), "point")),
                                .advice = "Continue it with --resume, and compare again."},
                               "new"});
  }
  if (after.hangs_overcome > 0)
    result.remarks.push_back(
        fmt::format("{} got past {}", after.name, counted(after.hangs_overcome, "hang")));
  if (const auto suspicion = find_suspects(after); suspicion && result.count(Trend::slower) > 0)
    result.remarks.push_back(suspicion->reason);
  return result;
}

}  // namespace fabricprobe
