#include "fabricprobe/report/results.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

Finding finding_in(const Record& record) {
  const std::vector<std::string> none;
  return {record.at("cause"),           record.value("hosts", none), record.value("links", none),
          record.value("evidence", ""), record.value("advice", ""),  record};
}

/// Whether a later launch did all that an earlier one hung in.
bool recovered(const Run& run) {
  return run.last("resume") != nullptr && !run.unfinished() &&
         std::ranges::none_of(run.all("finding"),
                              [](const Record* f) { return f->at("cause") == "skipped"; });
}

std::optional<Finding> unreported_wrong_data(const Results& results) {
  const auto wrong = [](const Point& point) { return point.wrong > 0U; };
  const auto first = std::ranges::find_if(results.points, wrong);
  if (first == results.points.end() || std::ranges::count(results.faults, "wrong-data", &Finding::cause) > 0)
    return std::nullopt;
  return Finding{
      .cause = "wrong-data",
      .evidence = fmt::format("validation failed in {}, first in {}",
                              counted(std::ranges::count_if(results.points, wrong), "point"), first->label()),
      .advice = "Check the memory, PCIe links and adapters of the hosts."};
}

}  // namespace

std::vector<const Record*> Run::all(const char* kind) const {
  std::vector<const Record*> found;
  for (const Record& record : records) {
    if (is_kind(record, kind)) found.push_back(&record);
  }
  return found;
}

const Record* Run::last(const char* kind) const {
  const std::vector<const Record*> found = all(kind);
  return found.empty() ? nullptr : found.back();
}

Record Run::setting(const char* key) const {
  const auto config = opening().find("config");
  return config != opening().end() && config->contains(key) ? config->at(key) : Record();
}

bool Run::unfinished() const {
  // A log that stops early has a finding that says so.
  return last("end") == nullptr && !imported();
}

Results::Results(std::string title, const std::vector<Record>& journal, const ExplainOptions& options)
    : name(std::move(title)), points(series_points(journal)), observations(observe(journal, options)) {
  for (const Record& record : journal) {
    // A launch that hung at start-up has no configuration, and the launch that resumes it opens anew.
    const bool reopens = is_kind(record, "run") && !runs.empty() &&
                         !runs.back().opening().contains("config") && runs.back().last("point") == nullptr &&
                         contains(text_at(record, "command"), " --resume");
    if (reopens) {
      runs.back().records.front()["kind"] = "resume";
      runs.back().records.insert(runs.back().records.begin(), record);
      continue;
    }
    if (runs.empty() || is_kind(record, "run")) runs.emplace_back();
    runs.back().records.push_back(record);
  }
  for (const Run& run : runs) {
    const bool got_past = recovered(run);
    for (const Record* finding : run.all("finding")) {
      if (got_past && finding->at("cause") == "hang") {
        ++hangs_overcome;
      } else {
        (is_fault(text_at(*finding, "cause")) ? faults : oddities).push_back(finding_in(*finding));
      }
    }
  }
  for (const Observation& observation : observations) {
    if (observation.level == Level::fault) faults.push_back(finding_in(to_finding(observation)));
  }
  if (auto wrong = unreported_wrong_data(*this)) faults.push_back(std::move(*wrong));
}

std::vector<const Record*> Results::all(const char* kind) const {
  std::vector<const Record*> found;
  for (const Run& run : runs) std::ranges::copy(run.all(kind), std::back_inserter(found));
  return found;
}

std::vector<const Record*> Results::isolations() const {
  std::vector<const Record*> found = all("summary");
  std::erase_if(found, [](const Record* summary) { return !summary->contains("usual_gbs"); });
  return found;
}

std::map<std::string, double> rails_of(const Record& summary) {
  std::map<std::string, double> rails;
  for (const Record& rail : summary.value("rails", Record::array()))
    rails[rail.at("name")] = rail.at("usual_gbs");
  return rails;
}

std::vector<std::pair<std::string, std::string>> settings_of(const Run& run) {
  std::vector<std::pair<std::string, std::string>> settings;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) settings.emplace_back(name, value);
  };
  add("fabricprobe", text_at(run.opening(), "version"));
  add("topology source", text_at(run.opening(), "topology"));
  for (const char* key : {"routing", "cpu_vendor", "cpu_model"}) add(key, text_at(run.opening(), key));
  if (const auto config = run.opening().find("config");
      config != run.opening().end() && config->is_object()) {
    for (const auto& [key, value] : config->items()) add(key, plain_text(value));
  }
  // What was asked for is in the configuration; this is what came of it.
  if (const Record* hardware = run.last("hardware")) {
    add("path", text_at(*hardware, "path"));
    add("nccl_version", text_at(*hardware, "nccl"));
  }
  return settings;
}

}  // namespace fabricprobe
