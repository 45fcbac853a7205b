# shellcheck shell=bash
# Builds position-independent static Abseil, Protocol Buffers, zstd and libunwind from the
# distribution's sources. Its own archives are not position-independent, and its shared libprotobuf
# crashes inside a host that carries another version.

# Unpacks the sources of the named packages into the current folder, leaving the system's apt
# settings alone.
fetch_sources() {
  mkdir -p apt/lists/partial
  # shellcheck disable=SC2016 # apt expands these fields
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Created-By: Packages' | grep -E ' (main|universe)$' | sort -u >apt/sources.list
  local options=(-o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")
  # Third-party repositories often have no sources; `source` below fails if it matters.
  apt-get "${options[@]}" update >/dev/null 2>&1 || true
  local package release
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  for package; do
    apt-get "${options[@]}" source "$package" >/dev/null 2>&1 && continue
    say "this mirror lacks the newest source of $package; taking that of plain $release"
    quietly apt-get "${options[@]}" source "$package/$release"
  done
}

# configure_library PREFIX SOURCE_FOLDER CMAKE_OPTION...: into the folder objects.
configure_library() {
  rm -rf objects
  quietly cmake -G Ninja -S "$2" -B objects -DCMAKE_INSTALL_PREFIX="$1" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_STANDARD=17 \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF \
    -DCMAKE_{C,CXX}_FLAGS="-ffunction-sections -fdata-sections" \
    -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O2 -DNDEBUG" "${@:3}"
}

build_private_libraries() (
  say "building Abseil, Protocol Buffers and zstd (once; a minute or two)"
  mkdir "$1/work"
  cd "$1/work" || exit
  fetch_sources abseil protobuf libzstd

  configure_library "$1" abseil-*/ -DABSL_PROPAGATE_CXX_STD=ON
  quietly compile objects install

  # Only the lite runtime, which is all that the generated code uses.
  local protobuf component
  protobuf=$(echo protobuf-*/)
  [[ -e $protobuf/CMakeLists.txt ]] || protobuf+=cmake
  configure_library "$1" "$protobuf" -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF \
    -Dprotobuf_BUILD_PROTOC_BINARIES=OFF
  quietly compile objects libprotobuf-lite
  for component in libprotobuf-lite protobuf-headers; do
    quietly cmake --install objects --component "$component"
  done

  configure_library "$1" libzstd-*/build/cmake -DZSTD_BUILD_PROGRAMS=OFF -DZSTD_BUILD_SHARED=OFF \
    -DZSTD_LEGACY_SUPPORT=OFF -DZSTD_MULTITHREAD_SUPPORT=OFF
  quietly compile objects install
  rm -rf "$1/work"
)

# Prints their install prefix. The generated code must match the runtime, hence protoc in the key.
need_private_libraries() {
  need_debs dpkg-dev protobuf-compiler
  cached_folder libraries \
    "$(protoc --version; c++ --version; declare -f configure_library build_private_libraries)" \
    build_private_libraries
}

build_private_libunwind() (
  say "building libunwind (once)"
  mkdir "$1/work"
  cd "$1/work" || exit
  fetch_sources libunwind
  cd libunwind-*/ || exit
  # The library blocks signals once for a whole stack, and checks addresses without a pipe.
  quietly ./configure --prefix="$1" --libdir="$1/lib" --with-pic --disable-shared \
    --disable-{block-signals,cxx-exceptions,weak-backtrace,debug-frame,dependency-tracking} \
    --disable-{coredump,ptrace,setjmp,minidebuginfo,zlibdebuginfo,tests,documentation} \
    CFLAGS="-O2 -fcommon -ffunction-sections -fdata-sections"
  quietly make -C src -j "$(nproc)" libunwind.la
  quietly make install-data-am
  mkdir -p "$1/lib"
  objcopy --redefine-sym pipe2=RefuseUnwinderPipe src/.libs/libunwind.a "$1/lib/libunwind.a"
  rm -rf "$1/work"
)

need_private_libunwind() {
  need_debs dpkg-dev make
  cached_folder libunwind "$(cc --version; declare -f build_private_libunwind)" \
    build_private_libunwind
}
