# shellcheck shell=bash
# The Python package and the frames of Python: the interpreters that they are tested on, and the check.

# Each name is a folder. The last two are builds whose frames the library must leave alone.
python_builds=(3.9 3.10 3.11 3.12 3.13 3.14 3.14t 3.15)

fetch_interpreters() {
  local installer name version build
  installer=$(need_venv conda)/bin/python
  say "installing CPython ${python_builds[*]} from conda-forge"
  for name in "${python_builds[@]}"; do
    version=${name%t}
    build=cp${name/./}
    ((${version#3.} >= 13)) || build=cpython
    "$installer" scripts/install_conda_package.py --with-dependencies \
      "python $version.* *_$build" "$1/$name"
  done
}

# Prints a folder that has an installation for each of python_builds.
need_interpreters() {
  cached_folder interpreters "${python_builds[*]} $(declare -f fetch_interpreters)" \
    fetch_interpreters
}

# Makes build/python, a folder for PYTHONPATH in which the package's sources find this build.
link_python_package() {
  rm -rf build/python
  mkdir -p build/python/gpuscope
  ln -sr python/gpuscope/{*.py,tables} build/lib build/bin build/python/gpuscope
}

# test_python [PYTEST OPTION...]
test_python() {
  configure default
  compile build python_hosts
  link_python_package
  local python interpreters
  python=$(need_venv python)/bin/python
  interpreters=$(need_interpreters)
  GPUSCOPE_TEST_PYTHONS=$interpreters PYTHONPATH=$PWD/build/python${PYTHONPATH:+:$PYTHONPATH} \
    "$python" -m pytest -q -p no:cacheprovider "$@"
}

check_python() { test_python tests/python -k 'not [spark]'; }

check_spark() {
  need_debs default-jre-headless procps
  local spark
  spark=$(need_wheels spark pyspark==4.3.0 py4j==0.10.9.9)
  # Java takes the encoding of file names from the locale.
  PYTHONPATH=$spark LC_ALL=C.UTF-8 test_python tests/python/test_fleet.py -k '[spark]'
}
