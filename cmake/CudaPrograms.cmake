# Settings for the examples and test programs, which run on a GPU and on the simulator alike.

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# The oldest architecture that CUDA 13 builds for. Newer GPUs compile its PTX as they load it.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75)
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 17)
# The static runtime asks the driver for private tables, which the simulator does not have.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)

set(cuda_warnings -Xcompiler=-Wall -Xcompiler=-Wextra)
if(GPUSCOPE_WARNINGS_AS_ERRORS)
  list(APPEND cuda_warnings --Werror=all-warnings)
endif()
target_compile_options(gpuscope_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_warnings}>")
