# cmake -DFILES=FILE... -DALLOWED=LAYER... -P CheckIncludes.cmake
# Fails if a file includes a header of a layer that is not allowed, such as tools/report.
cmake_minimum_required(VERSION 3.22)

foreach(file IN LISTS FILES)
  cmake_path(GET file PARENT_PATH folder)
  file(STRINGS ${file} lines REGEX "^[ \t]*#[ \t]*include[ \t]*[<\"]")
  string(REGEX MATCHALL "[<\"][^<>\";]+[>\"]" includes "${lines}")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "[<>\"]" "" path "${include}")
    # A relative path could reach any layer without naming it.
    if(path MATCHES "(^|/)[.][.]?/" OR (include MATCHES "^\".*[.]h\"$" AND EXISTS ${folder}/${path}))
      message(SEND_ERROR "${file} includes ${path}; begin the path with core/, runtime/ or tools/")
    # The probe counts as a layer of its own, since its headers lead to the runtime.
    elseif(path MATCHES "^(tools/doctor/probe|(core|runtime|tools)/[^/]*)(/|$)")
      if(NOT CMAKE_MATCH_1 IN_LIST ALLOWED)
        message(SEND_ERROR "${file} includes ${path}, but may not use lib/${CMAKE_MATCH_1}")
      endif()
    endif()
  endforeach()
endforeach()
