# A parent project's targets are used where they exist; otherwise installed packages. All that is
# missing is reported at once.

set(missing "")
set(missing_debs "")

# gpuscope_need(FOUND DESCRIPTION [DEBIAN PACKAGE...]): FOUND names a variable or a target.
macro(gpuscope_need found description)
  if(NOT ${found} AND NOT TARGET ${found})
    string(APPEND missing "  ${description}\n")
    list(APPEND missing_debs ${ARGN})
  endif()
endmacro()

# gpuscope_c_library(NAME HEADER DEBIAN_PACKAGE LIBRARY...)
# Makes the target gpuscope_NAME, for a library that comes with no CMake package.
macro(gpuscope_c_library name header deb)
  string(TOUPPER GPUSCOPE_${name}_INCLUDE_DIR folder)
  find_path(${folder} ${header} NO_CACHE)
  gpuscope_need(${folder} "${name}: ${header}" ${deb})
  add_library(gpuscope_${name} INTERFACE)
  target_include_directories(gpuscope_${name} SYSTEM INTERFACE ${${folder}})
  foreach(library ${ARGN})
    string(TOUPPER GPUSCOPE_${library}_LIBRARY file)
    find_library(${file} ${library} NO_CACHE)
    gpuscope_need(${file} "${name}: lib${library}.so" ${deb})
    target_link_libraries(gpuscope_${name} INTERFACE ${${file}})
  endforeach()
endmacro()

find_package(Threads REQUIRED)

# Before Abseil, since a recent one finds the Abseil that it was built with.
if(NOT TARGET protobuf::libprotobuf-lite)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE QUIET)
  endif()
endif()
gpuscope_need(protobuf::libprotobuf-lite "Protocol Buffers" libprotobuf-dev)
if(TARGET protobuf::protoc AND NOT GPUSCOPE_PROTOC)
  set(GPUSCOPE_PROTOC $<TARGET_FILE:protobuf::protoc>)
else()
  find_program(GPUSCOPE_PROTOC protoc)
endif()
gpuscope_need(GPUSCOPE_PROTOC "protoc" protobuf-compiler)

if(NOT TARGET absl::status)
  find_package(absl QUIET)
endif()
gpuscope_need(absl::status "Abseil" libabsl-dev)

gpuscope_c_library(zstd zstd.h libzstd-dev zstd)

# For its demangler. clang finds GCC's copy too.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libsupc++.a
  OUTPUT_VARIABLE supcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT GPUSCOPE_SUPCXX_LIBRARY AND IS_ABSOLUTE "${supcxx}")
  set(GPUSCOPE_SUPCXX_LIBRARY "${supcxx}")
endif()
gpuscope_need(GPUSCOPE_SUPCXX_LIBRARY "GCC's libsupc++.a (libstdc++-static on Fedora and RHEL)" g++)

if(GPUSCOPE_BUILD_LIBRARY)
  gpuscope_c_library(unwind libunwind-common.h libunwind-dev unwind)
  # A shared libunwind also has the functions that exceptions use; the compiler's must come first.
  set_property(TARGET gpuscope_unwind PROPERTY INTERFACE_LINK_LIBRARIES
    gcc_s ${GPUSCOPE_UNWIND_LIBRARY})

  # Headers only: the library loads CUPTI and the driver at run time.
  gpuscope_need(CUDAToolkit_FOUND "a CUDA toolkit, 12.2 or later: set CUDAToolkit_ROOT")
  if(CUDAToolkit_FOUND)
    find_path(GPUSCOPE_CUPTI_INCLUDE_DIR cupti.h NO_DEFAULT_PATH
      PATHS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
    gpuscope_need(GPUSCOPE_CUPTI_INCLUDE_DIR
      "cupti.h: install NVIDIA's cuda-cupti-dev, or set GPUSCOPE_CUPTI_INCLUDE_DIR")
    find_path(GPUSCOPE_NVTX_INCLUDE_DIR nvtx3/nvToolsExtPayload.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    string(CONCAT description "newer NVTX headers than CUDA 12 has: pip install --target DIR "
      "nvidia-nvtx, and set GPUSCOPE_NVTX_INCLUDE_DIR to DIR/nvidia/cu13/include")
    gpuscope_need(GPUSCOPE_NVTX_INCLUDE_DIR "${description}")
  endif()
  add_library(gpuscope_cuda_headers INTERFACE)
  target_include_directories(gpuscope_cuda_headers SYSTEM INTERFACE
    ${GPUSCOPE_NVTX_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
endif()

if(GPUSCOPE_BUILD_PROGRAM)
  # gpuscope_package(TARGET DEBIAN_PACKAGE NAME [VERSION])
  macro(gpuscope_package target deb)
    if(NOT TARGET ${target})
      find_package(${ARGN} QUIET)
    endif()
    string(JOIN " " description ${ARGN})
    gpuscope_need(${target} "${description}" ${deb})
  endmacro()
  gpuscope_package(CLI11::CLI11 libcli11-dev CLI11 2.1)
  gpuscope_package(nlohmann_json::nlohmann_json nlohmann-json3-dev nlohmann_json 3.10)
  # Asked for a version, its package would refuse every other minor release.
  gpuscope_package(simdjson::simdjson libsimdjson-dev simdjson)
  if(simdjson_VERSION AND simdjson_VERSION VERSION_LESS 3)
    string(APPEND missing "  simdjson 3 or later, not ${simdjson_VERSION}\n")
  endif()
  gpuscope_package(SQLite::SQLite3 libsqlite3-dev SQLite3)
  gpuscope_package(ZLIB::ZLIB zlib1g-dev ZLIB)
  gpuscope_c_library(elfutils elfutils/libdwfl.h libdw-dev dw elf)
endif()

if(missing)
  set(advice "CMAKE_PREFIX_PATH names other places to look.")
  if(missing_debs)
    list(REMOVE_DUPLICATES missing_debs)
    list(JOIN missing_debs " " missing_debs)
    string(PREPEND advice "On Debian or Ubuntu:\n  apt install ${missing_debs}\n")
  endif()
  if(GPUSCOPE_BUILD_LIBRARY AND GPUSCOPE_BUILD_PROGRAM)
    string(APPEND advice " Either half needs less: -DGPUSCOPE_BUILD_LIBRARY=OFF leaves the program "
      "that reads traces, and -DGPUSCOPE_BUILD_PROGRAM=OFF the library that records them.")
  endif()
  message(FATAL_ERROR "gpuscope needs these, and did not find them:\n${missing}${advice}")
endif()
