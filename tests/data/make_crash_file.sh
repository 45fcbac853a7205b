#!/usr/bin/env bash
# Made version1.gpuscope.crash.gz, in the way that make_trace.sh describes:
#   unshare --map-root-user --uts --mount tests/data/make_crash_file.sh build FILE
set -euo pipefail
build=$(realpath "$1")
output=$(realpath "$2")

hostname sample
mount -t tmpfs none /opt
cp "$build/tests/flight_scenarios" /opt/server
cp -L "$build"/sim/*.so* "$build/lib/libgpuscope.so.1" /opt
cd /opt
env -i LD_LIBRARY_PATH=/opt GPUSCOPE=flight GPUSCOPE_TRIGGER=crash GPUSCOPE_MEMORY=8MiB \
  ./server dies_with_work_in_flight 2 || true
gzip -9 --no-name <./*.gpuscope.crash >"$output"
