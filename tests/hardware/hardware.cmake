# Tests that pass on a GPU and on the simulator alike; the caller's LD_LIBRARY_PATH chooses.
add_executable(hardware_tests hardware/hardware_test.cc)
target_compile_options(hardware_tests PRIVATE -O0)
target_link_libraries(hardware_tests PRIVATE test_support)
add_dependencies(hardware_tests gpuscope_program gpuscope_sim decode cuda_scenarios)
gtest_discover_tests(hardware_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=set:${PROJECT_BINARY_DIR}/sim ENVIRONMENT
  GPUSCOPE_SIM_DEVICES=2)

# What `./dev gpu-bundle` adds to an installation. Installing replaces the programs' search paths,
# which in the build tree lead to the simulator.
set(in_bundle COMPONENT bundle EXCLUDE_FROM_ALL)
set_target_properties(decode cuda_scenarios PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS decode DESTINATION examples ${in_bundle})
install(TARGETS hardware_tests cuda_scenarios DESTINATION tests ${in_bundle})
install(PROGRAMS hardware/run.sh DESTINATION . RENAME run ${in_bundle})
install(FILES ${PROJECT_SOURCE_DIR}/docs/doctor.md DESTINATION . ${in_bundle})
