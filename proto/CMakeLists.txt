# gpuscope_proto_library(TARGET FILE)
#
# Compiles NAME.proto into a static library for protobuf's lite runtime. Its header is
# proto/NAME.pb.h in the build tree, and counts as a system header, so that it raises no warnings.
function(gpuscope_proto_library target file)
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file STEM name)
  set(generated ${PROJECT_BINARY_DIR}/proto)
  add_custom_command(
    OUTPUT ${generated}/${name}.pb.cc ${generated}/${name}.pb.h
    COMMAND ${GPUSCOPE_PROTOC} -I ${folder} --cpp_out=${generated} ${name}.proto
    DEPENDS ${file}
    VERBATIM)
  add_library(${target} STATIC ${generated}/${name}.pb.cc)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite)
  # Protobuf's headers call these since version 22, which CMake's own FindProtobuf does not know.
  if(TARGET absl::absl_check)
    target_link_libraries(${target} PUBLIC absl::absl_check absl::absl_log absl::cord)
  endif()
endfunction()

gpuscope_proto_library(gpuscope_proto trace.proto)
gpuscope_proto_library(gpuscope_crash_proto crash.proto)
