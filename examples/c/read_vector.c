/* Reads one driver's features in process, from a repository that `tiffin init` made.
 *
 *     cc read_vector.c $(pkg-config --cflags --libs tiffin) -o read_vector
 *     ./read_vector demo/feature_repo 1001 */
#include <tiffin.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_feature(const tiffin_output *column)
{
    const tiffin_value *value = &column->values[0];
    printf("%s: ", column->name);
    if (column->presence[0] == TIFFIN_MISSING)
        puts("not found");
    else if (column->presence[0] == TIFFIN_EXPIRED)
        puts("expired");
    else if (value->kind == TIFFIN_FLOAT32)
        printf("%g\n", value->real);
    else if (value->kind == TIFFIN_INT64)
        printf("%" PRId64 "\n", value->integer);
    else
        puts("null");
}

/* A service would keep the lookup, one for each thread, and run it for every request. */
static tiffin_status print_driver(tiffin_lookup *lookup, const char *id, tiffin_error *error)
{
    tiffin_value key = {.kind = TIFFIN_STRING, .text = {id, strlen(id)}};
    tiffin_column column = {.name = "driver_id", .values = &key};
    tiffin_rows entities = {.columns = &column, .column_count = 1, .row_count = 1};

    const tiffin_vectors *vectors;
    tiffin_status status = tiffin_lookup_run(lookup, &entities, NULL, &vectors, error);
    if (status != TIFFIN_OK)
        return status;
    for (size_t i = vectors->key_count; i < vectors->column_count; i++)
        print_feature(&vectors->columns[i]);
    return TIFFIN_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: read_vector REPOSITORY DRIVER_ID\n");
        return 2;
    }
    tiffin_store_options options = {.repo_path = argv[1]};
    tiffin_selection selection = {.service = "driver_activity"};
    tiffin_store *store = NULL;
    tiffin_lookup *lookup = NULL;
    tiffin_error error;

    tiffin_status status = tiffin_store_open(&options, &store, &error);
    if (status == TIFFIN_OK)
        status = tiffin_lookup_new(store, &selection, &lookup, &error);
    if (status == TIFFIN_OK)
        status = print_driver(lookup, argv[2], &error);
    if (status != TIFFIN_OK)
        fprintf(stderr, "%s\n", error.message);

    tiffin_lookup_free(lookup);
    tiffin_store_close(store);
    return status != TIFFIN_OK;
}
