#pragma once

#include "support/findings.hpp"
#include "support/shell.hpp"

class LabScriptTest : public LabTest {
 protected:
  /// Runs `script` in the lab. There, `slow PERCENT N...` slows hosts by their numbers, `filter NODE PORT
  /// RULE` gives nftables a rule for what arrives there, and `isolate` launches fabric-isolate with the lab's
  /// own topology.
  void in_lab(const std::string& lab, const std::string& script) {
    dir.write("script", R"sh(
      slow() { for number in "${@:2}"; do lab-fault slow "$(printf n%03d "$number")" "$1"; done; }
      filter() { ip netns exec "$1" nft "table netdev $2 { chain in { type filter hook ingress device $2 priority 0; $3; }; }"; }
      launch() { timeout 200 mpirun fabric-isolate --json "$@"; }
      isolate() { launch --topology "$LAB_TOPOLOGY" "$@"; }
    )sh" + script);
    outcome = run(fmt::format("lab {} bash script", lab));
  }

  [[nodiscard]] std::vector<std::string> findings() const { return accused(outcome.records("finding")); }
  [[nodiscard]] std::vector<std::string> faults() const {
    Records found = outcome.records("finding");
    std::erase_if(found, [](const Json& finding) { return finding["level"] != "fault"; });
    return accused(found);
  }
  [[nodiscard]] Json summary() const { return outcome.records("summary").at(0); }

  /// The first finding with that cause, or null.
  [[nodiscard]] Json warning(const std::string& cause) const {
    const Records found = outcome.records("finding");
    const auto own =
        std::ranges::find_if(found, [&](const Json& finding) { return finding["cause"] == cause; });
    return own == found.end() ? Json() : *own;
  }

  void TearDown() override {
    if (HasFailure()) std::cout << outcome;
  }

  Outcome outcome;
};
