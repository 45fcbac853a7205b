# Tests that pass on a GPU and on the simulator alike; the caller's LD_LIBRARY_PATH chooses.
add_executable(hardware_tests hardware/hardware_test.cc)
target_compile_options(hardware_tests PRIVATE -O0)
target_link_libraries(hardware_tests PRIVATE test_support)
add_dependencies(hardware_tests gpuscope_program gpuscope_sim decode cuda_scenarios)
gtest_discover_tests(hardware_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=set:${PROJECT_BINARY_DIR}/sim ENVIRONMENT
  GPUSCOPE_SIM_DEVICES=2)

add_library(bare_cupti MODULE hardware/bare_cupti.cc)
target_link_libraries(bare_cupti PRIVATE gpuscope_probe_client)
target_link_options(bare_cupti PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-z,nodelete)

# The tap names no symbol of CUPTI's, and must still bring it in. Any libcupti.so.13 will do.
add_library(cupti_tap MODULE hardware/recording/tap.cc)
target_link_libraries(cupti_tap PRIVATE sim_cupti)
target_link_options(cupti_tap PRIVATE LINKER:--no-as-needed)
set_target_properties(bare_cupti cupti_tap PROPERTIES PREFIX "")

add_library(cupti_player SHARED hardware/recording/player.cc)
target_link_libraries(cupti_player PRIVATE ZLIB::ZLIB)
add_executable(cupti_replay hardware/recording/replay_main.cc)
target_link_libraries(cupti_replay PRIVATE cupti_player)
foreach(target cupti_tap cupti_player cupti_replay)
  target_include_directories(${target} PRIVATE .)
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE gpuscope_cuda_headers gpuscope_warnings
    nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_dependencies(e2e_tests cupti_tap cupti_replay)
target_link_libraries(e2e_tests PRIVATE ZLIB::ZLIB)

# A recording that is added becomes a test when the tests are next listed, which is once they relink.
set_property(TARGET e2e_tests APPEND PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/tests/data/recordings)

# What `./dev gpu-bundle` adds to an installation. Installing replaces the programs' search paths,
# which in the build tree lead to the simulator.
add_custom_target(gpu_bundle DEPENDS hardware_tests bare_cupti cupti_tap gpuscope_completions)
set(in_bundle COMPONENT bundle EXCLUDE_FROM_ALL)
set_target_properties(decode cuda_scenarios PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS decode DESTINATION examples ${in_bundle})
install(TARGETS hardware_tests cuda_scenarios bare_cupti cupti_tap DESTINATION tests ${in_bundle})
install(FILES hardware/plain_nvcc.cu DESTINATION tests ${in_bundle})
install(PROGRAMS hardware/run.py DESTINATION . RENAME run ${in_bundle})
install(DIRECTORY hardware/runner DESTINATION . ${in_bundle} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs DESTINATION . ${in_bundle})
