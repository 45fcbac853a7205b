cmake_minimum_required(VERSION 3.22)
project(app CXX CUDA)

find_package(gpuscope 0.1 REQUIRED)

add_executable(app ../app.cu)
# This adds a link by nvcc, which is given the library's link options too.
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(app PRIVATE gpuscope::gpuscope)
