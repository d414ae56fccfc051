// The part of Hardware that opens every rail at once, for probes.
#include <algorithm>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/job/hardware.hpp"

namespace fabricprobe {

void Hardware::check_room_for_probes() const {
  Tally<WorldRank> rails_of;
  std::size_t most = 1;
  for (const Attachment& own : rails_ | std::views::join) {
    rails_of.add(own.rank);
    most = std::max(most, rails_of.counts().at(own.rank));
  }
  check_room(static_cast<double>(2 * most * largest_probe_bytes), "the largest probe");
}

/// A rank that sees no GPU has an empty list.
void Hardware::find_visible_gpus() {
  std::set<WorldRank> ranks;
  for (const Attachment& own : rails_ | std::views::join) {
    if (!host_named(own.host).gpus.empty()) ranks.insert(own.rank);
  }
  if (ranks.empty()) return;
  auto rank = ranks.begin();
  for (const SurveyAnswer& answer : cluster_->survey({Survey::Topic::gpus, {ranks.begin(), ranks.end()}}))
    visible_gpus_[*rank++] = answer.gpus;
}

bool Hardware::open_rails_with(bool gpus) {
  DevicePlan plan = device_plan_;
  plan.rails.resize(plan.choices.size());
  const bool staged = request_.memory == MemoryKind::cuda && !plan.direct;
  plan.rails_direct = gpus && !staged;
  std::vector<std::vector<Attachment*>> by_rank(plan.rails.size());
  for (int number = 0; number < std::ssize(rails_); ++number) {
    for (Attachment& own : rails_[number]) {
      const HostInventory& host = host_named(own.host);
      const HostAdapter& adapter = *host.find_adapter(own.adapter);
      const std::vector<std::string>& visible = visible_gpus_[own.rank];
      // Through the processor's bridges, GPUDirect would make a healthy adapter look slow.
      std::optional<int> gpu = gpus && !visible.empty() ? gpu_beside(host, adapter, visible) : std::nullopt;
      if (staged && !gpu) gpu = plan.choices[own.rank].gpu;
      own.gpu = gpu && !staged ? visible.at(*gpu) : "";
      plan.rails[own.rank].push_back(
          {number, {own.adapter, own.port.port, gpu}, host.numa.size() > 1 ? adapter.numa : std::nullopt});
      by_rank[own.rank].push_back(&own);
    }
  }
  open_devices(plan);
  bool as_planned = true;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    for (std::size_t i = 0; i < statuses_[rank].rails.size(); ++i) {
      Attachment& own = *by_rank[rank].at(i);
      own.near = statuses_[rank].rails[i].near || !own.gpu.empty();
      own.cores = statuses_[rank].cores;
      as_planned &= own.gpu.empty() || statuses_[rank].rails[i].reaches_gpu;
    }
  }
  return as_planned;
}

void Hardware::open_rails() {
  const bool stated = request_.memory == MemoryKind::cuda;
  if (request_.prefer_gpus && !stated) find_visible_gpus();
  bool with_gpus = std::ranges::any_of(visible_gpus_, [](const auto& own) { return !own.second.empty(); });
  std::string reason = "no rank sees the GPU beside each adapter";
  try {
    if (with_gpus && !open_rails_with(/*gpus=*/true)) {
      with_gpus = false;
      reason = "an adapter cannot register its GPU's memory";
    }
  } catch (const InputError& error) {
    if (stated) throw;
    // The GPUs may belong to another job.
    with_gpus = false;
    reason = error.what();
  }
  if (!with_gpus) open_rails_with(/*gpus=*/false);

  std::set<std::string> without_gpu;
  for (const Attachment& own : rails_ | std::views::join) {
    const bool wanted = stated ? device_plan_.direct : !visible_gpus_[own.rank].empty();
    if (wanted && own.gpu.empty()) without_gpu.insert(own.host);
  }
  if (!without_gpu.empty())
    gaps_.push_back(fmt::format("GPUDirect on {}, since {}",
                                brief_hostlist({without_gpu.begin(), without_gpu.end()}), reason));
}

}  // namespace fabricprobe
