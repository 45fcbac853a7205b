# gpuscope_layer(NAME SOURCES file... [USES layer...] [LINKS target...])
#
# Makes the folder lib/NAME the static library gpuscope_NAME. Including a header of a layer that it
# does not use, directly or through another, fails the configuration.
function(gpuscope_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  set(target gpuscope_${name})
  list(TRANSFORM arg_SOURCES PREPEND ${name}/)
  add_library(${target} STATIC ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PUBLIC ${arg_LINKS} PRIVATE gpuscope_warnings)

  set(allowed ${name})
  foreach(layer IN LISTS arg_USES)
    target_link_libraries(${target} PUBLIC gpuscope_${layer})
    get_target_property(inherited gpuscope_${layer} GPUSCOPE_LAYERS)
    list(APPEND allowed ${inherited})
  endforeach()
  set_target_properties(${target} PROPERTIES GPUSCOPE_LAYERS "${allowed}")

  file(GLOB files ${name}/*.h ${name}/*.cc)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[a-z]+/")
    list(TRANSFORM includes REPLACE "^#include \"([a-z]+)/.*" "\\1")
    list(REMOVE_ITEM includes absl gpuscope ${allowed})
    if(includes)
      message(FATAL_ERROR "${file} includes lib/${includes}, which lib/${name} may not use")
    endif()
  endforeach()
endfunction()
