add_executable(decode decode/main.cu decode/model.cu decode/kernels.cu)
target_link_libraries(decode PRIVATE gpuscope::gpuscope gpuscope_warnings Threads::Threads)

# With line information, so that a report can name the line.
add_custom_target(small_examples)
function(small_example name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -g)
  target_link_libraries(${name} PRIVATE gpuscope::gpuscope gpuscope_warnings)
  add_dependencies(small_examples ${name})
endfunction()

foreach(name hidden_sync graph_per_shape leaky_cache unclosed_range multi_gpu)
  small_example(${name} ${name}/${name}.cu)
endforeach()
small_example(softmax_fused softmax/softmax.cu)
small_example(softmax_split softmax/softmax.cu)
target_compile_definitions(softmax_split PRIVATE SPLIT_SOFTMAX)
