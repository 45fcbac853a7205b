# A parent project's targets are used where they exist; otherwise installed packages.

find_package(Threads REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

find_path(GPUSCOPE_ELFUTILS_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(GPUSCOPE_DW_LIBRARY dw REQUIRED)
find_library(GPUSCOPE_ELF_LIBRARY elf REQUIRED)
add_library(gpuscope_elfutils INTERFACE)
target_include_directories(gpuscope_elfutils SYSTEM INTERFACE ${GPUSCOPE_ELFUTILS_INCLUDE_DIR})
target_link_libraries(gpuscope_elfutils INTERFACE ${GPUSCOPE_DW_LIBRARY} ${GPUSCOPE_ELF_LIBRARY})

if(NOT TARGET absl::status)
  find_package(absl REQUIRED)
endif()

if(NOT TARGET protobuf::libprotobuf-lite)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
endif()
if(TARGET protobuf::protoc)
  set(GPUSCOPE_PROTOC $<TARGET_FILE:protobuf::protoc>)
else()
  find_program(GPUSCOPE_PROTOC protoc REQUIRED)
endif()

find_path(GPUSCOPE_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(GPUSCOPE_ZSTD_LIBRARY zstd REQUIRED)
add_library(gpuscope_zstd INTERFACE)
target_include_directories(gpuscope_zstd SYSTEM INTERFACE ${GPUSCOPE_ZSTD_INCLUDE_DIR})
target_link_libraries(gpuscope_zstd INTERFACE ${GPUSCOPE_ZSTD_LIBRARY})

find_path(GPUSCOPE_UNWIND_INCLUDE_DIR libunwind-common.h REQUIRED NO_CACHE)
find_library(GPUSCOPE_UNWIND_LIBRARY unwind REQUIRED NO_CACHE)
add_library(gpuscope_unwind INTERFACE)
target_include_directories(gpuscope_unwind SYSTEM INTERFACE ${GPUSCOPE_UNWIND_INCLUDE_DIR})
# A shared libunwind also has the functions that exceptions use; the compiler's must come first.
target_link_libraries(gpuscope_unwind INTERFACE gcc_s ${GPUSCOPE_UNWIND_LIBRARY})

# Headers only: the library loads CUPTI and the driver at run time.
find_package(CUDAToolkit 12.2 REQUIRED)
find_path(GPUSCOPE_CUPTI_INCLUDE_DIR cupti.h REQUIRED NO_DEFAULT_PATH
  PATHS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
add_library(gpuscope_cuda_headers INTERFACE)
target_include_directories(gpuscope_cuda_headers SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
