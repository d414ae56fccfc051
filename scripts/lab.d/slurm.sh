# shellcheck shell=bash
# A private Slurm inside the lab: munged and slurmctld on the head node, and a slurmd on each host.

slurm=/run/lab/slurm

write_slurm_conf() { # HOSTLIST
  cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
AuthType=auth/munge
MailProg=/bin/true
StateSaveLocation=$slurm/state
SlurmctldPidFile=$slurm/head.pid
SlurmctldLogFile=$slurm/head.log

# The hosts share one file system, so each needs files of its own. PMIx keeps its sockets under TmpFS.
SlurmdSpoolDir=$slurm/%n/spool
SlurmdPidFile=$slurm/%n/pid
SlurmdLogFile=$slurm/%n/log
TmpFS=$slurm/%n

# No cgroups, and hosts that are as described whatever the real machine has.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/linear
TopologyPlugin=topology/tree
ReturnToService=2
SchedulerParameters=batch_sched_delay=0
NodeName=$1 CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
END
}

write_topology_conf() {
  local leaf spine first
  for ((leaf = 0; leaf < LAB_LEAVES; leaf++)); do
    first=$((leaf * LAB_HOSTS_PER_LEAF))
    printf 'SwitchName=leaf%d Nodes=n[%03d-%03d]\n' $leaf $first $((first + LAB_HOSTS_PER_LEAF - 1))
  done
  for ((spine = 0; spine < LAB_UPLINKS; spine++)); do
    echo "SwitchName=spine$spine Switches=leaf[0-$((LAB_LEAVES - 1))]"
  done
}

start_slurm() {
  local hosts=$((LAB_LEAVES * LAB_HOSTS_PER_LEAF)) host tool tries
  for tool in munged slurmctld slurmd srun; do
    command -v $tool >/dev/null || { echo "lab: --slurm needs $tool, from Debian's slurm-wlm" >&2 && exit 2; }
  done
  export SLURM_CONF=$slurm/slurm.conf
  mkdir -p $slurm/state /run/munge
  chmod 755 /run /run/munge
  write_slurm_conf "$(printf 'n[000-%03d]' $((hosts - 1)))"
  write_topology_conf >$slurm/topology.conf

  mungekey --create --keyfile=$slurm/munge.key
  munged --key-file=$slurm/munge.key --log-file=$slurm/munge.log --pid-file=$slurm/munge.pid --seed-file=$slurm/munge.seed
  slurmctld
  while read -r host _; do
    mkdir "$slurm/$host"
    lab-enter "$host" slurmd -N "$host"
  done <"$LAB_HOSTFILE"
  unset OMPI_MCA_orte_default_hostfile

  for ((tries = 0; tries < 120; tries++)); do
    [ "$(sinfo --noheader --states=idle --format=%D)" != $hosts ] || return 0
    sleep 0.25
  done
  echo "lab: Slurm did not come up" >&2
  tail $slurm/head.log $slurm/n000/log >&2
  exit 3
}
