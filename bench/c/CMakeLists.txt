# The contenders that are C programs. bench/run builds them.
add_executable(bench_read_files read_files.c)
target_include_directories(bench_read_files SYSTEM PRIVATE ${DUCKDB_INCLUDE_DIR})
target_link_libraries(bench_read_files PRIVATE ${duckdb_found_library})

add_executable(bench_read_vector read_vector.c)
target_link_libraries(bench_read_vector PRIVATE tiffin tiffin_dependencies)

add_custom_target(bench_programs DEPENDS bench_read_files bench_read_vector tiffin_program)
