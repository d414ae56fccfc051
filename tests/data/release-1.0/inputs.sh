#!/bin/bash
# Writes, into the current folder, the made-up inputs that the commands in the tables of keys read.
set -eu
ln -s "$DATA"/{small16,small16-down,small16-degraded,journal-1,nccl,quirks} .

# log GB/S HOST...: an allreduce of nccl-tests with one rank on each host.
log() {
  awk -v gbs="$1" -v names="${*:2}" 'BEGIN {
    print "# nThread 1 nGpus 1 minBytes 16 maxBytes 1073741824 step: 4(factor) warmup iters: 5 iters: 20"
    n = split(names, hosts)
    for (r = 0; r < n; r++) print "#  Rank", r, "Group 0 Pid", 100 + r, "on", hosts[r + 1], "device 0 [0x07] GPU"
    print "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
    for (size = 16; size <= 2 ^ 30; size *= 4) {
      us = 20 + size / gbs / 1e3
      half = sprintf("%.2f %.2f %.2f 0", us, size / us / 1e3, size / us / 1e3 * 2 * (n - 1) / n)
      printf "%d %d float sum -1 %s %s\n", size, size / 4, half, half
    }
    print "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1.5"
  }'
}

mkdir slow-host slow-spine bad-pair
for a in 0 1 2 3 4; do
  for ((b = a + 1; b < 6; b++)); do
    log $((a == 3 || b == 3 ? 10 : 40)) n00$a n00$b >slow-host/$a$b.log
    log $((a / 3 == b / 3 ? 40 : 10)) n00$a n00$b >slow-spine/$a$b.log
  done
done
log 40 n000 n001 >bad-pair/01.log
log 40 n002 n003 >bad-pair/23.log
log 10 n004 n005 >bad-pair/45.log
echo 'Segmentation fault' >bad-pair/67.log
log 40 n000 n001 >two.log
log 10 n000 n001 n002 n003 >four.log
{ echo '# Collective test starting: alltoall_perf' && sed 's/ sum / none /' two.log; } >alltoall.log
sed '/^1024 /s/ 0$/ 7/; s/0 OK/7 FAILED/' two.log >wrong.log
head -n 10 two.log >stopped.log
head -n 20 nccl/ring.log >no-rows.log
awk '$1 == 1048576 { $6 = $10 = 900; $7 = $8 = $11 = $12 = 1.17 } $1 == 67108864 { $6 = $10 = 6000; $7 = $8 = $11 = $12 = 11.18 } 1' \
  two.log >steps.log
paste -d '\n' <(log 40 n000) <(log 40 n001) >separate.log
sed 's|3/-1/-1->2->4|3/-1/-1->2->0|' nccl/ring.log >bad-tree.log
sed 's|/GDRDMA||; s|P2P/CUMEM/read|SHM/direct/direct|; /Using network/a n000:4100:4200 [0] init.cc:1 NCCL WARN NET/IB : Got async event : port error' \
  nccl/ring.log >staged.log
sed 's|NET/IB/0/GDRDMA|NET/Socket/0|; s/network IB/network Socket/' nccl/ring.log >sockets.log
sed '/\[receive\]/d; s|\[send\] via NET.*|via P2P/MNNVL|' nccl/ring.log >nvlink.log
head -n -1 journal-1/before.jsonl >unfinished.jsonl
sed -E '/Channel Adapter/s/^(0x[0-9a-f]+) 00[678] /\1 005 /' small16/dump_fts.txt >uneven.txt

cat >ucc.conf <<'END'
UCC_CLS=basic
[vendor=amd model=rome nnodes=8]
UCC_TL_UCP_TUNE=allreduce:0-4k:@knomial#allreduce:4k-inf:@sra_knomial#alltoall:@bruck
UCC_TL_UCP_ALLREDUCE_KN_RADIX=4
END

