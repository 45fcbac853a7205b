# shellcheck shell=bash
# Installs Debian packages and Python environments, each only when it is missing.
# Sourced by ./dev, which sets $cache and defines say and die.
: "${cache:?}"

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this step needs root, and sudo is missing: $*"
  fi
}

# Runs a noisy command, and shows its output only if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" >"$log" 2>&1 || status=$?
  ((status == 0)) || tail -n 60 "$log" >&2
  rm -f "$log"
  return "$status"
}

# side_by_side COMMAND...: each is one word, and what it prints on standard output is dropped.
# Unlike jobs in the background, the commands of a pipeline all end at Ctrl-C.
side_by_side() {
  (($#)) || return 0
  { "$1" >/dev/null; } | side_by_side "${@:2}"
}

need_debs() {
  command -v dpkg-query >/dev/null ||
    die "set-up needs Debian or Ubuntu; elsewhere use plain CMake (docs/guides/install.md)"
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  mkdir -p "$cache"
  (
    flock 9 # apt fails if another runs
    # One unreachable third-party source must not stop the install.
    quietly as_root apt-get update || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y --no-install-recommends "${missing[@]}"
  ) 9>"$cache/apt.lock"
}

# cached_folder NAME KEY COMMAND...
# Prints a folder in the cache, which `COMMAND... FOLDER` fills once for each KEY.
cached_folder() {
  local folder
  folder=$cache/$1-$(sha256sum <<<"$2" | cut -c1-12)
  shift 2
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    mkdir "$folder"
    "$@" "$folder" >&2
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  echo "$folder"
}

make_venv() {
  say "installing the Python packages of ${1#"$PWD"/}"
  /usr/bin/python3 -m venv "$2"
  quietly "$2/bin/pip" install --no-compile --requirement "$1"
}

# Prints the folder of a Python environment that holds scripts/requirements/NAME.txt.
need_venv() {
  local list=$PWD/scripts/requirements/$1.txt
  need_debs python3-venv ca-certificates
  cached_folder "venv-$1" "$(cat "$list"; /usr/bin/python3 -V)" make_venv "$list"
}

unpack_wheels() {
  local folder=${*: -1} wheels=("${@:1:$#-1}") tools
  say "installing ${wheels[*]}"
  tools=$(cached_folder pip "$(/usr/bin/python3 -V)" /usr/bin/python3 -m venv)
  quietly "$tools/bin/pip" install --no-compile --no-deps --target "$folder" "${wheels[@]}"
}

# need_wheels NAME REQUIREMENT...
# Prints a folder that holds the files of those Python packages, without their dependencies.
need_wheels() {
  need_debs python3-venv ca-certificates
  cached_folder "$1" "${*:2}" unpack_wheels "${@:2}"
}
