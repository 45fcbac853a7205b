# The simulated GPU; see docs/internals/testing.md.
if(CUDAToolkit_VERSION VERSION_LESS 13.0)
  message(FATAL_ERROR "The simulator needs the headers of CUDA 13, not ${CUDAToolkit_VERSION}")
endif()
set(sim_dir "${PROJECT_BINARY_DIR}/sim")
# Even in the demo's build, since a report takes the simulator's own time for the host's.
if(NOT GPUSCOPE_SANITIZE)
  set(sim_optimisation -O2)
endif()

find_path(GPUSCOPE_SIM_CUPTI_HEADERS cupti_activity.h REQUIRED NO_DEFAULT_PATH
          PATHS ${CUDAToolkit_INCLUDE_DIRS} "${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include")
set(sim_header_dirs ${CUDAToolkit_INCLUDE_DIRS} "${GPUSCOPE_SIM_CUPTI_HEADERS}")

# Writes NAME.inc, with a `{value, "name"},` line for each enumerator of HEADER that starts with
# PREFIX. The names lose DROP.
function(sim_name_table name header prefix drop)
  find_file(path "${header}" PATHS ${sim_header_dirs} REQUIRED NO_DEFAULT_PATH NO_CACHE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" text)
  string(REGEX MATCHALL "\n *(${prefix})[A-Za-z0-9_]* *= *[0-9]+[, \r\n]" entries "${text}")
  list(FILTER entries EXCLUDE REGEX "_CBID_SIZE ")
  list(TRANSFORM entries REPLACE "^\n *${drop}([A-Za-z0-9_]+) *= *([0-9]+).$" "{\\2, \"\\1\"},\n")
  list(JOIN entries "" table)
  file(CONFIGURE OUTPUT "generated/${name}.inc" CONTENT "${table}")
endfunction()

# Writes DOMAIN_functions.inc, with a `SIM_FUNCTION(name)` line for each function of that API.
function(sim_function_list domain)
  file(READ "${CMAKE_CURRENT_BINARY_DIR}/generated/${domain}_callback_names.inc" text)
  string(REGEX MATCHALL "\"cu[A-Za-z0-9_]+" names "${text}")
  list(TRANSFORM names REPLACE "^\"|_v[0-9][0-9][0-9][0-9]+$" "")
  list(REMOVE_DUPLICATES names)
  # Without the first two, a static runtime gives up cleanly. The third returns no error code.
  list(FILTER names EXCLUDE REGEX "^(cuGetProcAddress|cuGetExportTable|cudaCreateChannelDesc)")
  list(TRANSFORM names REPLACE ".+" "SIM_FUNCTION(\\0)\n")
  list(JOIN names "" lines)
  file(CONFIGURE OUTPUT "generated/${domain}_functions.inc" CONTENT "${lines}")
endfunction()

foreach(domain runtime driver)
  string(TOUPPER "CUPTI_${domain}_TRACE_CBID_" prefix)
  sim_name_table(${domain}_callback_names cupti_${domain}_cbid.h ${prefix} ${prefix})
  sim_function_list(${domain})
endforeach()
sim_name_table(activity_kind_names cupti_activity.h CUPTI_ACTIVITY_KIND_ CUPTI_ACTIVITY_KIND_)
sim_name_table(cupti_result_names cupti_result.h "CUPTI_SUCCESS|CUPTI_ERROR_" "")
sim_name_table(driver_error_names cuda.h "CUDA_SUCCESS|CUDA_ERROR_" "")
sim_name_table(runtime_error_names driver_types.h "cudaSuccess|cudaError" "")

add_library(sim_headers INTERFACE)
target_include_directories(sim_headers INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}"
                           "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_include_directories(sim_headers SYSTEM INTERFACE ${sim_header_dirs})
target_link_libraries(sim_headers INTERFACE gpuscope_warnings Threads::Threads)

# sim_library(TARGET NAME MAJOR FOLDER EXPORT patterns... [HIDE symbols...] SOURCES files...)
# Builds FOLDER/libNAME.so.MAJOR. Like NVIDIA's, it has one symbol version: its soname. The
# driver's two have none, and a program that asks them for one can fail to load.
function(sim_library target name major folder)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "" "EXPORT;HIDE;SOURCES")
  set(script "${CMAKE_CURRENT_BINARY_DIR}/generated/${target}.map")
  list(APPEND arg_HIDE "*")
  string(REGEX REPLACE "^lib(cuda|nvidia-ml).so.1$" "" version "lib${name}.so.${major}")
  string(REGEX REPLACE "^libnvshmem.*" "NVSHMEM" version "${version}")
  file(CONFIGURE OUTPUT "${script}"
       CONTENT "${version} { global: ${arg_EXPORT}; local: ${arg_HIDE}; };\n")
  add_library(${target} SHARED)
  gpuscope_unity_sources(${target} ${arg_SOURCES})
  target_compile_options(${target} PRIVATE ${sim_optimisation})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX ".so.${major}" LIBRARY_OUTPUT_DIRECTORY "${folder}"
    CXX_VISIBILITY_PRESET default LINK_DEPENDS "${script}")
  target_link_libraries(${target} PUBLIC sim_headers)
  # Threads and exit handlers outlive a dlclose.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" "LINKER:-z,nodelete")
endfunction()

# libcuda also holds the machine, which the other libraries reach through namespace sim.
sim_library(sim_cuda cuda 1 "${sim_dir}" EXPORT cu* _ZN3sim* _ZNK3sim* SOURCES
  core/api_call.cc core/api_names.cc core/backlog.cc core/clock.cc core/completion.cc
  core/devices.cc core/functions.cc core/graph_launch.cc core/graphs.cc
  core/life_cycle.cc core/log.cc core/machine.cc core/memory.cc core/publish.cc core/settings.cc
  core/streams.cc core/tool.cc core/work.cc
  driver/device_api.cc driver/graph_api.cc driver/launch_api.cc driver/memory_api.cc
  driver/stream_api.cc driver/virtual_memory_api.cc unmodelled/driver.cc)
