add_library(sim_client OBJECT client.cc)
set_target_properties(sim_client PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(sim_client PUBLIC sim_cupti)

add_library(sim_injected MODULE injected.cc)
target_link_libraries(sim_injected PRIVATE sim_client)

add_executable(sim_chevrons chevrons.cu)
set_target_properties(sim_chevrons PROPERTIES CUDA_RUNTIME_LIBRARY Shared)

add_executable(sim_tests)
gpuscope_unity_sources(sim_tests cuda_test.cc cupti_test.cc harness.cc host_function_test.cc
  layout_test.cc program_test.cc)
target_compile_options(sim_tests PRIVATE -O0)
target_link_libraries(sim_tests PRIVATE sim_client sim_cudart sim_kineto GTest::gtest_main
                      GTest::gmock nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(sim_tests PRIVATE
  SIM_FOLDER="${sim_dir}" SIM_REAL_CUPTI="${GPUSCOPE_REAL_CUPTI}"
  SIM_INJECTED="$<TARGET_FILE:sim_injected>" SIM_CHEVRONS="$<TARGET_FILE:sim_chevrons>")
# DT_RPATH, so that a toolkit on the user's LD_LIBRARY_PATH cannot replace the simulator.
target_link_options(sim_tests PRIVATE "LINKER:--disable-new-dtags")
add_dependencies(sim_tests gpuscope_sim sim_injected sim_chevrons)
gtest_discover_tests(sim_tests DISCOVERY_TIMEOUT 60)
