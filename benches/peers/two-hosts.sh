#!/usr/bin/env bash
# Makes two network namespaces that each pay for their own network stack, as two machines do.
#
#   two-hosts.sh up      throng-generator is 10.78.0.1 on core 1, throng-server 10.78.0.2 on core 0
#   two-hosts.sh down
#
# Over loopback, a sender's core also runs the receiver's TCP. Here each side receives in a kernel
# thread on its own core. "up" prints the id of the generator's, whose CPU time is part of its cost.
set -euo pipefail

for host in generator server; do ip netns del "throng-$host" 2>/dev/null || true; done
[ "${1:-}" = up ] || exit 0

# The name is new each time, because the threads of a deleted link take a moment to end.
link=t$(($$ % 10000))
ip netns add throng-generator
ip netns add throng-server
ip link add "${link}g" netns throng-generator type veth peer name "${link}s" netns throng-server

set_up() {
  local host=throng-$1 device=$2 address=$3 core=$4
  ip -n "$host" addr add "$address/24" dev "$device"
  # GRO gives a veth a receive queue. Without TSO, frames have at most 1,500 bytes, as on a wire.
  ip netns exec "$host" ethtool -K "$device" gro on tso off >/dev/null
  ip -n "$host" link set lo up
  ip -n "$host" link set "$device" up
  ip netns exec "$host" sh -c "echo 1 > /sys/class/net/$device/threaded"
  taskset -pc "$core" "$(pgrep "^napi/$device-")" >/dev/null
}
set_up generator "${link}g" 10.78.0.1 1
set_up server "${link}s" 10.78.0.2 0
# Replies carry real checksums. The generator keeps its offload, as on a real card.
ip netns exec throng-server ethtool -K "${link}s" tx off >/dev/null
pgrep "^napi/${link}g-"
