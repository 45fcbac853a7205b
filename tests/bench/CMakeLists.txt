# Built by `./dev bench` and `./dev check counts`; see docs/internals/performance.md.
find_package(benchmark QUIET)
find_path(GPUSCOPE_VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(NOT benchmark_FOUND OR NOT GPUSCOPE_VALGRIND_INCLUDE_DIR)
  return()
endif()

add_library(feeder SHARED feeder.cc)
set_target_properties(feeder PROPERTIES OUTPUT_NAME cupti SUFFIX .so.13)
target_include_directories(feeder PUBLIC ..)
target_link_libraries(feeder PUBLIC gpuscope_cuda_headers gpuscope_warnings Threads::Threads)

add_executable(host_bench host_bench.cc)
add_executable(flusher_bench flusher_bench.cc tape.cc)
foreach(program host_bench flusher_bench)
  target_link_libraries(${program} PRIVATE gpuscope::gpuscope feeder benchmark::benchmark
    ${CMAKE_DL_LIBS})
endforeach()

add_custom_target(benchmarks DEPENDS host_bench flusher_bench gpuscope_program)

add_executable(make_trace make_trace.cc)
target_link_libraries(make_trace PRIVATE gpuscope_format gpuscope_warnings)
add_dependencies(benchmarks make_trace)

add_library(python_stacks MODULE python_stacks.cc)
target_link_libraries(python_stacks PRIVATE gpuscope_stacks gpuscope_warnings)
add_dependencies(benchmarks python_stacks)
