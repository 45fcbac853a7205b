# shellcheck shell=bash
# The bench command of ./dev, and the check that guards its instruction counts.

build_benchmarks() {
  configure default
  compile build benchmarks
}

check_counts() {
  build_benchmarks
  /usr/bin/python3 -B tests/bench/recording.py build --guard
}

bench_parts=(recording reading pytorch gain whatif triggers python)

bench_recording() {
  build_benchmarks
  /usr/bin/python3 -B tests/bench/recording.py build
}

bench_reading() {
  build_benchmarks
  local python hta
  python=$(need_venv interop)/bin/python
  hta=$(need_hta)
  # Unless the peer's first run saves its bytecode, each run is charged for compiling it.
  PYTHONPATH=$hta PYTHONDONTWRITEBYTECODE='' "$python" -B tests/bench/reading.py build
}

bench_python() {
  build_benchmarks
  link_python_package
  local interpreters
  interpreters=$(need_interpreters)
  /usr/bin/python3 -B tests/bench/python.py build "$interpreters"/3.{9,10,11,12,13,14}/bin/python
}

bench_pytorch() { python_on_simulator tests/bench/pytorch.py build; }

bench_gain() {
  configure default
  compile build gpuscope_program gpuscope_sim small_examples fault_scenarios
  /usr/bin/python3 -B tests/bench/gain.py
}

bench_whatif() {
  configure default
  compile build whatif_errors
  build/tests/whatif_errors
}

bench_triggers() {
  configure default
  compile build gpuscope_program gpuscope_sim serving_scenarios
  /usr/bin/python3 -B tests/bench/triggers.py build
}

run_benchmarks() {
  (($#)) || set -- "${bench_parts[@]}"
  local part
  for part; do
    [[ " ${bench_parts[*]} " == *" $part "* ]] ||
      die "no benchmark named $part; there are: ${bench_parts[*]}"
  done
  sed -n 's/^model name\s*: //p' /proc/cpuinfo | uniq -c | sed -E 's/ *([0-9]+) /\1 cores: /'
  for part; do
    "bench_$part"
  done
}
