# shellcheck shell=bash
# The package command of ./dev, and the third-party files that go into what it makes.

licences=share/doc/gpuscope/third-party

# copy_licence FILE FOLDER NAME: Debian's files leave out the common licences, and refer to them.
copy_licence() {
  install -D -m 644 "$1" "$2/$3.txt"
  local common
  for common in /usr/share/common-licenses/*; do
    if grep -qE "$common([^-.[:alnum:]]|\.?$|\. )" "$1"; then
      install -D -m 644 "$common" "$2/common-licenses/${common##*/}"
    fi
  done
}

# copy_package_licence DEBIAN_PACKAGE FOLDER
copy_package_licence() {
  local copyright=/usr/share/doc/${1%:*}/copyright source
  [[ -s $copyright ]] || die "$copyright is missing, and a package must not go out without it"
  source=$(dpkg-query -W -f '${source:Package}_${source:Version}' "$1")
  copy_licence "$copyright" "$2" "${source/_*:/_}"
}

fetch_private_licences() (
  say "collecting the licences of the libraries built from source"
  mkdir "$1/work"
  cd "$1/work" || exit
  fetch_sources abseil protobuf libzstd libunwind
  local source name
  for source in */debian; do
    name=$(dpkg-parsechangelog -l "$source/changelog" -S Source)
    name+=_$(dpkg-parsechangelog -l "$source/changelog" -S Version)
    copy_licence "$source/copyright" "$1/files" "${name/_*:/_}"
  done
  rm -rf "$1/work"
)

# add_licences PREFIX: those of the code that is compiled into the library and the program.
add_licences() {
  local folder=$1/$licences key private package
  key="$(need_private_libraries) $(need_private_libunwind)"
  key+=$(declare -f copy_licence fetch_private_licences)
  private=$(cached_folder licences "$key" fetch_private_licences)
  mkdir -p "$folder"
  cp -r "$private/files/." "$folder"
  for package in libcli11-dev nlohmann-json3-dev libsimdjson-dev; do
    copy_package_licence "$package" "$folder"
  done
  install -m 644 cmake/third-party.txt "$folder/README"
  { echo "gpuscope's own licence follows. For the code that it includes, see third-party/."
    cat LICENSE; } >"$folder/../copyright"
}

# add_program_libraries PREFIX: what the program loads besides the C and C++ runtimes, with licences.
add_program_libraries() {
  local library owner
  mkdir -p "$1/lib/gpuscope"
  ldd build/bin/gpuscope | awk '$2 == "=>" && $1 !~ /^lib(c|m|gcc_s|stdc\+\+)\.so/ { print $3 }' |
    while read -r library; do
      install -m 644 "$library" "$1/lib/gpuscope"
      # dpkg knows a file under only one of /lib and /usr/lib.
      owner=$(dpkg-query -S "*/lib/${library#*/lib/}")
      copy_package_licence "${owner%%: *}" "$1/$licences"
    done
}

# run_cpack GENERATOR FOLDER PREFIX: packs the installation, with the files of FOLDER in PREFIX.
run_cpack() {
  quietly cpack --config build/CPackConfig.cmake -G "$1" -B build/packages \
    -D CPACK_INSTALLED_DIRECTORIES="$PWD/$2;$3"
}

# What a wheel holds besides the Python package: an installation, with no links, which a wheel
# cannot hold. python/build_hook.py asks for it.
make_wheel_files() (
  umask 022
  need_debs patchelf
  configure default
  compile build gpuscope_program gpuscope_completions
  local folder=build/wheel-files
  rm -rf $folder
  quietly cmake --install build --prefix $folder --strip
  # The last links libcudart, which the machine need not have.
  rm -r $folder/lib/{libgpuscope.so,cmake,pkgconfig,gpuscope/runtime_launch.so}
  add_licences $folder
  add_program_libraries $folder
  # The program's own path covers them too, but auditwheel looks at each alone.
  # shellcheck disable=SC2016 # the loader expands it
  patchelf --set-rpath '$ORIGIN' $folder/lib/gpuscope/lib*.so.*
)

# auditwheel finds the oldest manylinux that the binaries allow, and gives the wheel that tag.
make_wheel() {
  local tools
  tools=$(need_venv wheel)/bin
  quietly "$tools/hatchling" build --target wheel --directory build/packages/plain
  PATH=$tools:$PATH quietly auditwheel repair --wheel-dir build/packages build/packages/plain/*.whl
  rm -r build/packages/plain
}

make_packages() (
  umask 022
  need_debs file
  configure default
  compile build gpuscope_program gpuscope_completions
  local extras=build/packages/extras
  rm -rf build/packages
  add_licences "$extras"
  run_cpack DEB "$extras" usr
  # The .deb depends on these; the tarball has to bring them.
  add_program_libraries "$extras"
  run_cpack TGZ "$extras" .
  rm -rf "$extras" build/packages/_CPack_Packages
  make_wheel
  say "made $(echo build/packages/*)"
)
