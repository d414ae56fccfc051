#include "fabricprobe/explain/observation.hpp"

#include "coll/names.hpp"
#include "fabricprobe/error.hpp"
#include "fabricprobe/results/finding.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

std::string labelled(std::string_view label, std::string_view text) {
  constexpr std::size_t width = 96;
  std::string lines;
  std::string line;
  const auto flush = [&] {
    lines += fmt::format("  {:9} {}\n", lines.empty() ? label : "", line);
    line.clear();
  };
  for (const std::string_view word : split(text)) {
    if (!line.empty() && line.size() + word.size() >= width) flush();
    if (!line.empty()) line += ' ';
    line += word;
  }
  if (!line.empty()) flush();
  return lines;
}

}  // namespace

Record to_record(const Observation& observation) {
  Record record{{"kind", "observation"},
                {"topic", observation.topic},
                {"level", coll::name(observation.level)},
                {"subject", observation.subject},
                {"observed", observation.observed},
                {"inferred", observation.inferred},
                {"next", observation.next},
                {"command", observation.command},
                {"hosts", observation.hosts},
                {"links", observation.links}};
  record.update(observation.figures);
  return record;
}

Record to_finding(const Observation& fault) {
  std::string evidence = fault.observed;
  if (evidence.ends_with('.')) evidence.pop_back();
  return to_record(Finding{fault.topic, fault.hosts, fault.links, evidence,
                           fault.command.empty() ? fault.next : fault.next + " " + fault.command,
                           fault.figures});
}

Observation to_observation(const Record& finding) {
  try {
    Observation made{.topic = finding.at("cause"),
                     .observed = finding.at("evidence"),
                     .next = finding.at("advice"),
                     .hosts = finding.at("hosts"),
                     .links = finding.at("links")};
    made.level = is_fault(made.topic) ? Level::fault : Level::warning;
    made.observed += made.hosts.empty() ? "." : fmt::format(". Hosts: {}.", listed(made.hosts));
    return made;
  } catch (const Record::exception& error) {
    throw InputError("a finding is damaged: {}", reason_of(error));
  }
}

std::string describe_observation(const Observation& observation) {
  std::string text = observation.topic;
  if (observation.level != Level::note) text += fmt::format(" ({})", coll::name(observation.level));
  text += "\n" + labelled("observed", observation.observed) +
          labelled(observation.observed.empty() ? "model" : "inferred", observation.inferred) +
          labelled("next", observation.next);
  if (!observation.command.empty()) text += fmt::format("{:14}{}\n", "", printable(observation.command));
  return text;
}

}  // namespace fabricprobe
