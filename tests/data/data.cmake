# The committed traces, and the program that made them.
target_sources(cuda_scenarios PRIVATE programs/sample_trace_scenarios.cc)
set_source_files_properties(e2e/kept_trace_test.cc PROPERTIES
  COMPILE_DEFINITIONS GPUSCOPE_TEST_DATA="${CMAKE_CURRENT_LIST_DIR}")
