# Settings for this project's own targets. None of them reaches a program that links the library.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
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
