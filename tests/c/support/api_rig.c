#include "api_rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"

static const char definitions[] =
    "entities: [{name: id}]\n"
    "feature_views:\n"
    "  - name: stats\n"
    "    entities: [id]\n"
    "    source: {path: stats.csv}\n"
    "    schema: [{name: trips}, {name: tags, dtype: Array(String)}]\n"
    "on_demand_feature_views:\n"
    "  - name: twice\n"
    "    mode: sql\n"
    "    sources: [{view: stats}]\n"
    "    schema: [{name: doubled, dtype: Int64}]\n"
    "    expressions: {doubled: 2 * trips}\n"
    "feature_services:\n"
    "  - {name: model, features: [stats, twice], logging: {path: logs}}\n";

static const char history[] = "id,at,trips,tags\n"
                              "1,2024-05-01 08:00,10,[]\n"
                              "1,2024-05-01 09:00,11,\"[\"\"new\"\"]\"\n"
                              "2,2024-05-01 08:00,,\n";

const char *api_path(api_rig *rig, const char *name)
{
    return tf_path_join(&rig->arena, rig->folder, name);
}

void api_write_file(api_rig *rig, const char *name, const char *text)
{
    FILE *file = fopen(api_path(rig, name), "w");
    assert_true(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

void api_expect(char *json, const char *words)
{
    if (strstr(json, words) == NULL)
        fail_msg("no %s in: %s", words, json);
    tiffin_free(json);
}

tiffin_store *api_open(api_rig *rig)
{
    tiffin_store *store;
    tiffin_store_options options = {.repo_path = rig->folder, .config_text = "project: api"};
    assert_done(rig, tiffin_store_open(&options, &store, &rig->error));
    return store;
}

int api_setup(void **state)
{
    api_rig *rig = *state = calloc(1, sizeof *rig);
    rig->folder = mkdtemp(tf_arena_string(&rig->arena, P_tmpdir "/tiffin-api-XXXXXX"));
    assert_non_null(rig->folder);
    api_write_file(rig, "features.yaml", definitions);
    api_write_file(rig, "stats.csv", history);
    rig->store = api_open(rig);
    char *changes;
    assert_done(rig, tiffin_apply(rig->store, &(tiffin_apply_options){0}, &changes, &rig->error));
    api_expect(changes, "created");
    assert_true(api_materialize(rig->store));
    return 0;
}

int api_teardown(void **state)
{
    api_rig *rig = *state;
    tiffin_store_close(rig->store);
    rig_remove_folder(rig->folder);
    tf_arena_free(&rig->arena);
    free(rig);
    return 0;
}

tiffin_lookup *api_lookup(tiffin_store *store, const char *feature)
{
    tiffin_lookup *lookup;
    tiffin_error error;
    tiffin_selection selection = {&feature, 1};
    return tiffin_lookup_new(store, &selection, &lookup, &error) == TIFFIN_OK ? lookup : NULL;
}

int64_t api_get(tiffin_lookup *lookup, int64_t id)
{
    tiffin_value key = tf_integer_value(TIFFIN_INT64, id);
    tiffin_rows entities = {&(tiffin_column){"id", &key}, 1, 1};
    const tiffin_vectors *found;
    tiffin_error error;
    if (lookup == NULL || tiffin_lookup_run(lookup, &entities, NULL, &found, &error) != TIFFIN_OK)
        return RIG_FAILED;
    tiffin_value value = found->columns[found->column_count - 1].values[0];
    return value.kind == TIFFIN_NULL ? RIG_MISSING : value.integer;
}

bool api_put(tiffin_store *store, int to, int64_t id, int64_t trips)
{
    const tiffin_value row[] = {tf_integer_value(TIFFIN_INT64, id),
                                tf_integer_value(TIFFIN_TIMESTAMP, API_NINE + trips),
                                tf_integer_value(TIFFIN_INT64, trips),
                                {0}};
    const tiffin_column columns[] = {
        {"id", &row[0]}, {"at", &row[1]}, {"trips", &row[2]}, {"tags", &row[3]}};
    tiffin_write_options options = {
        .view = "stats", .to = to, .rows = &(tiffin_rows){columns, TF_COUNT(columns), 1}};
    tiffin_error error;
    return tiffin_write(store, &options, &error) == TIFFIN_OK;
}

bool api_materialize(tiffin_store *store)
{
    char *report;
    tiffin_error error;
    if (tiffin_materialize(store, &(tiffin_materialize_options){0}, &report, &error) != TIFFIN_OK)
        return false;
    tiffin_free(report);
    return true;
}