target_link_libraries(sim_cuda PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

sim_library(sim_cudart cudart 13 "${sim_dir}" EXPORT cuda* __cuda* SOURCES
  runtime/device_api.cc runtime/driver_entry_points.cc runtime/launch_api.cc runtime/memory_api.cc
  runtime/stream_api.cc unmodelled/runtime.cc)
target_link_libraries(sim_cudart PUBLIC sim_cuda PRIVATE ${CMAKE_DL_LIBS})

sim_library(sim_cublas cublas 13 "${sim_dir}" EXPORT cublas*
            SOURCES cublas/cublas.cc unmodelled/cublas.cc)
target_link_libraries(sim_cublas PUBLIC sim_cudart)

sim_library(sim_cublas_lt cublasLt 13 "${sim_dir}" EXPORT cublasLt* SOURCES cublas/cublas_lt.cc)
target_link_libraries(sim_cublas_lt PUBLIC sim_cuda)

sim_library(sim_cudnn cudnn 9 "${sim_dir}" EXPORT cudnn* SOURCES cudnn/cudnn.cc unmodelled/cudnn.cc)
target_link_libraries(sim_cudnn PUBLIC sim_cudart)

sim_library(sim_nvrtc nvrtc 13 "${sim_dir}" EXPORT nvrtc* SOURCES nvrtc/nvrtc.cc)

# PyTorch links these four, which only have to load.
sim_library(sim_cufft cufft 12 "${sim_dir}" EXPORT cufft* SOURCES unmodelled/cufft.cc)
sim_library(sim_cufile cufile 0 "${sim_dir}" EXPORT cuFile* SOURCES unmodelled/cufile.cc)
sim_library(sim_cusparse_lt cusparseLt 0 "${sim_dir}" EXPORT cusparseLt*
            SOURCES unmodelled/cusparselt.cc)
sim_library(sim_nvshmem nvshmem_host 3 "${sim_dir}" EXPORT nvshmem* SOURCES unmodelled/nvshmem.cc)

sim_library(sim_nvml nvidia-ml 1 "${sim_dir}" EXPORT nvml* SOURCES nvml/nvml.cc)
target_link_libraries(sim_nvml PUBLIC sim_cuda)

add_library(sim_cupti_objects OBJECT)
gpuscope_unity_sources(sim_cupti_objects cupti/activity_api.cc cupti/buffers.cc
  cupti/call_switches.cc cupti/callback_api.cc cupti/client_clock.cc cupti/external_ids.cc
  cupti/faults.cc cupti/identity_api.cc cupti/release.cc cupti/tracer.cc)
set_target_properties(sim_cupti_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default)
target_compile_options(sim_cupti_objects PRIVATE ${sim_optimisation})
target_link_libraries(sim_cupti_objects PUBLIC sim_headers)

add_custom_target(gpuscope_sim)
add_dependencies(gpuscope_sim sim_cublas sim_nvml)

# sim_cupti_release(TARGET RELEASE FOLDER entry points that the release lacks...)
function(sim_cupti_release target release folder)
  string(REGEX MATCH "^[0-9]+" major ${release})
  sim_library(${target} cupti ${major} "${folder}" EXPORT cupti* HIDE ${ARGN}
              SOURCES cupti/built_release.cc)
  target_compile_definitions(${target} PRIVATE SIM_CUPTI_RELEASE="${release}")
  target_link_libraries(${target} PRIVATE sim_cupti_objects ${CMAKE_DL_LIBS} PUBLIC sim_cuda)
  add_dependencies(gpuscope_sim ${target})
endfunction()

sim_cupti_release(sim_cupti 13.0 "${sim_dir}")

add_custom_target(sim_pytorch)
add_dependencies(sim_pytorch sim_cublas sim_cublas_lt sim_cudnn sim_cufft sim_cufile sim_cupti
                 sim_cusparse_lt sim_nvml sim_nvrtc sim_nvshmem)

# Each other release has a folder that is complete, so that no second CUPTI is on the path.
set(sim_lacks_12.9 cuptiSubscribe_v2 cuptiActivityEnableCudaEventDeviceTimestamps)
set(sim_lacks_12.8 ${sim_lacks_12.9})
set(sim_lacks_12.6 ${sim_lacks_12.8} cuptiActivityEnableAllSyncRecords cuptiActivityEnableHWTrace)
set(sim_lacks_12.1 ${sim_lacks_12.6} cuptiActivityEnableDriverApi cuptiActivityEnableRuntimeApi
                   cuptiGetGraphExecId)
foreach(release 12.1 12.6 12.8 12.9 13.2 13.5)
  set(folder "${sim_dir}/cupti-${release}")
  sim_cupti_release(sim_cupti_${release} ${release} "${folder}" ${sim_lacks_${release}})
  file(MAKE_DIRECTORY "${folder}")
  foreach(library libcuda.so.1 libcudart.so.13 libcublas.so.13 libnvidia-ml.so.1)
    file(CREATE_LINK "../${library}" "${folder}/${library}" SYMBOLIC)
  endforeach()
endforeach()

add_library(sim_kineto STATIC replay/kineto_file.cc)
target_link_libraries(sim_kineto PUBLIC sim_headers PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_executable(sim_replay replay/main.cc replay/records.cc)
set_target_properties(sim_replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${sim_dir}")
target_link_libraries(sim_replay PRIVATE sim_kineto sim_cuda)
add_dependencies(gpuscope_sim sim_replay)

add_subdirectory(tests)
