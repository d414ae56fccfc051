#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/journal/cause.hpp"
#include "fabricprobe/journal/record.hpp"

namespace fabricprobe {

/// Anything that can be said about a cluster or its results. All of its text is plain, and may hold names
/// from a log.
struct Finding {
  Cause cause = "inconclusive";
  Level level = cause->level;
  std::vector<std::string> hosts;
  std::vector<std::string> links;
  std::vector<std::string> switches;
  std::string evidence;  ///< What was seen, and arithmetic on it. Empty for a model.
  std::string inferred;  ///< What that probably means. It may be wrong.
  std::string advice{cause->advice};
  std::string command;  ///< One that carries out the advice, fit to paste into a shell.
  std::string title;    ///< Where the cause and the culprits would make a poor one.
  std::string subject;  ///< The runs that it was inferred from. Empty if a run recorded it itself.

  // What tells findings of one cause apart, and how bad one is.
  std::string adapter;
  std::string metric;  ///< "bandwidth", "latency", "loss" or "reach".
  std::string side;    ///< Of an adapter: "send", "receive" or "both".
  std::string point;   ///< What a hung launch was doing.
  std::optional<double> measured_gbs;
  std::optional<double> expected_gbs;
  std::map<std::string, std::map<std::string, std::uint64_t>> counters;  ///< By port and name.

  /// Whether nothing else fits what the probes saw. Empty for what was read, and not inferred from probes.
  std::optional<bool> proven;

  Record details;               ///< Further keys, for scripts alone.
  std::vector<Record> records;  ///< Likewise the `collision` or `placement` records that go with it.
};

/// As one line takes it: the evidence with no full stop, and the advice with its command.
Finding in_one_line(Finding finding);

/// Whether its hosts are shown to be at fault, and should be taken out of service.
bool drains(const Finding& finding);
/// A few words for Slurm's list of drained nodes.
std::string drain_reason(const Finding& finding);

/// Its title, or else its cause and culprits: "Slow host: n[3-4]".
std::string title_of(const Finding& finding);

/// The same, and whether the parts that it names are only suspected.
std::string verdict_on(const Finding& finding);
/// "Slow host".
std::string in_words(Cause cause);

}  // namespace fabricprobe