# A copy of /sys, with an adapter and a GPU below one PCIe switch.
put() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }
pci() { # FOLDER VENDOR CLASS
  put "$1/vendor" "$2" && put "$1/device" 0x20b0 && put "$1/class" "$3" && put "$1/numa_node" 0
  for which in current max; do put "$1/${which}_link_speed" '16.0 GT/s PCIe' && put "$1/${which}_link_width" 16; done
  ln -sr "$1" server/sys/bus/pci/devices/
}
mkdir -p server/sys/bus/pci/devices
put server/proc/sys/kernel/hostname n000
put server/proc/sys/kernel/osrelease 6.1.0
put server/proc/cpuinfo 'model name : AMD EPYC 7742'
put server/proc/driver/nvidia/gpus/0000:14:00.0/information 'Model: A100'
put server/sys/devices/system/cpu/cpu0/topology/physical_package_id 0
put server/sys/devices/system/cpu/cpu0/topology/thread_siblings_list 0
put server/sys/devices/system/node/node0/cpulist 0
put server/sys/devices/system/node/node0/meminfo 'Node 0 MemTotal: 1048576 kB'
switch=server/sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0
for bridge in "${switch%/*}" $switch{,/0000:12:00.0,/0000:12:01.0}; do pci "$bridge" 0x1000 0x060400; done
pci $switch/0000:12:00.0/0000:13:00.0 0x15b3 0x020700
pci $switch/0000:12:01.0/0000:14:00.0 0x10de 0x030200
adapter=server/sys/class/infiniband/mlx5_0
put $adapter/hca_type MT4123 && put $adapter/fw_ver 20.39.1 && put $adapter/board_id MT_0000000223
put $adapter/ports/1/state '4: ACTIVE' && put $adapter/ports/1/link_layer InfiniBand
put $adapter/ports/1/rate '200 Gb/sec (4X HDR)' && put $adapter/ports/1/counters/link_downed 0
put $adapter/ports/1/gids/0 fe80:0000:0000:0000:0002:c903:00a3:ecdd
ln -sr $switch/0000:12:00.0/0000:13:00.0 $adapter/device

# Six such hosts, five of them with a fault.
host=$(fabricprobe host --sysfs server --json | sed -n 1p)
counters() { echo '{"kind":"counters","host":"n000","ports":{"mlx5_0:1":{"symbol_error":65535,"link_downed":'"$1"',"port_xmit_wait":'"$1"'}}}'; }
{
  echo '{"kind":"run","format":1}'
  number=0
  for edit in '' 's/6\.1\.0/5.4.0/' 's/"pcie_width":16/"pcie_width":8/' 's/"active"/"down"/' 's/"rate_gbs":25/"rate_gbs":10/' \
    's/"sockets":1/"sockets":2/; s/"numa":\[/&{"node":1,"socket":1,"cpus":"1"},/; s/"ranks":\[\]/"ranks":[{"rank":5,"cpus":"1","numa":1,"adapter":"mlx5_0","port":1,"gpu":null}]/'; do
    sed -e "s/n000/n00$((number++))/" -e "$edit" <<<"$host"
  done
  counters 1 && counters 4
} >hosts.jsonl

echo '{"kind":"finding","cause":"hang","hosts":[],"links":[],"evidence":"","advice":"",
  "point":"ring allreduce, given order, 2 nodes, 8192 bytes of float sum"}' | paste -sd '' >hang.jsonl

# launch TOOL OPTION...: on two such hosts, with no gnuplot. Open MPI would linger over a status other than 0.
cat >launch <<'END'
#!/bin/sh
FABRICPROBE_SYSFS=server exec mpirun-hosts 2 1 sh -c '[ $FABRICPROBE_HOST = n000 ] || export LD_PRELOAD="$PRELOAD"
  PATH=$BUILD/bin "$@" --topology fattree:leaves=2,hosts=1 --json || [ $? = 1 ]' - "$@"
END
chmod +x launch
