#include "fabricprobe/tuning/ucc_conf.hpp"

#include <algorithm>

#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/tuning/values.hpp"

namespace fabricprobe {
namespace {

constexpr std::size_t max_sections = 4096;

std::pair<int, int> read_range(std::string_view text) {
  Scanner scanner(text);
  const int least = scanner.number("a number, or a range such as 2-8");
  const int most = scanner.accept("-") ? scanner.number("a number (UCC takes no inf here)") : least;
  if (!scanner.done() || most < least)
    throw InputError("'{}' is not a number or an ascending range", excerpt(text));
  return {least, most};
}

UccSection read_heading(std::string_view line, const std::string& origin, const Notify& notify) {
  UccSection section{.heading = std::string(Scanner(line.substr(1)).until("]"))};
  for (const std::string_view predicate : split(section.heading)) {
    const auto parts = split(predicate, "=");
    const std::string key = parts.size() == 2 ? lower_case(parts[0]) : "";
    if (key == "vendor" || key == "model") {
      const Cpu known = known_to_ucc({std::string(parts[1]), std::string(parts[1])});
      const std::string& name =
          key == "vendor" ? section.vendor.emplace(known.vendor) : section.model.emplace(known.model);
      if (name != lower_case(parts[1]))
        notify(fmt::format("{}: UCC may not know {}, and then matches it with every unknown processor",
                           origin, predicate));
    } else if (key == "team_size" || key == "ppn" || key == "sock" || key == "nnodes") {
      section.ranges[key] = read_range(parts[1]);
    } else {
      throw InputError("'{}' is not one of vendor=, model=, team_size=, ppn=, sock=, nnodes=",
                       excerpt(predicate));
    }
  }
  return section;
}

/// Only `;` after a blank opens a comment in a line: `#` joins the clauses of a TUNE.
std::string_view without_comment(std::string_view line) {
  return trim(line.substr(0, std::min(line.find(" ;"), line.find("\t;"))));
}

bool overlap(const UccSection& a, const UccSection& b) {
  const auto compatible = [](const auto& x, const auto& y) { return !x || !y || *x == *y; };
  return compatible(a.vendor, b.vendor) && compatible(a.model, b.model) &&
         std::ranges::all_of(a.ranges, [&](const auto& entry) {
           const auto other = b.ranges.find(entry.first);
           return other == b.ranges.end() ||
                  (entry.second.first <= other->second.second && other->second.first <= entry.second.second);
         });
}

void check_values(const UccSettings& settings, const Notify& notify) {
  for (const auto& [key, setting] : settings) {
    try {
      if (key == tune_key) parse_tune(setting.value);
      if (key == knomial_radix_key || key == sra_radix_key) parse_radix_list(setting.value);
    } catch (const InputError& error) {
      if (key != tune_key) throw InputError("{}: {}", setting.origin, error.what());
      notify(fmt::format("{}: {}, so UCC discards this whole TUNE and keeps its defaults", setting.origin,
                         error.what()));
    }
  }
}

void check(const UccConf& conf, const Notify& notify) {
  check_values(conf.top, notify);
  for (auto section = conf.sections.begin(); section != conf.sections.end(); ++section) {
    check_values(section->settings, notify);
    const auto rival = std::find_if(conf.sections.begin(), section,
                                    [&](const UccSection& other) { return overlap(*section, other); });
    if (rival == section) continue;
    notify(
        fmt::format("[{}] and [{}] can match one job. UCC applies them in no set order; here the later wins",
                    rival->heading, section->heading));
  }
}

}  // namespace

bool UccSection::matches(const UccJob& job) const {
  const std::map<std::string, std::optional<int>> facts{
      {"team_size", job.team_size}, {"ppn", job.ppn}, {"sock", job.per_socket}, {"nnodes", job.nodes}};
  return vendor.value_or(job.cpu.vendor) == job.cpu.vendor &&
         model.value_or(job.cpu.model) == job.cpu.model &&
         std::ranges::all_of(ranges, [&](const auto& range) {
           const std::optional<int> fact = facts.at(range.first);
           return fact && range.second.first <= *fact && *fact <= range.second.second;
         });
}

UccConf read_ucc_conf(const Source& source, const Notify& notify) {
  UccConf conf;
  std::string last_key;
  for_each_line(source, [&](std::string_view line, int number) {
    if (line[0] == '#' || line[0] == ';') return;
    const bool indented =
        line.data() != source.text.data() && contains(" \t", std::string_view(line.data() - 1, 1));
    if (indented && !last_key.empty()) {
      throw InputError(
          "UCC takes an indented line as a second value of {}, and refuses the file: remove the indentation",
          last_key);
    }
    const std::string origin = fmt::format("{}:{}", source.name, number);
    last_key.clear();
    if (line[0] == '[') {
      if (conf.sections.size() == max_sections)
        throw InputError("more than the limit of {} sections", max_sections);
      return conf.sections.push_back(read_heading(line, origin, notify));
    }
    const std::size_t separator = line.find_first_of("=:");
    if (separator == std::string_view::npos)
      throw InputError("expected KEY=VALUE or a [section] at '{}'", excerpt(line));
    last_key = trim(line.substr(0, separator));
    if (last_key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos)
      notify(fmt::format("{}: UCC ignores '{}': a key is one word in capitals", origin, excerpt(last_key)));
    UccSettings& settings = conf.sections.empty() ? conf.top : conf.sections.back().settings;
    const auto [entry, added] = settings.emplace(
        last_key, UccSetting{std::string(without_comment(line.substr(separator + 1))), origin});
    if (!added)
      throw InputError("{} is already set at {}, and UCC refuses a file that repeats a key", last_key,
                       entry->second.origin);
  });
  check(conf, notify);
  return conf;
}

}  // namespace fabricprobe
