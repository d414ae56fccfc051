# shellcheck shell=bash
# The lab's cabling, named as in a `fattree:` topology. Port N of a node is its interface pN.
#
# Data (10.1.LEAF.HOST) crosses the shaped cables. Launchers use a management network that is not shaped.

mtu=9000
management_net=10.2.0.0/16
head_address=10.2.255.1

host_name() { # LEAF POSITION
  printf 'n%03d' $(($1 * LAB_HOSTS_PER_LEAF + $2))
}

# What TCP delivers of a cable's rate, after its own, IP's and Ethernet's headers.
payload_gbs() {
  LC_ALL=C awk -v mbits="$LAB_MBITS" -v mtu=$mtu 'BEGIN { printf "%.4g", mbits / 8000 * (mtu - 52) / (mtu + 14) }'
}

# The burst is two packets, so that it flatters short transfers little. The queue never drops, like InfiniBand's.
shape() { # NODE INTERFACE PERCENT
  tc -n "$1" qdisc replace dev "$2" root tbf rate $((LAB_MBITS * 10 * $3))kbit burst 20000 limit 8000000
}

add_node() { # NAME
  ip netns add "$1"
  # shellcheck disable=SC2016  # The inner shell expands it.
  nsenter --net="/run/netns/$1" sh -c 'cd /proc/sys/net
    echo 1 >ipv4/ip_forward
    for all in all default; do
      echo 0 >ipv4/conf/$all/rp_filter
      [ ! -d ipv6 ] || echo 1 >ipv6/conf/$all/disable_ipv6
    done
    echo 0 >ipv4/tcp_slow_start_after_idle
    echo 1 >ipv4/tcp_no_metrics_save
    ip link set lo up'
}

# Both ends have one MAC address and no ARP, so that a cut cable is silent instead of unreachable.
add_cable() { # NODE INTERFACE NODE INTERFACE
  local link=(address 02:00:00:00:00:01 mtu "$mtu")
  ip link add name "$2" netns "$1" "${link[@]}" type veth peer name "$4" netns "$3" "${link[@]}"
  while [ $# -gt 0 ]; do
    ip -n "$1" link set "$2" arp off gso_max_segs 1 up
    shape "$1" "$2" 100
    shift 2
  done
}

add_host() { # LEAF POSITION
  local host address=$1.$(($2 + 1))
  host=$(host_name "$1" "$2")
  add_node "$host"
  touch "/run/lab/uts/$host"
  unshare --uts="/run/lab/uts/$host" hostname "$host"
  add_cable "$host" fab0 "leaf$1" "p$(($2 + 1))"
  ip -n "leaf$1" route add "10.1.$address" dev "p$(($2 + 1))"
  ip link add "$host" master management up type veth peer name mgmt0 netns "$host"
  ip -n "$host" -batch - <<END
address add 10.1.$address/32 dev fab0
route add 10.1.0.0/16 dev fab0 congctl reno
address add 10.2.$address/16 dev mgmt0
link set mgmt0 up
END
  echo "10.2.$address $host" >>/run/lab/etc-hosts
  echo "$host slots=1" >>"$LAB_HOSTFILE"
}

# The uplink is the destination's position on its leaf, modulo the number of uplinks, or else a hash of the addresses
# and ports.
route_upwards() { # LEAF
  local leaf position spine hops=()
  if [ -n "$LAB_HASH" ]; then
    nsenter --net="/run/netns/leaf$1" sh -c 'echo 1 >/proc/sys/net/ipv4/fib_multipath_hash_policy'
    for ((spine = 0; spine < LAB_UPLINKS; spine++)); do hops+=(nexthop dev "p$((LAB_HOSTS_PER_LEAF + 1 + spine))"); done
    ip -n "leaf$1" route add 10.1.0.0/16 "${hops[@]}"
    return
  fi
  for ((leaf = 0; leaf < LAB_LEAVES; leaf++)); do
    for ((position = 0; leaf != $1 && position < LAB_HOSTS_PER_LEAF; position++)); do
      echo "route add 10.1.$leaf.$((position + 1)) dev p$((LAB_HOSTS_PER_LEAF + 1 + position % LAB_UPLINKS))"
    done
  done | ip -n "leaf$1" -batch -
}

build_fabric() {
  local leaf spine position
  ip -batch - <<END
link set lo up
link add management up type bridge
address add $head_address/${management_net#*/} dev management
END
  for ((spine = 0; spine < LAB_UPLINKS; spine++)); do add_node "spine$spine"; done
  for ((leaf = 0; leaf < LAB_LEAVES; leaf++)); do
    add_node "leaf$leaf"
    for ((spine = 0; spine < LAB_UPLINKS; spine++)); do
      add_cable "leaf$leaf" "p$((LAB_HOSTS_PER_LEAF + 1 + spine))" "spine$spine" "p$((leaf + 1))"
      ip -n "spine$spine" route add "10.1.$leaf.0/24" dev "p$((leaf + 1))"
    done
    route_upwards $leaf
    for ((position = 0; position < LAB_HOSTS_PER_LEAF; position++)); do add_host $leaf $position; done
  done
}
