# What the tests of stacks and symbols need.
target_sources(cuda_scenarios PRIVATE programs/launch_scenarios.cu programs/poll_scenarios.cc
  programs/stack_scenarios.cc)
set_source_files_properties(programs/poll_scenarios.cc programs/stack_scenarios.cc PROPERTIES
  COMPILE_OPTIONS "-g1;-fno-optimize-sibling-calls")
set_source_files_properties(programs/launch_scenarios.cu PROPERTIES
  COMPILE_OPTIONS "-Xcompiler=-g1,-fno-optimize-sibling-calls")
target_link_options(cuda_scenarios PRIVATE LINKER:--build-id)
target_link_libraries(e2e_tests PRIVATE gpuscope_symbols)
target_compile_definitions(e2e_tests PRIVATE GPUSCOPE_OBJCOPY="${CMAKE_OBJCOPY}")

# stack_plugin(NAME BUILD_ID_STYLE [DEFINITION...])
function(stack_plugin name build_id_style)
  add_library(${name} MODULE programs/stack_plugin.cc)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_compile_options(${name} PRIVATE -O2 -g -fno-optimize-sibling-calls)
  target_link_options(${name} PRIVATE LINKER:--build-id=${build_id_style})
  target_link_libraries(${name} PRIVATE gpuscope::gpuscope gpuscope_warnings)
  add_dependencies(e2e_tests ${name})
endfunction()

stack_plugin(stack_plugin sha1)
stack_plugin(stack_plugin_moved sha1 LINES_MOVED)
stack_plugin(stack_plugin_split sha1)
# The seed keeps a compiler cache from supplying an object whose .dwo file is in another checkout.
target_compile_options(stack_plugin_split PRIVATE -gsplit-dwarf -frandom-seed=${PROJECT_BINARY_DIR})
stack_plugin(stack_plugin_no_id none)
stack_plugin(stack_plugin_no_id_grown none CODE_ADDED)
