add_custom_command(
  OUTPUT trace.pb.cc trace.pb.h
  COMMAND ${GPUSCOPE_PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. trace.proto
  DEPENDS trace.proto)
add_library(gpuscope_proto STATIC trace.pb.cc)
set_target_properties(gpuscope_proto PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(gpuscope_proto PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(gpuscope_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuscope_proto PUBLIC protobuf::libprotobuf-lite)
# Since version 22 its headers call these, which CMake's own FindProtobuf does not know.
if(TARGET absl::absl_check)
  target_link_libraries(gpuscope_proto PUBLIC absl::absl_check absl::absl_log absl::cord)
endif()
