#!/usr/bin/env bash
# Runs gpuscope's doctor and hardware tests on this machine's GPUs, in under 8 minutes.
# usage: run [FOLDER]   Results go to FOLDER (default gpuscope-results); doctor.md explains them.
set -uo pipefail
shopt -s nullglob
bundle=$(dirname "$(readlink -f "$0")")

if (($# > 1)) || [[ ${1:-} == -* ]]; then
  sed -n '2,3s/^# //p' "$0" >&2
  exit 2
fi
results=$(readlink -m "${1:-gpuscope-results}")
mkdir -p "$results" && traces=$(mktemp -d) || exit 2
trap 'rm -rf "$traces"' EXIT

# Where the CUDA libraries may be, best first. What the caller chose is kept.
library_folders() {
  tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
  local root python
  for root in ${CUDA_HOME:+"$CUDA_HOME"} ${CONDA_PREFIX:+"$CONDA_PREFIX"}; do
    printf '%s\n' "$root"/{lib64,lib,extras/CUPTI/lib64}
  done
  for python in python3 python; do
    timeout 5 "$python" -c 'import sys; [print(p + "/nvidia/cu13/lib") for p in sys.path if p]'
  done 2>/dev/null
  for root in /usr/local/cuda /usr/local/cuda-13* /opt/cuda; do
    printf '%s\n' "$root"/{lib64,extras/CUPTI/lib64}
  done
  PATH=$PATH:/sbin ldconfig -p 2>/dev/null | sed -n 's|.*libcu.*\.so\.13 .*=> \(.*\)/.*|\1|p'
}

find_cuda_libraries() {
  local folders folder library
  mapfile -t folders < <(library_folders)
  for library in libcudart.so.13 libcupti.so.13; do
    for folder in "${folders[@]}" ''; do
      [[ -n $folder && -e $folder/$library ]] && break
    done
    if [[ -z $folder ]]; then
      echo "no $library: pip install 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-cupti==13.*'," \
        "or add its folder to LD_LIBRARY_PATH"
      return 1
    fi
    echo "using $folder/$library"
    [[ :${LD_LIBRARY_PATH:-}: == *:"$folder":* ]] ||
      export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
  done
}

# Containers often mount the driver here and leave it off the loader's path.
add_driver_folder() {
  local driver=/usr/local/nvidia/lib64
  [[ ! -e $driver/libcuda.so.1 ]] ||
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$driver
}

failed=()

# step NAME SECONDS COMMAND...
step() {
  local status=0
  echo "== $1" >&2
  timeout --kill-after 5 "${@:2}" || status=$?
  ((status != 124 && status != 137)) || echo "$1 was stopped after $2 s" >&2
  ((status == 0)) || failed+=("$1")
}

# The limits add up to 7 min 40 s. The overhead has a run of its own, so that a slow machine
# still gives the answers.
run_all() {
  uname -srm
  timeout 5 nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null
  find_cuda_libraries || failed+=(libraries)
  add_driver_folder
  step doctor 90 "$bundle/bin/gpuscope" doctor --json --rounds 0 -o "$traces" \
    >"$results/doctor.json"
  GPUSCOPE_TEST_KEEP=$traces/tests step tests 100 "$bundle/tests/hardware_tests"
  step overhead 240 "$bundle/bin/gpuscope" doctor --json --rounds 3 >"$results/overhead.json"
  tar -czf "$results/traces.tar.gz" -C "$traces" . || failed+=(traces)
  if ((${#failed[@]})); then
    echo "FAILED after $SECONDS s: ${failed[*]}; see $results"
    return 1
  fi
  echo "PASSED in $SECONDS s; see $results"
}

run_all 2>&1 | tee "$results/log.txt"
