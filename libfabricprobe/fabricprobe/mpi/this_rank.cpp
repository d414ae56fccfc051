#include "fabricprobe/mpi/launch.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "coll/memory/available.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {

RankInfo describe_this_rank() {
  RankInfo info{.host = environment("FABRICPROBE_HOST")};
  if (utsname system{}; info.host.empty() && uname(&system) == 0) {
    const std::string node = this_slurm_node();
    info.host = node.empty() ? system.nodename : node;
    if (host_key(info.host) != host_key(system.nodename)) info.own_name = system.nodename;
  }
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> info.kernel)) info.kernel = info.host;
  std::error_code unknown;
  info.network = info.kernel + std::filesystem::read_symlink("/proc/self/ns/net", unknown).string();

  cpu_set_t allowed{};
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!known || CPU_ISSET(cpu, &allowed)) info.cpus.push_back(cpu);
  }

  std::set<int> sockets;
  for (const int cpu : info.cpus) {
    if (int socket = 0;
        std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu)) >>
        socket)
      sockets.insert(socket);
  }
  if (sockets.size() == 1) info.socket = *sockets.begin();
  info.cpu = this_cpu();

  const coll::AvailableMemory memory = coll::available_host_memory();
  info.machine_memory = memory.machine;
  info.process_memory = memory.process;

  // Without a topology plugin the pattern is "node" alone.
  if (const std::string pattern = environment("SLURM_TOPOLOGY_ADDR_PATTERN"); contains(pattern, ".")) {
    info.slurm_address = fmt::format("SLURM_TOPOLOGY_ADDR={}\nSLURM_TOPOLOGY_ADDR_PATTERN={}\n",
                                     environment("SLURM_TOPOLOGY_ADDR"), pattern);
  }
  return info;
}

std::optional<LauncherView> launcher_view() {
  const auto view = [](const char* rank_variable, const char* size_variable, bool starts_mpi = true) {
    const auto rank = to_number<int>(environment(rank_variable));
    const auto size = to_number<int>(environment(size_variable));
    return rank && size ? std::optional(LauncherView{*rank, *size, starts_mpi}) : std::nullopt;
  };
  // Launchers of training jobs share torchrun's variables. Only their processes have a local rank.
  const auto training = environment("LOCAL_RANK").empty() ? std::nullopt : view("RANK", "WORLD_SIZE", false);
  if (training && training->size > 1) return training;
  // The innermost launcher comes first: mpirun's ranks may inherit the variables of a Slurm step.
  for (const auto& found :
       {view("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), view("PMI_RANK", "PMI_SIZE"),
        view("FLUX_TASK_RANK", "FLUX_JOB_SIZE"), view("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")}) {
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace fabricprobe
