gpuscope_layer(base
  SOURCES api_names.cc clock.cc files.cc host_guards.cc loss.cc notice.cc output_file.cc
    settings.cc text.cc trace_clock.cc
  LINKS absl::status absl::statusor absl::strings absl::str_format absl::time absl::hash
    absl::flat_hash_map absl::flat_hash_set absl::btree absl::cleanup Threads::Threads
    ${CMAKE_DL_LIBS})

gpuscope_layer(buffer
  SOURCES block_reader.cc name_registry.cc slot_pool.cc thread_writer.cc
  USES base)

gpuscope_layer(format
  SOURCES copier.cc decoder.cc encoder.cc file_reader.cc records.cc
  USES base
  LINKS gpuscope_proto gpuscope_zstd)

gpuscope_layer(sources
  SOURCES activity_buffers.cc activity_decoder.cc cuda_driver.cc cupti_callbacks.cc
    cupti_library.cc cupti_session.cc gpu_inventory.cc graph_scopes.cc host_decoder.cc
    nvtx_forwarder.cc nvtx_receiver.cc open_scopes.cc scope_rows.cc scopes.cc
    thread_names.cc thread_records.cc
  USES buffer format
  LINKS gpuscope_cuda_headers ${CMAKE_DL_LIBS})

gpuscope_layer(model
  SOURCES attribution.cc load.cc memory_ledger.cc names.cc projection.cc trace.cc
  USES format)

gpuscope_layer(analysis
  SOURCES devices.cc findings.cc memory.cc scope_tree.cc summary.cc totals.cc
  USES model)

gpuscope_layer(export
  SOURCES chrome.cc chrome_events.cc chrome_layout.cc
  USES model)

gpuscope_layer(report
  SOURCES json_report.cc text_report.cc text_table.cc
  USES analysis
  LINKS nlohmann_json::nlohmann_json)

gpuscope_layer(recorder
  SOURCES capture_files.cc captures.cc chrome_parts.cc controller.cc flusher.cc output.cc
    recorder.cc
  USES sources export)

gpuscope_layer(doctor
  SOURCES child.cc machine.cc output.cc overhead.cc prober.cc questions.cc self_test.cc
    trace_checks.cc
  USES report)

gpuscope_layer(cli
  SOURCES doctor.cc export.cc record.cc report.cc
  USES doctor report export)

set(soname libgpuscope.so.1)
file(RELATIVE_PATH library_from_program
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/${soname})
target_compile_definitions(gpuscope_recorder PUBLIC
  GPUSCOPE_VERSION="${PROJECT_VERSION}" GPUSCOPE_SONAME="${soname}")
target_compile_definitions(gpuscope_cli PUBLIC
  GPUSCOPE_VERSION="${PROJECT_VERSION}" GPUSCOPE_LIBRARY_FROM_PROGRAM="${library_from_program}")

# The build tree is laid out like an installed one, so that `gpuscope record` finds the library.
add_library(gpuscope SHARED recorder/entry_points.cc recorder/lifecycle.cc)
add_library(gpuscope::gpuscope ALIAS gpuscope)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/recorder/exports.map)
set_target_properties(gpuscope PROPERTIES
  SOVERSION 1
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
target_include_directories(gpuscope PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(gpuscope INTERFACE cxx_std_17)
target_link_libraries(gpuscope PRIVATE gpuscope_recorder gpuscope_warnings)
target_link_options(gpuscope
  # Hosts carry their own protobuf and Abseil, and must never see ours. CUPTI may call back at any
  # time, so the code is never unloaded. Binding at load keeps the loader off the scope path.
  PRIVATE LINKER:--version-script=${exports},--gc-sections
    LINKER:-z,defs,-z,nodelete,-z,now
  # A program with no scopes calls nothing in the library, and must still load it.
  INTERFACE "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:gpuscope::gpuscope>,--pop-state")

add_executable(gpuscope_program cli/main.cc)
set_target_properties(gpuscope_program PROPERTIES
  OUTPUT_NAME gpuscope
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
target_link_libraries(gpuscope_program PRIVATE gpuscope_cli CLI11::CLI11 gpuscope_warnings)
