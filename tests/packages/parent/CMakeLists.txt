# A project that builds gpuscope inside itself, with settings that it could not be built with.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX CUDA)

set(CMAKE_UNITY_BUILD ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror;-fno-exceptions>")
include_directories(own)
find_package(CUDAToolkit REQUIRED)
if(OWN_PROTOBUF)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
  find_package(absl REQUIRED)
  # So that gpuscope must use these targets.
  set(CMAKE_DISABLE_FIND_PACKAGE_Protobuf ON)
  set(CMAKE_DISABLE_FIND_PACKAGE_absl ON)
endif()
include(FetchContent)

function(write_variables file)
  get_cmake_property(names VARIABLES)
  list(FILTER names EXCLUDE REGEX "^(ARG[CNV].*|file|CMAKE_CURRENT_FUNCTION.*)$")
  file(WRITE ${PROJECT_BINARY_DIR}/${file} "")
  foreach(name IN LISTS names)
    string(MD5 digest "${${name}}")
    file(APPEND ${PROJECT_BINARY_DIR}/${file} "${name} ${digest}\n")
  endforeach()
endfunction()

# The same folders either way, so that the two share the compiler's cache.
write_variables(before.txt)
if(URL)
  FetchContent_Declare(gpuscope GIT_REPOSITORY ${URL} GIT_TAG main
    SOURCE_DIR ${PROJECT_SOURCE_DIR}/gpuscope BINARY_DIR ${PROJECT_BINARY_DIR}/gpuscope)
  FetchContent_MakeAvailable(gpuscope)
else()
  add_subdirectory(gpuscope)
endif()
write_variables(after.txt)
set(CMAKE_UNITY_BUILD OFF)

add_executable(app ../app.cu)
target_link_libraries(app PRIVATE gpuscope::gpuscope)
install(TARGETS app)

# One file, with and without the library, for comparing their flags.
add_library(with_gpuscope OBJECT EXCLUDE_FROM_ALL ../every_call.cc)
target_link_libraries(with_gpuscope PRIVATE gpuscope::gpuscope)
add_library(without_gpuscope OBJECT EXCLUDE_FROM_ALL ../every_call.cc)

if(OWN_PROTOBUF)
  add_executable(protobuf_host ../protobuf_host.cc)
  target_link_libraries(protobuf_host PRIVATE gpuscope::gpuscope protobuf::libprotobuf
    absl::flat_hash_map)
endif()
