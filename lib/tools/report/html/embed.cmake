# cmake -DSTYLES=FILE... -DSCRIPTS=FILE... -DOUTPUT=FILE -P embed.cmake
# Writes the source file that defines what assets.h declares.

function(define_asset name files)
  set(text "")
  foreach(file IN LISTS files)
    file(READ ${file} part)
    string(APPEND text "\n${part}")
  endforeach()
  if(text MATCHES "<!--|</[sS][cCtT]")
    message(FATAL_ERROR "${CMAKE_MATCH_0} in one of these would end its element early: ${files}")
  endif()
  string(SHA256 hash "${text}")
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND source "Asset ${name}() { return {\"${escaped}\", \"${hash}\"}; }\n")
  set(source "${source}" PARENT_SCOPE)
endfunction()

set(source "#include \"tools/report/html/assets.h\"\nnamespace gpuscope::html {\n")
define_asset(Style "${STYLES}")
define_asset(Script "${SCRIPTS}")
file(WRITE ${OUTPUT} "${source}}\n")
