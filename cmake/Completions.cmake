# The program writes its own completion scripts, so a cross build has none.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(completion_scripts)
foreach(script bash-completion/completions/gpuscope zsh/site-functions/_gpuscope
    fish/vendor_completions.d/gpuscope.fish)
  string(REGEX MATCH "^[a-z]+" shell ${script})
  cmake_path(GET script PARENT_PATH folder)
  set(file ${PROJECT_BINARY_DIR}/completions/${script})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/completions/${folder})
  add_custom_command(OUTPUT ${file} COMMAND gpuscope_program completion ${shell} > ${file}
    DEPENDS gpuscope_program VERBATIM)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
  list(APPEND completion_scripts ${file})
endforeach()
add_custom_target(gpuscope_completions ALL DEPENDS ${completion_scripts})
