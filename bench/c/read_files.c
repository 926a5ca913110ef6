/* The floor for a training set: the DuckDB that Tiffin ships passes every column of some Parquet
 * files to a function that only counts the rows.
 *
 *     bench_read_files THREADS FILE... */
#include <duckdb.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "watch.h"

static atomic_size_t rows_seen;

static void ignore(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output)
{
    (void)info;
    size_t rows = duckdb_data_chunk_get_size(input);
    rows_seen += rows;
    memset(duckdb_vector_get_data(output), 0, rows);
}

static void add_function(duckdb_connection connection)
{
    duckdb_scalar_function function = duckdb_create_scalar_function();
    duckdb_logical_type any = duckdb_create_logical_type(DUCKDB_TYPE_ANY);
    duckdb_logical_type boolean = duckdb_create_logical_type(DUCKDB_TYPE_BOOLEAN);
    duckdb_scalar_function_set_name(function, "ignore_all");
    duckdb_scalar_function_set_varargs(function, any);
    duckdb_scalar_function_set_return_type(function, boolean);
    duckdb_scalar_function_set_volatile(function);
    duckdb_scalar_function_set_special_handling(function);
    duckdb_scalar_function_set_function(function, ignore);
    duckdb_register_scalar_function(connection, function);
    duckdb_destroy_logical_type(&boolean);
    duckdb_destroy_logical_type(&any);
    duckdb_destroy_scalar_function(&function);
}

static bool read_file(duckdb_connection connection, const char *path)
{
    duckdb_prepared_statement statement;
    duckdb_result result;
    duckdb_prepare(connection, "SELECT bool_or(ignore_all(*COLUMNS(*))) FROM read_parquet($1)",
                   &statement);
    duckdb_bind_varchar(statement, 1, path);
    bool done = duckdb_execute_prepared(statement, &result) == DuckDBSuccess;
    if (!done)
        fprintf(stderr, "cannot read %s: %s\n", path, duckdb_result_error(&result));
    duckdb_destroy_result(&result);
    duckdb_destroy_prepare(&statement);
    return done;
}

int main(int argc, char **argv)
{
    duckdb_config config;
    duckdb_database database;
    duckdb_connection connection;
    if (argc < 3 || duckdb_create_config(&config) != DuckDBSuccess)
        return EXIT_FAILURE;
    duckdb_set_config(config, "threads", argv[1]);
    duckdb_set_config(config, "enable_external_file_cache", "false");
    duckdb_set_config(config, "async_threads", "0");
    if (duckdb_open_ext(NULL, &database, config, NULL) != DuckDBSuccess ||
        duckdb_connect(database, &connection) != DuckDBSuccess)
        return EXIT_FAILURE;
    add_function(connection);

    watch start = watch_start();
    for (int i = 2; i < argc; i++)
        if (!read_file(connection, argv[i]))
            return EXIT_FAILURE;
    watch_report(start, 1, (double)rows_seen);
    return EXIT_SUCCESS;
}
