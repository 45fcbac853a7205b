find_package(GTest REQUIRED)
include(GoogleTest)
find_file(GPUSCOPE_REAL_CUPTI libcupti.so.13 REQUIRED NO_DEFAULT_PATH
  PATHS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/lib64)

# How tests reach the checkout. A path compiled in would defeat the compiler's cache in another one.
foreach(folder cmake docs examples lib tests/data tests/programs)
  cmake_path(GET folder FILENAME name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/checkout)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/checkout/${name} SYMBOLIC)
endforeach()

add_subdirectory(sim)
add_subdirectory(layouts)
add_subdirectory(bench EXCLUDE_FROM_ALL)

# Programs that the tests run. Everything here is built into BUILD/tests, where the tests look.
add_library(scenario STATIC programs/scenario.cc)
target_include_directories(scenario PUBLIC .)
target_link_libraries(scenario PUBLIC gpuscope_warnings gpuscope_cuda_headers Threads::Threads
  ${CMAKE_DL_LIBS})

add_library(disabled SHARED programs/disabled.cc)
target_include_directories(disabled PRIVATE ../include)
target_link_libraries(disabled PRIVATE gpuscope_warnings)
target_link_options(disabled PRIVATE LINKER:-z,defs)

add_executable(host_scenarios programs/api_scenarios.cc programs/c_interface.c
  programs/faulty_system.cc programs/host_life_scenarios.cc programs/nvtx_scenarios.cc
  programs/overload_scenarios.cc programs/scope_path_scenarios.cc)
target_link_libraries(host_scenarios PRIVATE scenario gpuscope::gpuscope disabled)

add_executable(cuda_scenarios programs/cuda_work.cu programs/cupti_scenarios.cc
  programs/faulty_system.cc programs/fork_scenarios.cc programs/gpu_life_scenarios.cc
  programs/hang_report_scenarios.cc programs/lean_scenarios.cc programs/live_scenarios.cc
  programs/nccl_scenarios.cc programs/random_program.cc programs/sample_trace_scenarios.cc
  programs/backlog_scenarios.cc programs/other_client_scenarios.cc programs/work_scenarios.cc
  programs/attribution_scenarios.cc programs/dependency_scenarios.cc
  programs/off_cpu_scenarios.cc)
