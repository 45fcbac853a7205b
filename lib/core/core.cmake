# What both halves use. It may run inside the host, so the rules of lib/runtime hold here too.

gpuscope_layer(core/base
  LINKS absl::status absl::statusor absl::strings absl::str_format absl::time absl::hash
    absl::flat_hash_map absl::flat_hash_set absl::btree absl::cleanup Threads::Threads
    ${CMAKE_DL_LIBS})

# libstdc++.so does not export the demangler's callback form. Only that one object file is taken,
# since linking all of libsupc++.a would bring a second runtime for exceptions.
add_custom_command(OUTPUT cp-demangle.o
  COMMAND ${CMAKE_AR} x ${GPUSCOPE_SUPCXX_LIBRARY} cp-demangle.o
  VERBATIM)
target_sources(gpuscope_base PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cp-demangle.o)

gpuscope_layer(core/cuda_api USES core/base)
gpuscope_layer(core/format USES core/base
  LINKS gpuscope_proto gpuscope_zstd)
gpuscope_layer(core/events USES core/cuda_api core/format
  LINKS gpuscope_crash_proto)
gpuscope_layer(core/model USES core/cuda_api core/format)
gpuscope_layer(core/collectives USES core/model)
gpuscope_layer(core/chrome USES core/collectives)
