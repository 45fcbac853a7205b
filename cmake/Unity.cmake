# gpuscope_unity_sources(TARGET FILE...)
#
# Adds the files to the target as one translation unit for each folder, since parsing the headers is
# most of the cost of a small file. A layer such as tools/analysis shares one with its subfolders.
# Names in anonymous namespaces must therefore be unique in their layer.
# CMake's own unity files hold absolute paths, which defeat the compiler's cache in another checkout.
function(gpuscope_unity_sources target)
  set(folders "")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    cmake_path(RELATIVE_PATH file OUTPUT_VARIABLE name)
    if(GPUSCOPE_COMPILE_ALONE AND name MATCHES "${GPUSCOPE_COMPILE_ALONE}")
      target_sources(${target} PRIVATE ${file})
    else()
      cmake_path(GET name PARENT_PATH folder)
      string(REGEX REPLACE "((core|runtime|tools)/[^/]+)/.*" "\\1" folder "${folder}")
      string(MAKE_C_IDENTIFIER "${target}_${folder}" folder)
      list(APPEND folders ${folder})
      string(APPEND text_${folder} "#include <${name}>\n")
    endif()
  endforeach()

  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    # scripts/tidy.py knows a unity file by this prefix.
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource_${folder}.cc)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_${folder}}")
    target_sources(${target} PRIVATE ${unit})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # GCC takes an included source file for a header, which must not use an anonymous namespace.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()
