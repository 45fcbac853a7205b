gpuscope_layer(base
  LINKS absl::status absl::statusor absl::strings absl::str_format absl::time absl::hash
    absl::flat_hash_map absl::flat_hash_set absl::btree absl::cleanup Threads::Threads
    ${CMAKE_DL_LIBS})

gpuscope_layer(format USES base
  LINKS gpuscope_proto gpuscope_zstd)

gpuscope_layer(model USES format)

gpuscope_layer(analysis USES model)

gpuscope_layer(export USES model)

# The build tree is laid out like an installed one, so that `gpuscope record` finds the library.
set(soname libgpuscope.so.1)

if(GPUSCOPE_BUILD_LIBRARY)
  gpuscope_layer(buffer USES base)

  gpuscope_layer(sources USES buffer format
    LINKS gpuscope_cuda_headers gpuscope_unwind ${CMAKE_DL_LIBS})

  gpuscope_layer(live USES analysis)

  gpuscope_layer(recorder USES sources export live
    EXCEPT entry_points.cc lifecycle.cc stats_entry_points.cc)
  target_compile_definitions(gpuscope_recorder PUBLIC
    GPUSCOPE_VERSION="${PROJECT_VERSION}" GPUSCOPE_SONAME="${soname}")

  add_library(gpuscope SHARED)
  gpuscope_unity_sources(gpuscope recorder/entry_points.cc recorder/lifecycle.cc
    recorder/stats_entry_points.cc)
  add_library(gpuscope::gpuscope ALIAS gpuscope)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/recorder/exports.map)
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
  target_link_libraries(gpuscope PRIVATE gpuscope_recorder gpuscope_warnings)
  target_link_options(gpuscope
    # Hosts carry their own protobuf and Abseil, and must never see ours. CUPTI may call back at any
    # time, so the code is never unloaded. Binding at load keeps the loader off the scope path.
    PRIVATE LINKER:--version-script=${exports},--gc-sections LINKER:-z,nodelete,-z,now)
  # A program with no scopes calls nothing in the library, and must still load it. Not for nvcc's
  # device link, which splits the path at spaces.
  set(keep "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:gpuscope::gpuscope>,--pop-state")
  target_link_options(gpuscope INTERFACE "$<$<BOOL:$<HOST_LINK:1>>:${keep}>")
  # A parent may build with clang's sanitizers, which leave their symbols undefined in a library.
  if(PROJECT_IS_TOP_LEVEL)
    target_link_options(gpuscope PRIVATE LINKER:-z,defs)
  endif()
endif()

if(GPUSCOPE_BUILD_PROGRAM)
  gpuscope_layer(import USES model
    LINKS simdjson::simdjson SQLite::SQLite3 ZLIB::ZLIB)

  gpuscope_layer(symbols USES model
    LINKS gpuscope_elfutils)

  gpuscope_layer(convert USES export
    LINKS SQLite::SQLite3)

  gpuscope_layer(diff USES analysis)

  gpuscope_layer(report USES analysis diff
    LINKS nlohmann_json::nlohmann_json)

  gpuscope_layer(html USES report)
  include(html/assets.cmake)

  gpuscope_layer(doctor USES report)

  gpuscope_layer(cli USES doctor html convert import symbols EXCEPT main.cc)
  gpuscope_path_between(library_folder ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
  target_compile_definitions(gpuscope_cli PUBLIC GPUSCOPE_VERSION="${PROJECT_VERSION}"
    GPUSCOPE_LIBRARY_FROM_PROGRAM="${library_folder}/${soname}")

  add_executable(gpuscope_program cli/main.cc)
  set_target_properties(gpuscope_program PROPERTIES
    OUTPUT_NAME gpuscope
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
  target_link_libraries(gpuscope_program PRIVATE gpuscope_cli CLI11::CLI11 gpuscope_warnings)
  # Where the tarball packs what the program needs. Unlike a RUNPATH, an RPATH also serves what
  # those libraries need in turn.
  set_property(TARGET gpuscope_program APPEND PROPERTY INSTALL_RPATH
    $ORIGIN/${library_folder}/gpuscope)
  target_link_options(gpuscope_program PRIVATE LINKER:--disable-new-dtags)
endif()
