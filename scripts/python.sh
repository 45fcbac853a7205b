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
  ln -sr python/gpuscope/*.py build/lib build/bin build/python/gpuscope
}

check_python() {
  configure default
  compile build python_hosts
  link_python_package
  local python interpreters
  python=$(need_venv interop)/bin/python
  interpreters=$(need_interpreters)
  GPUSCOPE_TEST_PYTHONS=$interpreters "$python" -m pytest -q -p no:cacheprovider tests/python
}
