#!/usr/bin/env bash
# Made version1.gpuscope.pb, on the simulator:
#   unshare --map-root-user --uts --mount tests/data/make_trace.sh build FILE
# The namespaces keep this machine's name and paths out of the trace. A committed trace is never
# made again, since it stands for those that users have kept; a new format version adds another.
set -euo pipefail
build=$(realpath "$1")
output=$(realpath "$2")

hostname sample
mount -t tmpfs none /opt
cp "$build/tests/cuda_scenarios" /opt/server
cp -L "$build"/sim/*.so* "$build/lib/libgpuscope.so.1" /opt
cd /opt
env -i LD_LIBRARY_PATH=/opt RANK=1 WORLD_SIZE=2 GPUSCOPE=flight GPUSCOPE_TRIGGER='hang>3s' \
  GPUSCOPE_WINDOW=60s GPUSCOPE_FORMAT=pb GPUSCOPE_SIM_DROPPED=2 GPUSCOPE_SIM_FLUSH_EXTRA=overhead \
  ./server every_table &
trap 'kill -KILL $!' EXIT
sleep 15
cp ./*.gpuscope.pb "$output"
