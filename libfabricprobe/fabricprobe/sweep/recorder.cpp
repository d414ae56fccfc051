#include "fabricprobe/sweep/recorder.hpp"

#include "fabricprobe/results/tables.hpp"
#include "fabricprobe/sweep/wiring.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

void check_same_config(const Record& before, const Record& now, const std::string& folder) {
  // A key that only one of the two releases knows is no difference.
  for (const auto& [key, value] : now.items()) {
    if (!before.contains(key) || before[key] == value) continue;
    throw InputError("cannot resume {}: its configuration differs in {}, which was {} and is now {}", folder,
                     key, excerpt(trim(to_line(before[key]))), excerpt(trim(to_line(value))));
  }
}

}  // namespace

Recorder::Recorder(Console& console, const JobRequest& request, const Site& site, const Record& config,
                   bool measured)
    : console_(&console), folder_(request.out) {
  if (request.resume && folder_.empty()) throw InputError("--resume needs the --out of the run to continue");
  if (!folder_.empty())
    earlier_ =
        journal_.emplace(folder_, request.resume ? Journal::Mode::resume : Journal::Mode::fresh).records();

  if (const auto& crowding = site.crowding()) console.notify(*crowding);
  Record run = run_record(request.command, measured);
  std::string heading = fmt::format("# {}\n# {}, {} on each\n", request.command,
                                    counted(site.pool().size(), "host"), counted(site.per_node(), "rank"));
  if (const Network* network = site.network()) {
    run["topology"] = network->fabric().source();
    run["routing"] = network->routing().label();
    heading +=
        fmt::format("# topology: {}\n# routes: {}\n", network->fabric().source(), network->routing().label());
  }
  if (measured) {
    const Cpu cpu = site.roster().common_cpu(site.roster().members(site.pool(), site.per_node()));
    run.update({{"cpu_vendor", cpu.vendor}, {"cpu_model", cpu.model}});
  }
  run["config"] = config;
  // A launch that hung at start-up has left a run record with no configuration.
  const auto begun =
      std::ranges::find_if(earlier_, [](const Record& record) { return record.contains("config"); });
  if (begun == earlier_.end()) {
    add(run, heading);
    if (journal_ && site.network() != nullptr) keep(Wiring(site).record());
    return;
  }

  if (begun->value("measured", false) != measured)
    throw InputError("cannot resume {}: it does not hold a measured sweep", request.out);
  check_same_config(begun->at("config"), Record::parse(to_line(config)), request.out);
  console.show(run, heading);
  run["kind"] = "resume";
  keep(run);
  found_fault_ = std::ranges::any_of(earlier_, [](const Record& record) {
    const std::string cause = record.value("cause", "");
    return is_kind(record, "finding") && cause != "hang" && is_fault(cause);
  });
}

void Recorder::add(const Record& record, const std::string& text) {
  keep(record);
  console_->show(record, text);
}

void Recorder::add(const Finding& finding) {
  const Record record = to_record(finding);
  add(record, "# " + describe_finding(record));
  found_fault_ |= is_fault(finding.cause);
}

void Recorder::keep(const Record& record) {
  if (journal_) journal_->append(record);
}

void Recorder::finish() {
  if (!journal_) return;
  keep({{"kind", "end"}});
  if (!write_tables(journal_->records(), folder_).empty()) draw_plots(folder_, console_->notifier());
}

}  // namespace fabricprobe
