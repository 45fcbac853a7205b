add_library(fuzz_support INTERFACE)
target_include_directories(fuzz_support INTERFACE ..)
target_link_libraries(fuzz_support INTERFACE gpuscope_report gpuscope_export gpuscope_import
  gpuscope_warnings)

add_executable(write_seeds write_seeds.cc ../support/random_chunk.cc)
target_link_libraries(write_seeds PRIVATE fuzz_support)
add_custom_target(fuzzers DEPENDS write_seeds)

foreach(name chunk file json text)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_support)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzzer)
endforeach()
