# The wheel: the extension, and in tiffin/libexec the library, DuckDB and the program.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS ext/*.c)
Python_add_library(_native MODULE ${extension_sources})
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(_native PRIVATE tiffin)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so INSTALL_RPATH $ORIGIN/libexec)
set_target_properties(tiffin_program PROPERTIES INSTALL_RPATH $ORIGIN)

# A wheel holds no symbolic links, so the library has one name.
set_property(TARGET tiffin PROPERTY VERSION)
set_property(TARGET tiffin PROPERTY SOVERSION)

install(TARGETS _native DESTINATION tiffin)
install(TARGETS tiffin tiffin_program DESTINATION tiffin/libexec)
install(FILES ${DUCKDB_LIBRARY} DESTINATION tiffin/libexec)
install(PROGRAMS scripts/tiffin DESTINATION ${SKBUILD_SCRIPTS_DIR})
if(DUCKDB_LICENSE)
    install(FILES ${DUCKDB_LICENSE} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/duckdb)
endif()
