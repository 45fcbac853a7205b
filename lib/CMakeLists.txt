# The build tree is laid out like an installed one, so that `gpuscope record` finds the library.
set(soname libgpuscope.so.1)

include(core/core.cmake)
if(GPUSCOPE_BUILD_LIBRARY)
  include(runtime/runtime.cmake)
endif()
if(GPUSCOPE_BUILD_PROGRAM)
  include(tools/tools.cmake)
endif()
