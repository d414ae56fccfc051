#include "fabricprobe/render/shading.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fabricprobe/base/error.hpp"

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

Shading shade_by_load(const Cabling& cabling, const CableLoads& load, const std::vector<std::string>& hosts) {
  // On a fixed scale, a fabric that blocks would be dark all over.
  double worst = 0;
  for (const auto* direction : {&load.up, &load.down}) {
    if (direction->size() != cabling.cables.size())
      throw InputError("a load record is damaged: it is not for these cables");
    for (const double own : *direction) worst = std::max(worst, own);
  }
  const double step = std::max(1.0, std::ceil((worst - 1) / 3));
  Shading shading{.caption = "Predicted load in each cable's worst round: " + load.point,
                  .key = key_of({"unused", "keeps up with the hosts",
                                 fmt::format("needs up to {:g}× their time", 1 + step),
                                 fmt::format("up to {:g}×", 1 + (2 * step)), "more"})};
  for (std::size_t i = 0; i < cabling.cables.size(); ++i) {
    const double up = load.up[i];
    const double down = load.down[i];
    shading.cables.push_back(
        {heat_of_load(std::max(up, down), step), fmt::format("up {:g}×, down {:g}×", up, down)});
  }
  for (std::size_t place = 0; place < hosts.size(); ++place)
    shading.hosts[{hosts[place], ""}] = {Shade::normal, fmt::format("place {} in the order", place + 1)};
  return shading;
}

Shading shade_by_probes(const Cabling& cabling, const Probed& probed) {
  Shading shading{.caption = "Measured: the fastest probe across each cable and host", .key = rate_key()};
  shading.cables.resize(cabling.cables.size());
  for (std::size_t i = 0; i < cabling.cables.size() && probed.up; ++i) {
    shading.cables[i] =
        shade_of_rates(Probed::share(probed.up, i), Probed::share(probed.down, i), "up", "down");
  }
  for (const auto& [host, adapter, sends, receives] : probed.hosts)
    shading.hosts[{host, adapter}] = shade_of_rates(sends, receives, "sends", "receives");
  return shading;
}

Shading no_shading(const Cabling& cabling) {
  return {.caption = "The cabling; the journal has no loads for it",
          .cables = std::vector<Shade>(cabling.cables.size())};
}

}  // namespace fabricprobe
