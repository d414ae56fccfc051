#!/bin/bash
# Checks the allocation's fabric, and then runs a job on its healthy hosts in the best order:
#
#   NEEDED=32 sbatch --nodes=34 health-check.sbatch ./train --epochs 10
#
# Ask for a spare node or two. NEEDED is how many the job takes (default: all), and PPN its tasks on each (default: 1).
# TOPOLOGY and ROUTES name dumps to use instead of Slurm's topology.
#SBATCH --job-name=checked-job
#SBATCH --exclusive
set -u

needed=${NEEDED:-$SLURM_JOB_NUM_NODES}
ppn=${PPN:-1}
out=health-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
fabric=(--topology "${TOPOLOGY:-slurm}" ${ROUTES:+--routes "$ROUTES"})

# Status 1 only means that something was found, which is what the spare nodes are for.
srun --mpi=pmix --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --kill-on-bad-exit=0 fabric-isolate "${fabric[@]}" --out "$out"
[ -e "$out/healthy.hosts" ] || exit 3
if [ "$(wc -l <"$out/healthy.hosts")" -lt "$needed" ]; then
  echo "Fewer than $needed hosts are healthy, so the job is not started." >&2
  exit 1
fi
if grep -q '"broken_pairs":[1-9]' "$out/journal.jsonl"; then
  echo "Some healthy hosts cannot reach each other, so the job is not started." >&2
  exit 1
fi

fabricprobe order "${fabric[@]}" --hostfile "$out/healthy.hosts" --nodes "$needed" --ppn "$ppn" --format slurm >"$out/job.hosts" || exit
# The hostfile gives the nodes: from 23.11 on, Slurm refuses --nodes beside this distribution.
SLURM_HOSTFILE=$out/job.hosts exec srun --mpi=pmix --ntasks=$((needed * ppn)) --distribution=arbitrary "$@"
