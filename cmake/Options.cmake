# What to build. Inside another project the default is the library and nothing else.

set(library_default ON)
if(PROJECT_IS_TOP_LEVEL)
  set(library_default AUTO)
endif()
set(GPUSCOPE_BUILD_LIBRARY ${library_default} CACHE STRING
  "Build libgpuscope.so: ON, OFF, or AUTO for wherever there is a CUDA toolkit")
set_property(CACHE GPUSCOPE_BUILD_LIBRARY PROPERTY STRINGS AUTO ON OFF)
option(GPUSCOPE_BUILD_PROGRAM "Build the gpuscope program" ${PROJECT_IS_TOP_LEVEL})
option(GPUSCOPE_INSTALL "Give cmake --install what is built" ${PROJECT_IS_TOP_LEVEL})

option(GPUSCOPE_BUILD_TESTS "Build the tests, the simulator and the examples" OFF)
option(GPUSCOPE_BUILD_FUZZERS "Build the libFuzzer targets; needs clang" OFF)
option(GPUSCOPE_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
set(GPUSCOPE_TEST_FILES ".*" CACHE STRING "Build only the files NAME_test.cc whose NAME matches")
set(GPUSCOPE_COMPILE_ALONE "" CACHE STRING
  "Keep the files whose paths match out of their folder's unity file; . matches all")
set(GPUSCOPE_SANITIZE "" CACHE STRING "The value of -fsanitize=, such as address,undefined")

# From here on a plain variable, ON or OFF, hides the cached one.
string(TOUPPER "${GPUSCOPE_BUILD_LIBRARY}" GPUSCOPE_BUILD_LIBRARY)
string(STRIP "${GPUSCOPE_BUILD_LIBRARY}" GPUSCOPE_BUILD_LIBRARY)
if(NOT GPUSCOPE_BUILD_LIBRARY MATCHES "^(AUTO|ON|YES|Y|TRUE|1|OFF|NO|N|FALSE|0)$")
  message(FATAL_ERROR "GPUSCOPE_BUILD_LIBRARY is '${GPUSCOPE_BUILD_LIBRARY}', not ON, OFF or AUTO")
endif()
if(GPUSCOPE_BUILD_LIBRARY)
  find_package(CUDAToolkit 12.2 QUIET)
endif()
if(GPUSCOPE_BUILD_LIBRARY STREQUAL AUTO)
  # Whoever names a toolkit, or asks for what needs one, is told if it is missing.
  if(CUDAToolkit_FOUND OR CUDAToolkit_ROOT OR GPUSCOPE_BUILD_TESTS OR NOT GPUSCOPE_BUILD_PROGRAM)
    set(GPUSCOPE_BUILD_LIBRARY ON)
  else()
    set(GPUSCOPE_BUILD_LIBRARY OFF)
    message(STATUS "gpuscope: found no CUDA toolkit of version 12.2 or later, so building only the "
      "program, which reads traces. To record them too, set CUDAToolkit_ROOT.")
  endif()
endif()

if(NOT GPUSCOPE_BUILD_LIBRARY AND NOT GPUSCOPE_BUILD_PROGRAM)
  message(FATAL_ERROR "GPUSCOPE_BUILD_LIBRARY and GPUSCOPE_BUILD_PROGRAM are both off")
elseif(GPUSCOPE_BUILD_TESTS AND NOT (GPUSCOPE_BUILD_LIBRARY AND GPUSCOPE_BUILD_PROGRAM))
  message(FATAL_ERROR "GPUSCOPE_BUILD_TESTS needs GPUSCOPE_BUILD_LIBRARY and GPUSCOPE_BUILD_PROGRAM")
endif()
