# Checks record layouts against NVIDIA's headers as it compiles: those of the toolkit, and those
# of each release under GPUSCOPE_CUPTI_RELEASES.
set(GPUSCOPE_CUPTI_RELEASES "" CACHE PATH
  "A folder for each CUPTI release, such as 12.6/, with that release's include/ and lib/")

# A header names each kind's struct in the comment above that kind.
function(write_emitted_structs header output)
  file(READ "${header}" text)
  set(aliases "")
  foreach(kind CONCURRENT_KERNEL MEMCPY MEMCPY2 MEMSET RUNTIME DRIVER SYNCHRONIZATION CUDA_EVENT
      MEMORY2 MEMORY_POOL OVERHEAD DEVICE CONTEXT STREAM GRAPH_TRACE)
    string(REGEX MATCH "\n *CUPTI_ACTIVITY_KIND_${kind} *=" enumerator "${text}")
    string(FIND "${text}" "${enumerator}" end)
    string(SUBSTRING "${text}" 0 ${end} before)
    string(FIND "${before}" CUpti_Activity start REVERSE)
    string(SUBSTRING "${before}" ${start} -1 comment)
    string(REGEX MATCH "^[A-Za-z0-9_]+" struct "${comment}")
    string(APPEND aliases "using ${kind} = ${struct};\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "namespace emitted {\n${aliases}}\n")
endfunction()

function(check_layouts name headers)
  write_emitted_structs("${headers}/cupti_activity.h" ${name}/emitted.h)
  add_library(layouts_${name} OBJECT layout_check.cc)
  target_include_directories(layouts_${name} PRIVATE ../sim "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  target_include_directories(layouts_${name} SYSTEM PRIVATE "${headers}" ${CUDAToolkit_INCLUDE_DIRS})
endfunction()

check_layouts(toolkit "${GPUSCOPE_SIM_CUPTI_HEADERS}")
if(GPUSCOPE_CUPTI_RELEASES)
  file(GLOB releases RELATIVE "${GPUSCOPE_CUPTI_RELEASES}" "${GPUSCOPE_CUPTI_RELEASES}/1*")
  foreach(release ${releases})
    check_layouts(${release} "${GPUSCOPE_CUPTI_RELEASES}/${release}/include")
  endforeach()
  # Where the tests look.
  file(CREATE_LINK "${GPUSCOPE_CUPTI_RELEASES}" "${PROJECT_BINARY_DIR}/cupti-releases" SYMBOLIC)
endif()
