# The programs that tests/python runs, besides real interpreters.
add_executable(embedded_python python/embedded_python.cc)
target_link_libraries(embedded_python PRIVATE sim_cudart gpuscope_cuda_headers gpuscope_warnings
  ${CMAKE_DL_LIBS})

add_executable(false_python python/false_python.cc)
target_link_libraries(false_python PRIVATE sim_cudart gpuscope_cuda_headers gpuscope_warnings)
set_target_properties(false_python PROPERTIES ENABLE_EXPORTS ON)

add_library(python_extension MODULE python/extension.cc)
target_compile_options(python_extension PRIVATE -g1 -fno-optimize-sibling-calls)
target_link_libraries(python_extension PRIVATE sim_cudart gpuscope_cuda_headers gpuscope_warnings)

add_custom_target(python_hosts
  DEPENDS embedded_python false_python python_extension gpuscope_program gpuscope_sim)
