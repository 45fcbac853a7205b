# The flight recorder's test program.
add_executable(flight_scenarios programs/cuda_work.cu programs/faulty_system.cc
  programs/flight_scenarios.cc)
target_link_libraries(flight_scenarios PRIVATE scenario gpuscope::gpuscope sim_cudart)
set_target_properties(flight_scenarios PROPERTIES CUDA_RUNTIME_LIBRARY None)
add_dependencies(e2e_tests flight_scenarios)
