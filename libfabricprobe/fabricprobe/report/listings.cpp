#include <algorithm>
#include <ranges>

#include "fabricprobe/explain/study.hpp"
#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/report/inventory.hpp"
#include "fabricprobe/report/sections.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

std::string figure(const std::optional<double>& value) {
  return value ? format_figure(*value) : "";
}

bool is_bad(const Point& point) {
  return point.wrong > 0U || point.verdict == "slower-than-predicted";
}

std::string launch_of(const Run& run) {
  const std::string hosts = plain_text(run.setting("hosts"));
  if (hosts.empty() || !run.opening().value("measured", false)) return "";
  const Record per_node = run.setting("ppn");
  return fmt::format("Start it with mpirun or srun, with {} on each of {}, and give --out a new folder.",
                     counted(per_node.is_number() ? per_node.get<std::size_t>() : 1, "rank"),
                     shortened(hosts, 200));
}

/// A log does not hold its own command, and the journal's is that of the import.
Html how_to_repeat(const Run& run) {
  if (!run.imported())
    return html("<pre>{}</pre>\n<p class=note>{}</p>\n", text_at(run.opening(), "command"), launch_of(run));
  const explain::Job job = explain::jobs_of(run.records).front();
  if (job.series.empty())
    return html("<p class=note>{} has no row to tell its command from.</p>\n", job.name);
  const std::vector<explain::Sample>& samples = job.series.front().samples;
  return html(
      "<pre>{}</pre>\n<p class=note>Made up from the hosts and sizes of {}, which does not hold its "
      "command.</p>\n",
      explain::rerun(job, job.hosts, explain::size_options(samples.front().bytes, samples.back().bytes)),
      job.name);
}

}  // namespace

Html point_listing(const Results& results) {
  constexpr std::size_t most = 2000;
  const SeriesNames names(results.points);
  std::vector<const Point*> points;
  for (const Point& point : results.points) points.push_back(&point);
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
    table.add({p->collective, names.title(*p), std::to_string(p->nodes), std::to_string(p->ranks),
               format_size(p->size), figure(p->time_us), p->spread(), figure(p->algbw), figure(p->busbw),
               figure(p->node_gbs), figure(p->predicted_gbs), p->wrong ? std::to_string(*p->wrong) : "",
               p->busiest_link.value_or(""), p->verdict.value_or("")},
              is_bad(*p) ? "bad" : "");
  }
  const std::string shown = points.size() < results.points.size() ? fmt::format("{} of ", most) : "";
  return folded(
      fmt::format("Table of {}{}, with bandwidths in GB/s", shown, counted(results.points.size(), "point")),
      table.finish());
}

Html inventory_listing(const Results& results) {
  constexpr std::size_t most_values = 6;
  HtmlTable table({"Property", "Value", "Hosts"});
  for (const Trait& trait : inventory_of(results)) {
    std::map<std::string, std::vector<std::string>> by_value;
    for (const auto& [host, value] : trait.by_host) by_value[value].push_back(host);
    std::vector<std::pair<std::string, std::vector<std::string>>> groups(by_value.begin(), by_value.end());
    std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
    for (std::size_t i = 0; i < std::min(groups.size(), most_values); ++i) {
      const auto& [value, hosts] = groups[i];
      table.add({i == 0 ? trait.name : "", value, fmt::format("{}: {}", hosts.size(), brief_hostlist(hosts))},
                i == 0 ? "" : "odd");
    }
    if (groups.size() > most_values)
      table.add({"", counted(groups.size() - most_values, "more value"), ""}, "odd");
  }
  const Html listing = table.finish();
  return listing.empty() ? listing
                         : html("<p>Hosts that differ from most others are marked.</p>\n{}", listing);
}

Html counter_listing(const Results& results) {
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
  for (const Run& run : results.runs) {
    const CounterChanges changes = counter_changes_of(run.records);
    add("errors", changes.errors, "bad");
    add("at its limit already", changes.saturated, "odd");
    add("congestion, which is no fault", changes.congestion, "");
    std::set<std::string> hosts;
    for (const Record* reading : run.all("counters")) read_twice |= !hosts.insert(reading->at("host")).second;
  }
  if (const Html listing = table.finish(); !listing.empty())
    return html("<p>Measured: what the hosts' ports counted during the run.</p>\n{}", listing);
  return read_twice ? html("<p>No port of a host counted an error or congestion during the run.</p>\n")
                    : Html{};
}

Html run_listing(const Results& results) {
  constexpr std::size_t most_open = 4;
  Html open;
  Html rest;
  for (std::size_t i = 0; i < results.runs.size(); ++i) {
    const Run& run = results.runs[i];
    HtmlTable table({"Setting", "Value"});
    table.add({run.imported() ? "imported" : "started", text_at(run.opening(), "started")});
    if (const Record* rates = run.last("rates")) table.add({"rates", text_at(*rates, "description")});
    if (const Record* hardware = run.last("hardware")) table.add({"data", text_at(*hardware, "description")});
    for (const auto& [name, value] : settings_of(run)) table.add({name, shortened(value, 2000)});
    Html& listing = i < most_open ? open : rest;
    listing += how_to_repeat(run);
    listing += folded("Settings", table.finish());
  }
  return open +=
         folded(counted(results.runs.size() - std::min(most_open, results.runs.size()), "more run"), rest);
}

}  // namespace fabricprobe
