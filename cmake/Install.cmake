# Every path in what is installed is relative, so the tree can be moved.

install(FILES proto/trace.proto LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuscope)

if(GPUSCOPE_BUILD_PROGRAM)
  install(TARGETS gpuscope_program)
  include(cmake/Completions.cmake)
endif()

if(GPUSCOPE_BUILD_LIBRARY)
  install(TARGETS gpuscope EXPORT gpuscope)
  install(DIRECTORY include/gpuscope TYPE INCLUDE)

  include(CMakePackageConfigHelpers)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpuscope)
  install(EXPORT gpuscope NAMESPACE gpuscope:: FILE gpuscopeConfig.cmake
    DESTINATION ${package_folder})
  write_basic_package_version_file(gpuscopeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/gpuscopeConfigVersion.cmake DESTINATION ${package_folder})

  set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  gpuscope_path_between(headers_from_pkgconfig ${pkgconfig_folder} ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(cmake/gpuscope.pc.in gpuscope.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/gpuscope.pc DESTINATION ${pkgconfig_folder})
endif()
