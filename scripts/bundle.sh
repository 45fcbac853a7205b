# shellcheck shell=bash
# The gpu-bundle command of ./dev, and its check.

bundle=build/gpu-bundle

make_bundle() {
  configure default
  compile build gpuscope_program gpuscope_completions hardware_tests
  rm -rf "$bundle"
  local component
  for component in Unspecified bundle; do
    quietly cmake --install build --prefix "$bundle" --component "$component" --strip
  done
  add_licences "$bundle"
  add_program_libraries "$bundle"
  say "packed $bundle ($(du -sh "$bundle" | cut -f1)); copy it to a machine with a GPU, and start its run"
}

# Runs a copy, so that nothing in it can lean on the build tree.
check_bundle() (
  make_bundle
  local size_mib copy dynamic versions
  size_mib=$(du -sm --apparent-size "$bundle" | cut -f1)
  ((size_mib < 40)) || die "the bundle has $size_mib MiB; the limit is 40"
  copy=$(mktemp -d)
  trap 'rm -rf "$copy"' EXIT
  cp -a "$bundle" "$copy/a bundle"
  dynamic=$(readelf -d "$copy/a bundle"/{bin/*,examples/*,tests/*,lib/*.so.*,lib/gpuscope/*})
  if grep -E 'R(UN)?PATH.*(\[|:)/' <<<"$dynamic"; then
    die "a program in the bundle searches a folder of this machine"
  fi
  versions=$(readelf -V "$copy/a bundle"/{examples,tests}/*)
  if grep 'File: libcuda\.so' <<<"$versions"; then
    die "a program in the bundle asks for a symbol version that NVIDIA's driver does not have"
  fi

  [[ $(ldd "$copy/a bundle/bin/gpuscope") == *"a bundle/"*/libsimdjson.so* ]] ||
    die "the program in the bundle does not use the libraries packed with it"

  # The simulator, laid out as a driver and NVIDIA's Python packages are.
  mkdir -p "$copy"/{driver,python/nvidia/cu13/lib}
  cp build/sim/lib{cuda,nvidia-ml}.so.1 "$copy/driver"
  cp build/sim/lib{cudart,cupti}.so.13 "$copy/python/nvidia/cu13/lib"
  quietly env -u CUDA_HOME -u CONDA_PREFIX LD_LIBRARY_PATH="$copy/driver" \
    PYTHONPATH="$copy/python" GPUSCOPE_SIM_DEVICES=2 "$copy/a bundle/run" "$copy/results"
  tail -n 1 "$copy/results/log.txt"
  tar -xzf "$copy/results/traces.tar.gz" -C "$copy/results"
  quietly build/bin/gpuscope report "$copy"/results/{gpuscope-doctor-*,tests}/*/

  local status=0
  LD_LIBRARY_PATH=$PWD/build/sim GPUSCOPE_SIM_DEVICES=0 GTEST_FILTER='*Example*' \
    "$copy/a bundle/run" "$copy/no-gpu" >/dev/null || status=$?
  ((status == 1)) || die "with no GPU the bundle exits with $status, not 1"
)
