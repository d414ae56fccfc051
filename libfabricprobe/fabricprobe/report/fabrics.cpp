#include <algorithm>

#include "fabricprobe/report/fabric_picture.hpp"
#include "fabricprobe/report/sections.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// Of each order the load that slows it most, or among equals the last, which has the most nodes.
std::vector<const Record*> telling_loads(const Run& run) {
  const auto slowdown = [](const Record* load) {
    return std::max(1.1, number_at(*load, "slowdown").value_or(1));
  };
  std::vector<const Record*> loads;
  for (const Record* load : run.all("load")) {
    const auto same =
        std::ranges::find(loads, load->at("order"), [](const Record* r) { return r->at("order"); });
    if (same == loads.end()) {
      loads.push_back(load);
    } else if (slowdown(load) >= slowdown(*same)) {
      *same = load;
    }
  }
  std::ranges::stable_sort(loads, std::greater(), [](const Record* load) { return concern_of(*load); });
  return loads;
}

std::vector<std::string> hosts_of(const Record& load, const Run& run) {
  for (const Record* placement : run.all("placement")) {
    if (placement->at("order") == load.at("order") && placement->at("nodes") == load.at("nodes"))
      return placement->at("hosts");
  }
  return {};
}

std::string pairs_of(const Record& record) {
  std::vector<std::string> pairs;
  for (const Record& pair : record.at("pairs"))
    pairs.push_back(plain_text(pair.at(0)) + " → " + plain_text(pair.at(1)));
  return listed(pairs, 8);
}

/// The slowest first.
Html measured_flows(std::vector<const Record*> records, const char* introduction) {
  constexpr std::size_t most = 12;
  if (records.empty()) return {};
  const auto rate = [](const Record* record, const char* key) { return record->at(key).at(0).get<double>(); };
  std::ranges::stable_sort(records, {}, [&](const Record* record) { return rate(record, "together_gbs"); });
  HtmlTable table({"Link", "Flows", ">GB/s together", ">Alone", ">Round", "Point"});
  for (std::size_t i = 0; i < std::min(most, records.size()); ++i) {
    const Record& record = *records[i];
    table.add({text_at(record, "link"), pairs_of(record), format_figure(rate(&record, "together_gbs")),
               format_figure(rate(&record, "alone_gbs")), text_at(record, "round"),
               text_at(record, "point")});
  }
  return html(
      "<p>{}{}</p>\n{}", introduction,
      records.size() > most ? fmt::format(" These are the slowest {} of {}.", most, records.size()) : "",
      table.finish());
}

}  // namespace

Html collision_listing(const Results& results) {
  std::vector<const Record*> collisions = results.all("collision");
  std::erase_if(collisions, [](const Record* record) { return !record->contains("together_gbs"); });
  Html listing = measured_flows(collisions, "Measured: flows that were slow together and fast alone.");
  listing += measured_flows(results.all("slow-flow"),
                            "Measured: flows that stayed slow alone, which is no collision.");

  constexpr std::size_t per_order = 3;
  HtmlTable predicted({"Order", ">Nodes", "Link", ">Round", ">Flows", ">Slowdown", "Between"});
  for (const Run& run : results.runs) {
    for (const Record* load : telling_loads(run)) {
      const Record& links = load->at("worst");
      for (std::size_t i = 0; i < std::min(per_order, links.size()); ++i) {
        const Record& link = links.at(i);
        predicted.add({text_at(*load, "order"), text_at(*load, "nodes"),
                       text_at(link, "link") + " → " + text_at(link, "peer"), text_at(link, "round"),
                       text_at(link, "flows"), format_figure(link.at("slowdown")) + "×", pairs_of(link)});
      }
    }
  }
  if (const Html table = predicted.finish(); !table.empty())
    return listing += html(
               "<p>Predicted from the routes: the busiest links of each order, at its worst node "
               "count.</p>\n{}",
               table);
  return listing.empty() && !results.all("load").empty()
             ? html("<p>None is predicted between switches.</p>\n")
             : listing;
}

Html fabric_pictures(const Results& results, const Verdict& verdict) {
  // The runs with findings come first, and the pictures after the first are folded.
  constexpr std::size_t most = 8;
  std::vector<const Run*> runs;
  for (const Run& run : results.runs) runs.push_back(&run);
  std::ranges::stable_partition(runs, [](const Run* run) { return run->last("finding") != nullptr; });

  Html pictures;
  std::size_t count = 0;
  for (const Run* run : runs) {
    const Record* wiring = run->last("cabling");
    if (wiring == nullptr || wiring->at("switches").empty()) continue;
    const Layout layout(*wiring);
    std::vector<Shading> shadings;
    if (const Record* probed = run->last("probed")) shadings.push_back(shade_by_probes(layout, *probed));
    for (const Record* load : telling_loads(*run))
      shadings.push_back(shade_by_load(layout, *load, hosts_of(*load, *run)));
    if (shadings.empty()) shadings.push_back(no_shading(layout));
    for (const Shading& shading : shadings) {
      if (++count > most) continue;
      const Html picture = draw_fabric(layout, shading, verdict);
      pictures += count == 1 ? picture : folded(shading.caption, picture);
    }
    if (count == shadings.size())
      pictures += html("<p class=note>Routes: {}.</p>\n", text_at(run->opening(), "routing"));
  }
  if (count > most)
    pictures += html("<p class=note>{} left out; a report of one run has them.</p>\n",
                     counted(count - most, "picture is", "pictures are"));
  return pictures;
}

}  // namespace fabricprobe
