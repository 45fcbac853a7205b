cmake_minimum_required(VERSION 3.22)
project(app C)

if(SOURCES)
  add_subdirectory(${SOURCES} gpuscope)
else()
  find_package(gpuscope REQUIRED)
endif()
find_package(CUDAToolkit REQUIRED)

add_executable(app app.c)
target_link_libraries(app PRIVATE gpuscope::gpuscope CUDA::cudart)

add_executable(unmarked unmarked.c)
target_link_options(unmarked PRIVATE LINKER:--as-needed)
target_link_libraries(unmarked PRIVATE gpuscope::gpuscope CUDA::cudart)
