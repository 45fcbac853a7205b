# libgpuscope.so. All of this runs inside the host, and must never crash, hang, block or change it.

gpuscope_layer(runtime/os USES core/base)
gpuscope_layer(runtime/buffer USES runtime/os core/events)
gpuscope_layer(runtime/stacks USES runtime/buffer
  LINKS gpuscope_unwind)
gpuscope_layer(runtime/scopes USES runtime/stacks
  LINKS gpuscope_cuda_headers)
gpuscope_layer(runtime/nvtx USES runtime/scopes)
gpuscope_layer(runtime/cupti USES runtime/scopes)
gpuscope_layer(runtime/capture USES runtime/cupti core/chrome)
gpuscope_layer(runtime/nvml USES runtime/capture)
gpuscope_layer(runtime/off_cpu USES runtime/capture)
gpuscope_layer(runtime/flight USES runtime/capture)
gpuscope_layer(runtime/live USES runtime/capture)

# These start the library or need its link options, so they stay out of the static library that tests link.
set(entry_points allocation.cc entry_points.cc lifecycle.cc module_list.cc stats_entry_points.cc)
gpuscope_layer(runtime/process USES runtime/flight runtime/live runtime/nvml runtime/nvtx
  runtime/off_cpu EXCEPT ${entry_points})
list(TRANSFORM entry_points PREPEND runtime/process/)
target_compile_definitions(gpuscope_cupti PUBLIC
  GPUSCOPE_VERSION="${PROJECT_VERSION}" GPUSCOPE_SONAME="${soname}")

add_library(gpuscope SHARED)
gpuscope_unity_sources(gpuscope ${entry_points})
add_library(gpuscope::gpuscope ALIAS gpuscope)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/runtime/process/exports.map)
set_target_properties(gpuscope PROPERTIES
  SOVERSION 1
  DEBUG_POSTFIX ""
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
target_include_directories(gpuscope PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# CMake fails on this in a folder that has not enabled C++, once another folder has.
if(PROJECT_IS_TOP_LEVEL OR parent_uses_cxx)
  target_compile_features(gpuscope INTERFACE cxx_std_17)
endif()
target_link_libraries(gpuscope PRIVATE gpuscope_process gpuscope_warnings)
target_link_options(gpuscope
  # Hosts carry their own protobuf and Abseil, and must never see ours. CUPTI may call back at any
  # time, so the code is never unloaded. Binding at load keeps the loader off the scope path.
  PRIVATE LINKER:--version-script=${exports},--gc-sections LINKER:-z,nodelete,-z,now)
# See runtime/process/module_list.cc.
target_link_options(gpuscope PRIVATE LINKER:--wrap=dl_iterate_phdr)
# See runtime/process/allocation.cc. A string's allocation is made inside the C++ library, so that
# is linked privately too, unless a shared dependency would bring another, or a sanitizer needs it.
target_link_options(gpuscope PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
  OUTPUT_VARIABLE static_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
set(private_runtime OFF)
if(PROJECT_IS_TOP_LEVEL AND IS_ABSOLUTE "${static_runtime}" AND NOT GPUSCOPE_SANITIZE
    AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|-stdlib")
  get_target_property(abseil_file absl::status LOCATION)
  get_target_property(protobuf_file protobuf::libprotobuf-lite LOCATION)
  if(abseil_file MATCHES "[.]a$" AND protobuf_file MATCHES "[.]a$")
    set(private_runtime ON)
  endif()
endif()
if(private_runtime)
  target_link_options(gpuscope PRIVATE -static-libstdc++)
else()
  target_link_options(gpuscope PRIVATE LINKER:--wrap=_Znwm)
endif()
# A program with no scopes calls nothing in the library, and must still load it. Not for nvcc's
# device link, which splits the path at spaces.
set(keep "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:gpuscope::gpuscope>,--pop-state")
target_link_options(gpuscope INTERFACE "$<$<BOOL:$<HOST_LINK:1>>:${keep}>")
# A parent may build with clang's sanitizers, which leave their symbols undefined in a library.
if(PROJECT_IS_TOP_LEVEL)
  target_link_options(gpuscope PRIVATE LINKER:-z,defs)
endif()
