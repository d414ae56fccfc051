#include "fabricprobe/report/shading.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fabricprobe/report/results.hpp"

namespace fabricprobe {
namespace {

Html key_of(const std::array<std::string, 5>& meanings) {
  Html key;
  for (std::size_t heat = 0; heat < meanings.size(); ++heat) {
    key += html("<span><svg width=12 height=12><rect class=h{} width=12 height=12 /></svg> {}</span> ", heat,
                meanings.at(heat));
  }
  return key;
}

/// Each heat past the normal one spans `step` times the hosts' time.
int heat_of_load(double load, double step) {
  constexpr double unnoticeable = 0.05;
  if (load <= 0) return Shade::unknown;
  return Shade::normal + static_cast<int>(std::clamp(std::ceil((load - 1 - unnoticeable) / step), 0.0, 3.0));
}

/// The slower of two directions.
Shade shade_of_rates(const std::optional<double>& out, const std::optional<double>& in, const char* out_name,
                     const char* in_name) {
  const auto percent = [](const std::optional<double>& share) {
    return share ? fmt::format("{:.0f}%", 100 * *share) : "not probed";
  };
  return {std::max(heat_of_rate(out), heat_of_rate(in)),
          fmt::format("{} {}, {} {}", out_name, percent(out), in_name, percent(in))};
}

}  // namespace

int heat_of_rate(const std::optional<double>& share) {
  if (!share) return Shade::unknown;
  return *share >= 0.88 ? 1 : *share >= 0.7 ? 2 : *share >= 0.4 ? 3 : 4;
}

Html rate_key() {
  return key_of({"not probed", "88% of the usual rate or more", "70–88%", "40–70%", "below 40%"});
}

Shading shade_by_load(const Layout& layout, const Record& load, const std::vector<std::string>& hosts) {
  // On a fixed scale, a fabric that blocks would be dark all over.
  double worst = 0;
  for (const char* direction : {"up", "down"}) {
    for (const double own : load.at(direction)) worst = std::max(worst, own);
  }
  const double step = std::max(1.0, std::ceil((worst - 1) / 3));
  Shading shading{.caption = "Predicted load in each cable's worst round: " + text_at(load, "point"),
                  .key = key_of({"unused", "keeps up with the hosts",
                                 fmt::format("needs up to {:g}× their time", 1 + step),
                                 fmt::format("up to {:g}×", 1 + (2 * step)), "more"})};
  for (std::size_t i = 0; i < layout.cables.size(); ++i) {
    const double up = load.at("up").at(i);
    const double down = load.at("down").at(i);
    shading.cables.push_back(
        {heat_of_load(std::max(up, down), step), fmt::format("up {:g}×, down {:g}×", up, down)});
  }
  for (std::size_t place = 0; place < hosts.size(); ++place)
    shading.hosts[{hosts[place], ""}] = {Shade::normal, fmt::format("place {} in the order", place + 1)};
  return shading;
}

Shading shade_by_probes(const Layout& layout, const Record& probed) {
  Shading shading{.caption = "Measured: the fastest probe across each cable and host", .key = rate_key()};
  shading.cables.resize(layout.cables.size());
  for (std::size_t i = 0; i < layout.cables.size() && probed.contains("up"); ++i) {
    shading.cables[i] = shade_of_rates(probed.at("up").at(i).get<std::optional<double>>(),
                                       probed.at("down").at(i).get<std::optional<double>>(), "up", "down");
  }
  for (const Record& host : probed.at("hosts")) {
    shading.hosts[{host.at(0), host.at(1)}] =
        shade_of_rates(host.at(2).get<std::optional<double>>(), host.at(3).get<std::optional<double>>(),
                       "sends", "receives");
  }
  return shading;
}

Shading no_shading(const Layout& layout) {
  return {.caption = "The cabling; the journal has no loads for it",
          .cables = std::vector<Shade>(layout.cables.size())};
}

}  // namespace fabricprobe
