# Settings for this project's own targets. None of them reaches a program that links the library.

# A parent's later standard is kept, since the ABI of its Abseil can depend on it.
if(NOT CMAKE_CXX_STANDARD MATCHES "^2")
  set(CMAKE_CXX_STANDARD 17)
endif()
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Unity.cmake groups the files itself.
set(CMAKE_UNITY_BUILD OFF)

# A parent's settings are inherited. These undo the ones that this code cannot be built with.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fexceptions;-fno-fast-math;-Wno-error>")
  include_directories(BEFORE ${PROJECT_SOURCE_DIR}/lib) # the parent may have a core/base/files.h too
endif()

add_library(gpuscope_warnings INTERFACE)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion)
if(GPUSCOPE_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
endif()
target_compile_options(gpuscope_warnings INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>")

if(GPUSCOPE_SANITIZE)
  string(REPLACE "," ";" sanitizers "${GPUSCOPE_SANITIZE}")
  list(TRANSFORM sanitizers PREPEND -fsanitize=)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizers};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(${sanitizers})
endif()
