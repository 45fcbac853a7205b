# The folders of an installation, which the build tree copies.

if(PROJECT_IS_TOP_LEVEL)
  include(GNUInstallDirs)
else()
  # GNUInstallDirs writes to the cache, and so could move what the parent installs.
  set(folder_kinds BINDIR LIBDIR INCLUDEDIR DATADIR)
  set(folder_defaults bin lib include share)
  foreach(kind default IN ZIP_LISTS folder_kinds folder_defaults)
    if(NOT CMAKE_INSTALL_${kind})
      set(CMAKE_INSTALL_${kind} ${default})
    endif()
  endforeach()
endif()

# gpuscope_path_between(RESULT FROM TO): each is relative to the prefix, or absolute.
function(gpuscope_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}" OUTPUT_VARIABLE path)
  set(${result} "${path}" PARENT_SCOPE)
endfunction()
