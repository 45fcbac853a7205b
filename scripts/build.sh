# shellcheck shell=bash
# The build, test and demo commands of ./dev.
: "${cache:?}"

# Paths inside the checkout are left out of the key, so that a fresh clone builds from the cache.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

cuda_wheels=(nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88
  nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-cupti==13.0.85
  nvidia-cuda-profiler-api==13.0.85 nvidia-nvtx==13.0.85)

# The simulator has the ABI of CUDA 13.0, and is compiled against its headers.
is_usable_toolkit() {
  [[ -x $1/bin/nvcc && $("$1/bin/nvcc" --version) == *"release 13.0,"* ]] &&
    [[ -e $1/include/cupti.h || -e $1/extras/CUPTI/include/cupti.h ]]
}

# Prints the root of a CUDA toolkit, taking one from NVIDIA's Python packages if there is none.
need_toolkit() {
  local root nvcc
  nvcc=$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)
  for root in "${CUDA_HOME:-}" "$(dirname "$(dirname "$(readlink -m "$nvcc")")")"; do
    if is_usable_toolkit "$root"; then
      echo "$root"
      return
    fi
  done
  root=$(need_wheels cuda "${cuda_wheels[@]}")/nvidia/cu13
  # The names that nvcc and CMake look for.
  ln -sfn lib "$root/lib64"
  ln -sf libcudart.so.13 "$root/lib/libcudart.so"
  echo "$root"
}

cupti_wheels=(nvidia-cuda-cupti-cu12=={12.1.105,12.6.80,12.8.90,12.9.79}
  nvidia-cuda-cupti=={13.0.85,13.2.86,13.5.76})

link_cupti_releases() {
  local wheel release folder
  for wheel in "${cupti_wheels[@]}"; do
    release=${wheel#*==}
    release=${release%.*}
    folder=$(need_wheels "cupti-$release" "$wheel")
    ln -s "$folder"/nvidia/cu* "$1/$release"
  done
}

# One from before and one from after 2.25, which changed the payloads of NCCL's NVTX ranges.
nccl_libraries() {
  local old new
  old=$(need_wheels nccl-2.21 nvidia-nccl-cu12==2.21.5)
  new=$(need_wheels nccl-2.28 nvidia-nccl-cu13==2.28.9)
  echo "$old/nvidia/nccl/lib/libnccl.so.2:$new/nvidia/nccl/lib/libnccl.so.2"
}

need_build_tools() {
  need_debs g++ cmake ninja-build ccache dpkg-dev make python3-venv ca-certificates zstd valgrind \
    protobuf-compiler libgtest-dev libgmock-dev libcli11-dev nlohmann-json3-dev zlib1g-dev \
    libsimdjson-dev libsqlite3-dev libdw-dev libbenchmark-dev "$@"
}

# run_cmake PRESET [CMAKE OPTION...]
run_cmake() {
  local toolkit
  toolkit=$(need_toolkit)
  quietly cmake --preset "$1" -DCUDAToolkit_ROOT="$toolkit" \
    -DCMAKE_CUDA_COMPILER="$toolkit/bin/nvcc" \
    -DCMAKE_{C,CXX,CUDA}_COMPILER_LAUNCHER=ccache "${@:2}"
}

# configure PRESET [CMAKE OPTION...]
configure() {
  need_build_tools
  side_by_side need_private_libraries need_private_libunwind need_toolkit
  local libraries
  libraries=$(need_private_libraries)
  libraries+=";$(need_private_libunwind)"
  run_cmake "$1" -DCMAKE_PREFIX_PATH="$libraries" "${@:2}"
}

# Compilers touch much memory once, so that page faults are a good part of their time.
with_huge_pages() { GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$@"; }

# compile FOLDER [TARGET...]
compile() {
  with_huge_pages ninja -C "$1" -j "$(nproc)" "${@:2}" >&2
}

# build_and_stage [CMAKE OPTION...]
build_and_stage() {
  configure default "$@"
  compile build
  quietly cmake --install build --prefix build/stage
}

fetch_llama() {
  local python
  python=$(need_venv conda)/bin/python
  say "installing llama.cpp from conda-forge"
  "$python" scripts/install_conda_package.py 'llama.cpp ==7700 cuda130*' "$1"
  "$python" tests/sim/make_tiny_llama.py "$1/tiny.gguf"
}

# llama-server needs a newer C++ library than the system's.
fetch_libstdcxx() {
  "$(need_venv conda)/bin/python" scripts/install_conda_package.py 'libstdcxx ==15.2.0' "$1"
}

# refuse_skips_for_traces LOG
# Where the real traces are given, a test that was skipped for want of them never found them.
refuse_skips_for_traces() {
  [[ -n ${GPUSCOPE_TEST_TRACES:-} ]] || return 0
  [[ -e $1 ]] || die "there is no $1, so skipped tests cannot be checked"
  ! grep -a -B2 'needs the real traces' "$1" >&2 ||
    die "a test was skipped for want of the real traces, although they are in $GPUSCOPE_TEST_TRACES"
}

# Most tests spend their time waiting for the simulated GPU, so several share a core.
run_ctest() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error --timeout 300 -j $((3 * $(nproc))) \
    --output-junit ctest.xml "${@:2}"
  refuse_skips_for_traces "$1/ctest.xml"
}

need_cupti_releases() { cached_folder cupti-releases "${cupti_wheels[*]}" link_cupti_releases; }

need_llama() {
  need_debs libcurl4
  cached_folder llama "$(declare -f fetch_llama; cat tests/sim/make_tiny_llama.py)" fetch_llama
}

need_libstdcxx() { cached_folder libstdcxx "$(declare -f fetch_libstdcxx)" fetch_libstdcxx; }

need_mpi() { need_debs openmpi-bin mpich; }

build_for_tests() {
  side_by_side need_cupti_releases need_private_libraries
  local releases
  releases=$(need_cupti_releases)
  build_and_stage -DGPUSCOPE_CUPTI_RELEASES="$releases"
}

run_tests() {
  need_build_tools
  side_by_side build_for_tests need_llama need_libstdcxx need_mpi nccl_libraries
  GPUSCOPE_TEST_LLAMA=$(need_llama)
  GPUSCOPE_TEST_LIBSTDCXX=$(need_libstdcxx)
  GPUSCOPE_TEST_NCCL=$(nccl_libraries)
  export GPUSCOPE_TEST_LLAMA GPUSCOPE_TEST_LIBSTDCXX GPUSCOPE_TEST_NCCL
  run_ctest build "$@"
}

# In half the time of a real build: it is not optimised, and takes the distribution's libraries,
# which is safe since the example brings none of its own.
run_demo() {
  local build=build/quick
  need_build_tools libabsl-dev libprotobuf-dev libzstd-dev libunwind-dev
  run_cmake quick
  compile $build gpuscope_program decode sim_cudart sim_cupti sim_nvml
  local settings=(GPUSCOPE=1 GPUSCOPE_OUTPUT=build/demo)
  if [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; then
    say "running the example on the GPU"
  else
    say "no GPU here, so the example runs on two simulated ones: its GPU times are made up"
    settings+=("LD_LIBRARY_PATH=$PWD/$build/sim" GPUSCOPE_SIM_DEVICES=2)
  fi
  rm -rf build/demo
  env "${settings[@]}" $build/examples/decode
  echo
  $build/bin/gpuscope report build/demo
  echo
  say "for the timeline, open $(echo build/demo/*.json) at https://ui.perfetto.dev"
}
