#include "fabricprobe/job/rate_check.hpp"

#include <algorithm>

#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/inventory/devices.hpp"

namespace fabricprobe {
namespace {

/// Zero if unknown. Soft-RoCE, which is on no PCIe link, makes up its rate.
double own_gbs(const HostAdapter& adapter, const AdapterPort& port) {
  if (adapter.pcie.pci.empty()) return 0;
  const PcieRate bus = adapter.pcie.capability();
  const double bus_gbs = bus.gts * bus.width / 8;
  return bus_gbs > 0 ? std::min(bus_gbs, port.rate_gbs) : port.rate_gbs;
}

}  // namespace

Known<double> expected_rate(const JobRequest& request, const Allocation& allocation, const Hardware& hardware,
                            const std::vector<Attachment>& rail) {
  if (const auto& stated = request.network.rates.host_gbs) return {*stated, Origin::stated, "--host-rate"};
  Tally<double> rates;
  for (const HostInventory& host : hardware.hosts()) {
    const std::vector<Rail> best = best_rails(host);
    if (const auto own = std::ranges::find(rail, host.host, &Attachment::host); own != rail.end()) {
      rates.add(own_gbs(*host.find_adapter(own->adapter), own->port));
    } else if (rail.empty()) {
      rates.add(best.empty() ? 0 : own_gbs(*best.front().adapter, *best.front().port));
    }
  }
  const Known<double> cable =
      allocation.network() != nullptr ? allocation.network()->host_gbs() : Known<double>();
  const double own = rates.commonest();
  return own > 0 && (cable.assumed() || own < cable.value)
             ? Known<double>{own, Origin::read, "the adapters' own rate"}
             : cable;
}

Finding slow_fabric(double usual_gbs, const Known<double>& expected, const std::string& rail) {
  Finding finding{.cause = "slow-fabric",
                  .evidence = fmt::format("the usual pair{} gets {}, which is {}% of {} ({})",
                                          rail.empty() ? "" : " on " + rail, format_rate(usual_gbs),
                                          format_figure(100 * usual_gbs / expected.value),
                                          format_rate(expected.value), expected.source),
                  .measured_gbs = usual_gbs,
                  .expected_gbs = expected.value};
  if (rail.empty()) return finding;
  finding.advice =
      "Check this rail's switches and its adapters' PCIe links, and that a rank runs near each adapter.";
  finding.details = {{"rail", rail}};
  return finding;
}

void check_rate(double usual_gbs, const Known<double>& expected, const std::string& rail,
                const JobRequest& request, Checked& checked) {
  constexpr double good_percent = 80;
  // One rank may fall well short of a healthy port, as over TCP, so it takes more to fail a rate that nobody
  // stated.
  constexpr double poor_percent = 50;
  if (expected.assumed()) {
    const std::string gap =
        "whether all hosts are slow together, since nothing gives their rate (--host-rate does)";
    if (std::ranges::count(checked.unchecked, gap) == 0) checked.unchecked.push_back(gap);
    return;
  }
  const double percent = 100 * usual_gbs / expected.value;
  const double failing =
      request.threshold.value_or(request.network.rates.host_gbs ? good_percent : poor_percent);
  const Finding finding = slow_fabric(usual_gbs, expected, rail);
  if (percent < failing) {
    checked.findings.push_back(finding);
  } else if (!request.threshold && percent < good_percent) {
    checked.unchecked.push_back("why " + finding.evidence + ", which --threshold can pass or fail");
  }
}

}  // namespace fabricprobe
