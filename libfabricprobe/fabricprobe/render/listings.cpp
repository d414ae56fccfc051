#include <algorithm>
#include <ranges>

#include "coll/names.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/explain/curve.hpp"
#include "fabricprobe/explain/placements.hpp"
#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/properties.hpp"
#include "fabricprobe/render/report.hpp"
#include "fabricprobe/render/series.hpp"

namespace fabricprobe {
namespace {

std::string figure_or_blank(const std::optional<double>& value) {
  return value ? format_figure(*value) : "";
}

bool is_bad(const Point& point) {
  return point.wrong > 0U || point.verdict == Verdict::slower_than_predicted;
}

std::string launch_of(const Run& run) {
  if (run.config().hosts.empty() || !run.opening.measured) return "";

  return fmt::format("Start it with mpirun or srun, with {} on each of {}, and give --out a new folder.",
                     counted(run.config().ppn, "rank"), shortened(run.config().hosts, 200));
}

/// A log does not hold its own command, and the journal's is that of the import.
Html how_to_repeat(const Run& run) {
  if (!run.imported())
    return html("<pre>{}</pre>\n<p class=note>{}</p>\n", run.opening.command, launch_of(run));
  if (!explain::ran_nccl(run))
    return html("<p class=note>{} is the output of {}.</p>\n", run.name(), run.config().library);
  const std::vector<explain::Curve> curves = explain::curves_of(run);
  if (curves.empty()) return html("<p class=note>{} has no row to tell its command from.</p>\n", run.name());
  const std::vector<explain::Sample>& samples = curves.front().samples;
  return html(
      "<pre>{}</pre>\n<p class=note>Made up from the hosts and sizes of {}, which does not hold its "
      "command.</p>\n",
      explain::rerun(run, explain::size_options(samples.front().bytes, samples.back().bytes)), run.name());
}

Html labelled_entry(const char* label, const std::string& text) {
  return text.empty() ? Html{} : html("<dt>{}</dt><dd>{}</dd>", label, text);
}

Html describe(const Finding& seen) {
  Html entries = labelled_entry("Observed", seen.evidence);
  entries += labelled_entry("Inferred", seen.inferred);
  entries += labelled_entry("Next", seen.advice);
  if (!seen.command.empty()) entries += html("<dt></dt><dd><pre>{}</pre></dd>", printable(seen.command));
  return html("<div class='seen {}'><b>{}</b><dl>{}</dl></div>\n", coll::name(seen.level),
              in_words(seen.cause), entries);
}

}  // namespace

Html point_listing(const Runs& runs) {
  constexpr std::size_t most = 2000;
  const SeriesNames names(runs);
  std::vector<const Point*> points = points_of(runs);
  const std::size_t total = points.size();
  if (points.size() > most) {
    std::ranges::stable_sort(points, std::greater(),
                             [](const Point* p) { return std::pair(is_bad(*p), p->size); });
    points.resize(most);
  }
  std::ranges::stable_sort(points, {},
                           [](const Point* p) { return std::tie(p->collective, p->nodes, p->size); });

  HtmlTable table({"Collective", "Series", ">Nodes", ">Ranks", ">Size", ">Time (µs)", ">Spread", ">algbw",
                   ">busbw", ">Per node", ">Predicted", ">Wrong", "Busiest link", "Verdict"});
  for (const Point* p : points) {
    table.add({p->subject(), names.title(*p), std::to_string(p->nodes), std::to_string(p->ranks),
               format_size(p->size), figure_or_blank(p->time_us), p->spread(), figure_or_blank(p->algbw),
               figure_or_blank(p->busbw), figure_or_blank(p->node_gbs), figure_or_blank(p->predicted_gbs),
               p->wrong ? std::to_string(*p->wrong) : "", p->busiest_link.value_or(""),
               std::string(has_slow_link(*p) ? "slow link"
                           : p->verdict      ? coll::name(*p->verdict)
                                             : "")},
              is_bad(*p) ? "bad" : "");
  }
  const std::string shown = points.size() < total ? fmt::format("{} of ", most) : "";
  return folded(fmt::format("Table of {}{}, with bandwidths in GB/s", shown, counted(total, "point")),
                table.finish());
}

Html inventory_listing(const Runs& runs) {
  constexpr std::size_t most_values = 6;
  HtmlTable table({"Property", "Value", "Hosts"});
  for (const HostProperty& property : host_properties(runs)) {
    std::map<std::string, std::vector<std::string>> by_value;
    for (const auto& [host, value] : property.by_host) by_value[value].push_back(host);
    std::vector<std::pair<std::string, std::vector<std::string>>> groups(by_value.begin(), by_value.end());
    std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
    for (std::size_t i = 0; i < std::min(groups.size(), most_values); ++i) {
      const auto& [value, hosts] = groups[i];
      table.add(
          {i == 0 ? property.name : "", value, fmt::format("{}: {}", hosts.size(), brief_hostlist(hosts))},
          i == 0 ? "" : "odd");
    }
    if (groups.size() > most_values)
      table.add({"", counted(groups.size() - most_values, "more value"), ""}, "odd");
  }
  const Html listing = table.finish();
  return listing.empty() ? listing
                         : html("<p>Hosts that differ from most others are marked.</p>\n{}", listing);
}

Html counter_listing(const Runs& runs) {
  constexpr std::size_t most = 24;
  HtmlTable table({"Kind", "Host", "Port", "Counter", ">Rise"});
  const auto add = [&](const char* kind, std::vector<CounterRise> rises, const char* style) {
    std::ranges::stable_sort(rises, std::greater(), &CounterRise::by);
    for (const CounterRise& rise : rises | std::views::take(most)) {
      table.add({kind, rise.host, rise.port, rise.counter,
                 rise.by == 0 ? "" : fmt::format("{}{}", rise.at_least ? "at least " : "", rise.by)},
                style);
    }
    if (rises.size() > most) table.add({kind, fmt::format("and {} more", rises.size() - most), "", "", ""});
  };
  bool read_twice = false;
  for (const Run& run : runs) {
    const CounterChanges changes = counter_changes_of({&run, 1});
    add("errors", changes.errors, "bad");
    add("at its limit already", changes.saturated, "odd");
    add("congestion, which is no fault", changes.congestion, "");
    std::set<std::string> hosts;
    for (const CounterSnapshot& snapshot : run.all<CounterSnapshot>())
      read_twice |= !hosts.insert(snapshot.host).second;
  }
  if (const Html listing = table.finish(); !listing.empty())
    return html("<p>Measured: what the hosts' ports counted during the run.</p>\n{}", listing);
  return read_twice ? html("<p>No port of a host counted an error or congestion during the run.</p>\n")
                    : Html{};
}

Html run_listing(const Runs& runs) {
  constexpr std::size_t most_open = 4;
  Html open;
  Html rest;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    HtmlTable table({"Setting", "Value"});
    table.add({run.imported() ? "imported" : "started", run.opening.started});
    if (const auto* rates = run.last<RunRates>()) table.add({"rates", rates->description});
    if (const auto* hardware = run.last<DataPath>()) table.add({"data", hardware->description});
    for (const auto& [name, value] : settings_of(run)) table.add({name, shortened(value, 2000)});
    Html& listing = i < most_open ? open : rest;
    if (runs.size() > 1) listing += html("<h3>Run {}: {}</h3>\n", i + 1, run.name());
    listing += how_to_repeat(run);
    listing += folded("Settings", table.finish());
  }
  return open += folded(counted(runs.size() - std::min(most_open, runs.size()), "more run"), rest);
}

Html observation_listing(const Assessment& assessment) {
  constexpr std::size_t most_open = 3;
  Html listing;
  const std::vector<Finding>& all = assessment.findings;
  std::size_t subjects = 0;
  const auto inferred =
      std::ranges::find_if(all, [](const Finding& finding) { return !finding.inferred_from.empty(); });
  for (auto begin = inferred, end = begin; begin != all.end(); begin = end) {
    Html own;
    for (; end != all.end() && end->inferred_from == begin->inferred_from; ++end) own += describe(*end);
    const bool open =
        ++subjects <= most_open || std::ranges::count(begin, end, Level::fault, &Finding::level) > 0;
    listing += open ? html("<h3>On {}</h3>\n{}", begin->inferred_from, own)
                    : folded("On " + begin->inferred_from, own);
  }
  return listing;
}

}  // namespace fabricprobe
