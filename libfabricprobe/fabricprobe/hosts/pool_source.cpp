#include "fabricprobe/hosts/pool_source.hpp"

#include "fabricprobe/error.hpp"
#include "fabricprobe/hosts/hostfile.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/system/process.hpp"

namespace fabricprobe {

std::vector<std::string> PoolSource::read() const {
  if (hostlist && hostfile) throw InputError("--hosts and --hostfile exclude each other");
  if (hostfile) return read_hostfile(read_source(*hostfile));
  if (hostlist) return read_hostfile({"--hosts", *hostlist});
  return {};
}

std::vector<std::string> slurm_allocation() {
  return distinct_hosts(expand_hostlist(environment("SLURM_JOB_NODELIST")));
}

}  // namespace fabricprobe
