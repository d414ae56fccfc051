#include <algorithm>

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
  if (run.setting("seed").is_null() || hosts.empty() || !run.opening().value("measured", false)) return "";
  const Record per_node = run.setting("ppn");
  return fmt::format("Start it with mpirun or srun, with {} on each of {}, and give --out a new folder.",
                     counted(per_node.is_number() ? per_node.get<std::size_t>() : 1, "rank"),
                     shortened(hosts, 200));
}

}  // namespace

Html point_listing(const Results& results) {
  constexpr std::size_t most = 2000;
  const SeriesNames names(results.points);
  std::vector<const SeriesPoint*> points;
  for (const SeriesPoint& point : results.points) points.push_back(&point);
  if (points.size() > most) {
    std::ranges::stable_sort(points, std::greater(),
                             [](const Point* p) { return std::pair(is_bad(*p), p->size); });
    points.resize(most);
  }
  std::ranges::stable_sort(points, {},
                           [](const Point* p) { return std::tie(p->collective, p->nodes, p->size); });

  HtmlTable table({"Collective", "Series", ">Nodes", ">Ranks", ">Size", ">Time (µs)", ">Spread", ">algbw",
                   ">busbw", ">Per node", ">Predicted", ">Wrong", "Busiest link", "Verdict"});
  for (const SeriesPoint* p : points) {
    const bool spread = p->time_us > 0 && p->time_min_us && p->time_min_us < p->time_max_us;
    table.add(
        {p->collective, names.title(*p), std::to_string(p->nodes), std::to_string(p->ranks),
         format_size(p->size), figure(p->time_us),
         spread ? fmt::format("{:.0f}%", 100 * (*p->time_max_us - *p->time_min_us) / *p->time_us) : "",
         figure(p->algbw), figure(p->busbw), figure(p->node_gbs), figure(p->predicted_gbs),
         p->wrong ? std::to_string(*p->wrong) : "", p->busiest_link.value_or(""), p->verdict.value_or("")},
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

Html run_listing(const Results& results) {
  Html listing;
  for (const Run& run : results.runs) {
    HtmlTable table({"Setting", "Value"});
    table.add({"started", text_at(run.opening(), "started")});
    if (const Record* rates = run.last("rates")) table.add({"rates", text_at(*rates, "description")});
    for (const auto& [name, value] : settings_of(run)) table.add({name, shortened(value, 2000)});
    listing +=
        html("<pre>{}</pre>\n<p class=note>{}</p>\n", text_at(run.opening(), "command"), launch_of(run));
    listing += results.runs.size() == 1 && run.setting("seed").is_null() ? table.finish()
                                                                         : folded("Settings", table.finish());
  }
  return listing;
}

}  // namespace fabricprobe
