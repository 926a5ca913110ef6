# Installs the program, the library, its headers, and the files by which other builds find them.
# Every path is relative, so the prefix may be chosen at install time or moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tiffin_program PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS tiffin_program)
install(TARGETS tiffin EXPORT tiffin INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(PROGRAMS ${DUCKDB_LIBRARY} TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(DUCKDB_LICENSE)
    install(FILES ${DUCKDB_LICENSE} TYPE DOC RENAME LICENSE.duckdb)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tiffin)
install(EXPORT tiffin NAMESPACE tiffin:: FILE tiffin-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tiffin-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tiffin-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tiffin.pc.in tiffin.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tiffin.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
