# Provides DUCKDB_INCLUDE_DIR, and DUCKDB_LIBRARY as libtiffin_duckdb.so beside libtiffin, which
# loads it on first use.
#
# DuckDB 2.0 is the oldest that will do: 1.5 cuts zoned Parquet timestamps to microseconds, which
# would let a training row see an event from just after its own time. No distribution packages it,
# so unless CMake finds an installed one, the makers' own build comes from npm.

set(duckdb_release 2.0.0-r.1)
set(duckdb_sha256_x64 2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556)
set(duckdb_sha256_arm64 7beb1a3497a24a5ae4de0fbd530d369ef32c557e64fef2ccf332ae4e1308a2d5)
# The newest npm package that holds the C header. That interface has only grown since.
set(duckdb_header_package duckdb@1.4.4)
set(duckdb_header_sha256 5bb967dcbcd517670ba5f169f238fb9d6787e53752c60ebe24386169d76941ed)

function(unpack_from_npm package sha256 folder)
    if(EXISTS ${folder}/unpacked-${sha256})
        return()
    endif()
    message(STATUS "Fetching ${package}")
    file(REMOVE_RECURSE ${folder})
    file(MAKE_DIRECTORY ${folder})
    execute_process(COMMAND ${NPM} pack --loglevel=error --ignore-scripts ${package}
        WORKING_DIRECTORY ${folder} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    file(GLOB archive ${folder}/*.tgz)
    file(SHA256 ${archive} found)
    if(NOT found STREQUAL sha256)
        message(FATAL_ERROR "${package} has SHA-256 ${found}, not the expected ${sha256}")
    endif()
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS ${ARGN})
    file(RENAME ${archive} ${folder}/unpacked-${sha256})
endfunction()

if(DuckDB_FOUND)
    get_target_property(duckdb_found_library duckdb LOCATION)
    set(DUCKDB_INCLUDE_DIR ${DuckDB_INCLUDE_DIRS})
else()
    if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
        message(FATAL_ERROR "Tiffin builds on Linux only")
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
        set(machine arm64)
    else()
        set(machine x64)
    endif()
    set(TIFFIN_DOWNLOADS ${PROJECT_SOURCE_DIR}/build/downloads CACHE PATH "Where DuckDB is kept")
    set(header package/src/duckdb/src/include)
    unpack_from_npm(@duckdb/node-bindings-linux-${machine}@${duckdb_release}
        ${duckdb_sha256_${machine}} ${TIFFIN_DOWNLOADS}/duckdb package/libduckdb.so package/LICENSE)
    unpack_from_npm(${duckdb_header_package} ${duckdb_header_sha256}
        ${TIFFIN_DOWNLOADS}/duckdb-header ${header}/duckdb.h)
    set(duckdb_found_library ${TIFFIN_DOWNLOADS}/duckdb/package/libduckdb.so)
    set(DUCKDB_INCLUDE_DIR ${TIFFIN_DOWNLOADS}/duckdb-header/${header})
    set(DUCKDB_LICENSE ${TIFFIN_DOWNLOADS}/duckdb/package/LICENSE)
endif()

set(DUCKDB_LIBRARY ${PROJECT_BINARY_DIR}/libtiffin_duckdb.so)
configure_file(${duckdb_found_library} ${DUCKDB_LIBRARY} COPYONLY)
