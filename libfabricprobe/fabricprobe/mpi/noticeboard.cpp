#include "fabricprobe/mpi/noticeboard.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

/// Several launches may share one name service.
std::string service_for(const std::string& subject) {
  return fmt::format("fabricprobe.{}.{}", environment("PMIX_NAMESPACE"), subject);
}

void post(const std::string& subject, const std::string& text) {
  MPI_Publish_name(service_for(subject).c_str(), MPI_INFO_NULL,
                   text.substr(0, MPI_MAX_PORT_NAME - 1).c_str());
}

/// What was posted first. Empty if nothing was.
std::string look_up(const std::string& subject) {
  std::array<char, MPI_MAX_PORT_NAME> text{};
  return MPI_Lookup_name(service_for(subject).c_str(), MPI_INFO_NULL, text.data()) == MPI_SUCCESS
             ? text.data()
             : "";
}

/// Empty unless Slurm's names are those that the ranks give themselves.
std::vector<std::string> unheard_step_hosts(const std::vector<RankInfo>& ranks) {
  std::set<std::string> heard;
  for (const RankInfo& rank : ranks) {
    if (!rank.host.empty()) heard.insert(host_key(rank.host));
  }
  std::vector<std::string> hosts = expand_hostlist(environment("SLURM_STEP_NODELIST"));
  const std::size_t matched =
      std::erase_if(hosts, [&](const std::string& host) { return heard.contains(host_key(host)); });
  return matched == heard.size() ? hosts : std::vector<std::string>();
}

}  // namespace

void post_whereabouts(WorldRank rank, const std::string& host, WorldRank island) {
  post(std::to_string(rank), fmt::format("{} {}", +island, host));
}

void identify_lost(std::vector<RankInfo>& ranks) {
  std::vector<WorldRank> nameless;
  for (const WorldRank rank : coll::ids<WorldRank>(ranks)) {
    RankInfo& info = ranks[rank];
    if (!info.lost) continue;
    const std::string posted = look_up(std::to_string(rank));
    if (const auto island = leading<int>(posted)) {
      info.island = WorldRank(*island);
      info.host = posted.substr(posted.find(' ') + 1);
    }
    if (info.host.empty()) nameless.push_back(rank);
  }
  if (nameless.empty()) return;
  const std::vector<std::string> hosts = unheard_step_hosts(ranks);
  const bool fits = !hosts.empty() && hosts.size() <= nameless.size();
  for (std::size_t i = 0; i < nameless.size(); ++i)
    ranks[nameless[i]].host =
        fits ? hosts[i * hosts.size() / nameless.size()] : fmt::format("rank {}", +nameless[i]);
}

bool claim_launch(WorldRank rank) {
  if (look_up("director").empty()) post("director", std::to_string(rank));
  return look_up("director") == std::to_string(rank);
}

}  // namespace fabricprobe
