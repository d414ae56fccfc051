#include "fabricprobe/network/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "fabricprobe/tally.hpp"
#include "fabricprobe/text/quantities.hpp"

namespace fabricprobe {
namespace {

/// The commonest known data rate of the cables between switches, or of those to usable adapters. Zero if
/// none.
double usual_cable_gbs(const Fabric& fabric, bool between_switches) {
  Tally<double> rates;
  if (between_switches) {
    for (const LinkId link : ids<LinkId>(fabric.links())) {
      if (fabric.joins_switches(link) && fabric[link].rate.known()) rates.add(fabric[link].rate.gbs);
    }
  } else {
    for (const Host& host : fabric.hosts()) {
      for (const EndpointId endpoint : host.endpoints) {
        const CableRate& rate = fabric[fabric[endpoint].uplink].rate;
        if (rate.known()) rates.add(rate.gbs);
      }
    }
  }
  return rates.commonest();
}

}  // namespace

Network::Network(std::unique_ptr<const Fabric> fabric, std::unique_ptr<const Routing> routing,
                 const Rates& rates)
    : fabric_(std::move(fabric)), routing_(std::move(routing)), stated_(rates) {
  assign_capacities();
}

void Network::calibrate(const Rates& measured) {
  measured_ = measured;
  assign_capacities();
}

void Network::assign_capacities() {
  const double host_cable = usual_cable_gbs(*fabric_, /*between_switches=*/false);
  const double link_cable = usual_cable_gbs(*fabric_, /*between_switches=*/true);

  if (stated_.host_gbs) {
    host_ = {*stated_.host_gbs, "stated"};
  } else if (measured_.host_gbs && (host_cable == 0 || *measured_.host_gbs < host_cable)) {
    host_ = {*measured_.host_gbs, "calibrated"};
  } else if (host_cable > 0) {
    host_ = {host_cable, measured_.host_gbs ? "calibrated, and capped at the cables' data rate"
                                            : "the cables' data rate"};
  } else {
    host_ = {stated_.link_gbs.value_or(fallback_gbs), "assumed"};
  }
  if (stated_.link_gbs) {
    link_ = {*stated_.link_gbs, "stated"};
  } else {
    link_ = link_cable > 0 ? Usual{link_cable, "the cables' data rate"} : Usual{host_.gbs, "assumed"};
  }

  capacities_.clear();
  for (const LinkId link : ids<LinkId>(fabric_->links())) {
    const bool between_switches = fabric_->joins_switches(link);
    const double usual = between_switches ? link_.gbs : host_.gbs;
    const double usual_cable = between_switches ? link_cable : host_cable;
    const double own = (*fabric_)[link].rate.gbs;
    double gbs = usual;
    if (own > 0 && own < usual_cable) gbs = std::min(usual, own);
    if (own > usual_cable && usual_cable > 0) gbs = usual * own / usual_cable;
    capacities_.push_back(gbs * 1e9);
  }
}

std::string Network::describe_rates() const {
  std::string latency = "no latency";
  if (latency_us() > 0) {
    latency = fmt::format("latency {} us ({})", format_figure(latency_us()),
                          stated_.latency_us ? "stated" : "calibrated");
  }
  return fmt::format("host {} GB/s ({}), switch link {} GB/s ({}), {}", format_figure(host_.gbs),
                     host_.origin, format_figure(link_.gbs), link_.origin, latency);
}

}  // namespace fabricprobe
