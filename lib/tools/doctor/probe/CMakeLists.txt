# The probe of `gpuscope doctor` and its two modules, in a folder beside the library. It is a program
# of its own, and the only part of lib/tools that may use lib/runtime.
set(probe_folder ${CMAKE_INSTALL_LIBDIR}/gpuscope)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${probe_folder})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${probe_folder})

file(READ spin.ptx spin_ptx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS spin.ptx)
file(CONFIGURE OUTPUT spin_ptx.inc CONTENT "R\"ptx(@spin_ptx@)ptx\"\n" @ONLY)

# The GPU bundle also loads the bare client into other programs.
add_library(gpuscope_probe_client STATIC)
gpuscope_unity_sources(gpuscope_probe_client client.cc facts.cc)
target_link_libraries(gpuscope_probe_client PUBLIC gpuscope_cupti nlohmann_json::nlohmann_json
  gpuscope_warnings)

add_executable(gpuscope_probe)
gpuscope_unity_sources(gpuscope_probe driver.cc inspect.cc main.cc runtime.cc work.cc
  experiments/flushes.cc experiments/ids.cc experiments/life_cycle.cc experiments/memory.cc)
file(GLOB_RECURSE files CONFIGURE_DEPENDS *.h *.cc *.cu)
gpuscope_layers_used_by(allowed runtime/cupti)
gpuscope_check_includes(gpuscope_probe FILES ${files}
  ALLOWED tools/doctor tools/doctor/probe ${allowed})
set_target_properties(gpuscope_probe PROPERTIES OUTPUT_NAME probe)
set_property(TARGET gpuscope_probe APPEND PROPERTY INSTALL_RPATH $ORIGIN/..)
target_include_directories(gpuscope_probe PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuscope_probe PRIVATE gpuscope::gpuscope gpuscope_probe_client)

set(modules injection_witness)
add_library(gpuscope_injection_witness MODULE injection_witness.cc)
# Without nvcc, the doctor leaves the question about <<<>>> unanswered.
if(CMAKE_CUDA_COMPILER_LOADED)
  list(APPEND modules runtime_launch)
  add_library(gpuscope_runtime_launch MODULE runtime_launch.cu)
  set_target_properties(gpuscope_runtime_launch PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
endif()
foreach(module IN LISTS modules)
  set_target_properties(gpuscope_${module} PROPERTIES PREFIX "" OUTPUT_NAME ${module})
  target_link_libraries(gpuscope_${module} PRIVATE gpuscope_warnings)
  add_dependencies(gpuscope_probe gpuscope_${module})
endforeach()
if(GPUSCOPE_INSTALL)
  list(TRANSFORM modules PREPEND gpuscope_)
  install(TARGETS gpuscope_probe ${modules} DESTINATION ${probe_folder})
endif()
add_dependencies(gpuscope_program gpuscope_probe)
