/* A repository in a folder of its own, applied and materialized, for the tests of the public API.
 *
 * Its view `stats` has the key id, and the features trips and tags. Key 1 has 10 trips at 08:00 on
 * 2024-05-01 and 11 at 09:00; key 2 has only nulls. The SQL view `twice` doubles the trips, and the
 * service `model` logs both views to logs/. */
#ifndef TESTS_API_RIG_H
#define TESTS_API_RIG_H

#include "store_rig.h"
#include "tiffin.h"

#define API_NINE (INT64_C(1714554000) * TF_SECOND)

typedef struct {
    tf_arena arena;
    char *folder;
    tiffin_store *store;
    tiffin_error error;
} api_rig;

int api_setup(void **state);
int api_teardown(void **state);

#define API_TEST(test) cmocka_unit_test_setup_teardown(test, api_setup, api_teardown)

/* Another store on the same folder. */
tiffin_store *api_open(api_rig *rig);
const char *api_path(api_rig *rig, const char *name);
void api_write_file(api_rig *rig, const char *name, const char *text);
/* Frees the JSON, having checked that it holds `words`. */
void api_expect(char *json, const char *words);

/* These assert nothing, so they may be used in threads and children. */
tiffin_lookup *api_lookup(tiffin_store *store, const char *feature);
/* The integer of the last column, or RIG_MISSING for a null, or RIG_FAILED. */
int64_t api_get(tiffin_lookup *lookup, int64_t id);
/* Writes a row at 09:00 plus `trips` nanoseconds, so that the most trips win. */
bool api_put(tiffin_store *store, int to, int64_t id, int64_t trips);
bool api_materialize(tiffin_store *store);

#endif
