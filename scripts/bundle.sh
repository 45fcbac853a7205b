# shellcheck shell=bash
# The gpu-bundle command of ./dev, and its check.

bundle=build/gpu-bundle

make_bundle() {
  configure default
  compile build gpu_bundle
  rm -rf "$bundle"
  local component
  for component in Unspecified bundle; do
    quietly cmake --install build --prefix "$bundle" --component "$component" --strip
  done
  add_licences "$bundle"
  add_program_libraries "$bundle"
  say "packed $bundle ($(du -sh "$bundle" | cut -f1)); copy it to a machine with a GPU, and start its run"
}

# It must work on a machine that has neither this one's folders nor the simulator.
check_bundle_files() {
  local size_mib dynamic versions
  size_mib=$(du -sm --apparent-size "$bundle" | cut -f1)
  ((size_mib < 40)) || die "the bundle has $size_mib MiB; the limit is 40"
  local programs=("$bundle"/{examples/*,tests/{hardware_tests,cuda_scenarios},tests/*.so})
  dynamic=$(readelf -d "${programs[@]}" "$bundle"/{bin/*,lib/*.so.*,lib/gpuscope/*})
  if grep -E 'R(UN)?PATH.*(\[|:)/' <<<"$dynamic"; then
    die "a program in the bundle searches a folder of this machine"
  fi
  versions=$(readelf -V "${programs[@]}")
  if grep 'File: libcuda\.so' <<<"$versions"; then
    die "a program in the bundle asks for a symbol version that NVIDIA's driver does not have"
  fi
  [[ $(ldd "$bundle/bin/gpuscope") == *"$bundle/"*/libsimdjson.so* ]] ||
    die "the program in the bundle does not use the libraries packed with it"
}

test_bundle() {
  "$GPUSCOPE_TEST_PYTHON" -m pytest -q -p no:cacheprovider "${@/#/tests/hardware/test_}"
}

check_bundle() (
  make_bundle
  check_bundle_files
  compile build cupti_replay sim_pytorch
  GPUSCOPE_TEST_PYTHON=$(need_pytorch)/bin/python
  GPUSCOPE_TEST_LIBRARY_PATH=$(pytorch_library_path)
  GPUSCOPE_TEST_TOOLKIT=$(need_toolkit)
  export GPUSCOPE_TEST_PYTHON GPUSCOPE_TEST_LIBRARY_PATH GPUSCOPE_TEST_TOOLKIT
  export GPUSCOPE_TEST_BUILD=$PWD/build
  # Side by side, since the first half mostly waits.
  local status=0
  test_bundle smoke.py failures.py &
  test_bundle cost.py questions.py || status=$?
  wait $! && return "$status"
)
