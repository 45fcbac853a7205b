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

# run_benchmarks [recording] [reading]
run_benchmarks() {
  (($#)) || set -- recording reading
  local part python hta
  for part; do
    [[ $part == recording || $part == reading ]] ||
      die "no benchmark named $part; there are: recording reading"
  done
  build_benchmarks
  python=$(need_venv interop)/bin/python
  hta=$(need_hta)
  sed -n 's/^model name\s*: //p' /proc/cpuinfo | uniq -c | sed -E 's/ *([0-9]+) /\1 cores: /'
  for part; do
    PYTHONPATH=$hta "$python" -B "tests/bench/$part.py" build
  done
}