target_link_libraries(cuda_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(cuda_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)
set_source_files_properties(programs/hang_report_scenarios.cc PROPERTIES COMPILE_OPTIONS -g1)

add_executable(flight_scenarios programs/cuda_work.cu programs/faulty_system.cc
  programs/balance_scenarios.cc programs/crash_scenarios.cc programs/flight_scenarios.cc
  programs/stress_scenarios.cc)
target_link_libraries(flight_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(flight_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)

# With line tables, since its tests check which line a finding blames.
add_executable(fault_scenarios programs/cuda_work.cu programs/fault_scenarios.cu)
target_link_libraries(fault_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(fault_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)
set_source_files_properties(programs/fault_scenarios.cu PROPERTIES
  COMPILE_OPTIONS "-Xcompiler=-g1;-Xcompiler=-fno-optimize-sibling-calls")

add_executable(serving_scenarios programs/cuda_work.cu programs/serving_scenarios.cc)
target_link_libraries(serving_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(serving_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)

# These two replace functions of the C library.
add_executable(intrusion_scenarios programs/cuda_work.cu programs/intrusion_scenarios.cc)
target_link_libraries(intrusion_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(intrusion_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)

add_executable(shortage_scenarios programs/shortage_scenarios.cc)
target_link_libraries(shortage_scenarios PRIVATE scenario gpuscope::gpuscope)

add_library(nvtx_module MODULE programs/nvtx_module.cc)
target_link_libraries(nvtx_module PRIVATE gpuscope_warnings gpuscope_cuda_headers ${CMAKE_DL_LIBS})
add_dependencies(cuda_scenarios nvtx_module)

# These two do not link the library.
add_executable(unlinked_scenarios programs/cuda_work.cu programs/fork_scenarios.cc
  programs/plugin_scenarios.cc)
target_link_libraries(unlinked_scenarios PRIVATE scenario sim_cudart)
set_target_properties(unlinked_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)

add_library(other_nvtx_tool MODULE programs/other_nvtx_tool.cc)
target_link_libraries(other_nvtx_tool PRIVATE gpuscope_warnings gpuscope_cuda_headers)

add_library(plugin MODULE programs/plugin.cc)
target_link_libraries(plugin PRIVATE gpuscope::gpuscope gpuscope_warnings)

# Built for real by the interop tests and the fuzz preset; listed here for clang-tidy and editors.
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL interop/protobuf_host.cc fuzz/chunk_fuzzer.cc
  fuzz/file_fuzzer.cc fuzz/json_fuzzer.cc fuzz/text_fuzzer.cc fuzz/write_seeds.cc)
target_link_libraries(built_elsewhere PRIVATE test_support)

add_library(driver_without_gpu SHARED programs/driver_without_gpu.cc)
set_target_properties(driver_without_gpu PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY driver_without_gpu)

add_library(faulty_driver SHARED programs/faulty_driver.cc)
set_target_properties(faulty_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY faulty_driver)

add_library(test_support STATIC)
gpuscope_unity_sources(test_support support/random_chunk.cc support/random_loop.cc
  support/sandbox.cc support/server_model.cc support/views.cc)
target_compile_options(test_support PRIVATE -O0)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC gpuscope_import gpuscope_report gpuscope_warnings
  GTest::gmock GTest::gtest_main)

# The model that judges predictions. It is optimised, since the tests spend their time in it.
add_library(outcome_model STATIC)
file(GLOB outcome_sources CONFIGURE_DEPENDS support/outcomes/*.cc)
gpuscope_unity_sources(outcome_model ${outcome_sources})
target_compile_options(outcome_model PRIVATE -O1)
target_link_libraries(outcome_model PUBLIC test_support)

# A benchmark, but it is built here because it finds gpuscope as the tests do.
add_executable(whatif_errors EXCLUDE_FROM_ALL bench/whatif_errors.cc)
target_link_libraries(whatif_errors PRIVATE outcome_model)
add_dependencies(whatif_errors gpuscope_program)

# Tests compile twice as fast unoptimised, and spend their time in the code that they test.
function(gpuscope_tests name)
  add_executable(${name})
  gpuscope_unity_sources(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE test_support)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*_test.cc)
list(FILTER e2e_sources INCLUDE REGEX "/(${GPUSCOPE_TEST_FILES})_test.cc$")
gpuscope_tests(e2e_tests ${e2e_sources})
target_compile_definitions(e2e_tests PRIVATE GPUSCOPE_REAL_CUPTI="${GPUSCOPE_REAL_CUPTI}"
  GPUSCOPE_CMAKE="${CMAKE_COMMAND}")
add_dependencies(e2e_tests gpuscope_program gpuscope_sim decode host_scenarios cuda_scenarios
  flight_scenarios intrusion_scenarios shortage_scenarios other_nvtx_tool driver_without_gpu
  plugin unlinked_scenarios)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*_test.cc)
list(FILTER unit_sources INCLUDE REGEX "/(${GPUSCOPE_TEST_FILES})_test.cc$")
gpuscope_tests(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE gpuscope_process gpuscope_cli)

set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  ${CMAKE_CURRENT_SOURCE_DIR}/serial_tests.cmake)

add_test(NAME Docs.TheCuptiPageNamesOnlyTestsThatExist COMMAND ${CMAKE_COMMAND}
  -DPAGE=${PROJECT_SOURCE_DIR}/docs/internals/cupti.md
  -P ${CMAKE_CURRENT_SOURCE_DIR}/check_named_tests.cmake)

add_dependencies(e2e_tests fault_scenarios faulty_driver serving_scenarios small_examples)
target_link_libraries(e2e_tests PRIVATE gpuscope_doctor outcome_model)
include(stacks.cmake)
include(python/hosts.cmake)
target_link_libraries(e2e_tests PRIVATE SQLite::SQLite3)
include(hardware/hardware.cmake)

add_custom_target(own_tests DEPENDS e2e_tests unit_tests)
