cmake_minimum_required(VERSION 3.22)
project(gpuscope VERSION 0.1.0 DESCRIPTION "An in-process CUDA profiler" LANGUAGES C CXX)

option(GPUSCOPE_BUILD_TESTS "Build the tests, the simulator and the examples" ${PROJECT_IS_TOP_LEVEL})
option(GPUSCOPE_BUILD_FUZZERS "Build the libFuzzer targets; needs clang" OFF)
option(GPUSCOPE_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
set(GPUSCOPE_TEST_FILES ".*" CACHE STRING "Build only the files NAME_test.cc whose NAME matches")
set(GPUSCOPE_SANITIZE "" CACHE STRING "The value of -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

add_subdirectory(proto)
add_subdirectory(lib)
include(cmake/Install.cmake)

if(GPUSCOPE_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
elseif(GPUSCOPE_BUILD_TESTS)
  include(cmake/CudaPrograms.cmake)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

# Last, so that it can use nvcc where the tests have brought it in.
add_subdirectory(lib/probe)
