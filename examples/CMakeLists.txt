add_executable(decode decode/main.cu decode/model.cu decode/kernels.cu)
target_link_libraries(decode PRIVATE gpuscope::gpuscope gpuscope_warnings Threads::Threads)
