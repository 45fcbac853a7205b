# Each folder directly under lib/core, lib/runtime and lib/tools is a layer: a static library that
# names the layers which it uses.

# gpuscope_check_includes(TARGET FILES file... ALLOWED layer...)
#
# Fails the target's build if one of the files includes a header of a layer that is not allowed.
function(gpuscope_check_includes target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;ALLOWED")
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}_includes.stamp)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${arg_FILES}" "-DALLOWED=${arg_ALLOWED}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${arg_FILES} ${script}
    COMMENT "Checking the includes of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE ${stamp})
endfunction()

# gpuscope_layers_used_by(RESULT layer...): the layers, and all that they use in turn.
function(gpuscope_layers_used_by result)
  set(layers "")
  foreach(layer IN LISTS ARGN)
    cmake_path(GET layer FILENAME name)
    get_target_property(inherited gpuscope_${name} GPUSCOPE_LAYERS)
    list(APPEND layers ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES layers)
  set(${result} "${layers}" PARENT_SCOPE)
endfunction()

# gpuscope_layer(HALF/NAME [USES layer...] [LINKS target...] [EXCEPT file...] [WITHOUT folder])
#
# Makes lib/HALF/NAME and its subfolders the static library gpuscope_NAME. Files named by EXCEPT
# belong to the layer but are compiled into another target. The folder WITHOUT is not part of it.
function(gpuscope_layer layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "WITHOUT" "USES;LINKS;EXCEPT")
  cmake_path(GET layer PARENT_PATH half)
  cmake_path(GET layer FILENAME name)
  set(target gpuscope_${name})

  gpuscope_layers_used_by(allowed ${arg_USES})
  set(forbidden ${allowed})
  list(FILTER forbidden EXCLUDE REGEX "^(core|${half})/")
  if(forbidden)
    message(FATAL_ERROR "lib/${layer} uses ${forbidden}, but lib/${half} may only use lib/core")
  endif()
  list(APPEND allowed ${layer})

  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${layer}
    ${layer}/*.h ${layer}/*.cc)
  if(arg_WITHOUT)
    list(FILTER files EXCLUDE REGEX "^${arg_WITHOUT}/")
  endif()
  set(sources ${files})
  list(FILTER sources INCLUDE REGEX "[.]cc$")
  list(REMOVE_ITEM sources "" ${arg_EXCEPT})
  list(TRANSFORM sources PREPEND ${layer}/)
  list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/)

  add_library(${target} STATIC)
  gpuscope_unity_sources(${target} ${sources})
  gpuscope_check_includes(${target} FILES ${files} ALLOWED ${allowed})
  set_target_properties(${target} PROPERTIES
    GPUSCOPE_LAYERS "${allowed}" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM arg_USES REPLACE ".*/" gpuscope_)
  target_link_libraries(${target} PUBLIC ${arg_USES} ${arg_LINKS} PRIVATE gpuscope_warnings)
endfunction()
