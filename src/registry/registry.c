/* Definitions and progress. */
#include <stdlib.h>

#include "base/fork.h"
#include "registry/database.h"

tiffin_status tf_registry_open(const tf_config *config, tf_registry **out, tiffin_error *error)
{
    tf_registry *registry = calloc(1, sizeof *registry);
    if ((*out = registry) == NULL)
        return tf_no_memory(error);
    const char *folder = config->state_path, *project = config->project;
    registry->config = config;
    registry->path = tf_arena_printf(&registry->arena, "%s/registry.sqlite", folder);
    registry->beacon_path = tf_arena_printf(&registry->arena, "%s/%s.revision", folder, project);
    registry->lease_folder = tf_arena_printf(&registry->arena, "%s/%s.leases", folder, project);
    if (registry->path && registry->beacon_path && registry->lease_folder)
        return TIFFIN_OK;
    tf_registry_close(registry);
    *out = NULL;
    return tf_no_memory(error);
}

void tf_registry_close(tf_registry *registry)
{
    if (registry == NULL)
        return;
    tf_catalog_release(registry->catalog);
    tf_beacon_close(registry->beacon);
    tf_arena_free(&registry->arena);
    free(registry);
}

bool tf_registry_exists(const tf_registry *registry)
{
    return tf_file_exists(registry->path);
}

static uint64_t read_revision(tf_transaction *t)
{
    tf_query(t, "SELECT revision FROM projects WHERE project = ?1", "");
    return tf_query_row(t) ? (uint64_t)tf_query_integer(t, 0) : 0;
}

static void read_definitions(tf_transaction *t, tf_definitions *out)
{
    *out = (tf_definitions){tf_objects_new(), tf_objects_new(), json_object(), read_revision(t)};
    if (t->status == TIFFIN_OK && (!out->objects || !out->declared || !out->states))
        t->status = tf_no_memory(t->error);
    tf_query(t,
             "SELECT kind, name, definition, declared FROM objects WHERE project = ?1 "
             "ORDER BY kind, name",
             "");
    while (tf_query_row(t)) {
        const char *kind = tf_query_text(t, 0).data, *name = tf_query_text(t, 1).data;
        json_t *definition = tf_query_json(t, 2);
        if (definition != NULL)
            t->status =
                tf_json_set(json_object_get(out->objects, kind), name, definition, t->error);
        if (t->status == TIFFIN_OK && tf_query_integer(t, 3) != 0)
            t->status =
                tf_json_set(json_object_get(out->declared, kind), name, json_true(), t->error);
    }
    tf_query(t, "SELECT name, state FROM views WHERE project = ?1", "");
    while (tf_query_row(t)) {
        json_t *state = tf_query_json(t, 1);
        if (state != NULL)
            t->status = tf_json_set(out->states, tf_query_text(t, 0).data, state, t->error);
    }
}

static json_t *read_tombstones(tf_transaction *t)
{
    json_t *tombstones = json_object();
    tf_query(t, "SELECT names, hash FROM tombstones WHERE project = ?1 ORDER BY names, hash", "");
    while (tf_query_row(t)) {
        const char *names = tf_query_text(t, 0).data;
        if (json_object_get(tombstones, names) == NULL)
            json_object_set_new(tombstones, names, json_array());
        t->status = tf_json_append(json_object_get(tombstones, names),
                                   json_string(tf_query_text(t, 1).data), t->error);
    }
    return tombstones;
}

tiffin_status tf_registry_load(tf_registry *registry, tf_definitions *out, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    read_definitions(&t, out);
    out->versions = json_object();
    tf_query(&t,
             "SELECT view, identity, max(arrival) FROM versions WHERE project = ?1 GROUP BY view",
             "");
    for (json_t *identity; tf_query_row(&t) && (identity = tf_query_json(&t, 1)) != NULL;)
        t.status = tf_json_set(out->versions, tf_query_text(&t, 0).data, identity, error);
    return tf_transaction_end(&t);
}

void tf_definitions_free(tf_definitions *definitions)
{
    json_decref(definitions->objects);
    json_decref(definitions->declared);
    json_decref(definitions->states);
    json_decref(definitions->versions);
    *definitions = (tf_definitions){0};
}

bool tf_registry_is_current(tf_registry *registry, uint64_t revision)
{
    tf_beacon *beacon = registry->beacon;
    return beacon != NULL && *beacon == revision;
}

/* The caller holds the mutex. */
static tiffin_status refresh(tf_registry *registry, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    uint64_t revision = read_revision(&t);
    /* Without a beacon, as on a read-only disk, every call asks the registry. */
    tf_beacon *beacon = registry->beacon;
    if (beacon == NULL && t.database != NULL &&
        tf_beacon_open(registry->beacon_path, &beacon, &(tiffin_error){0}) == TIFFIN_OK)
        registry->beacon = beacon;
    /* A writer sets the beacon only once it has shut readers out, so one that disagrees now was
     * left by a crash, or lost. */
    if (beacon != NULL && t.status == TIFFIN_OK && t.database != NULL)
        *beacon = revision;

    tf_definitions definitions = {0};
    bool stale = registry->catalog == NULL || registry->catalog->revision != revision;
    json_auto_t *tombstones = stale ? read_tombstones(&t) : NULL;
    if (stale)
        read_definitions(&t, &definitions);
    tiffin_status status = tf_transaction_end(&t);
    tf_catalog *catalog = NULL;
    if (status == TIFFIN_OK && stale)
        status = tf_catalog_new(definitions.objects, definitions.states, revision, &catalog, error);
    if (catalog != NULL)
        status = tf_catalog_bury(catalog, tombstones, registry->config->project, error);
    if (catalog != NULL) {
        tf_catalog_release(status == TIFFIN_OK ? registry->catalog : catalog);
        registry->catalog = status == TIFFIN_OK ? catalog : registry->catalog;
    }
    tf_definitions_free(&definitions);
    return status;
}

tiffin_status tf_registry_catalog(tf_registry *registry, tf_catalog **out, tiffin_error *error)
{
    tf_lock(&registry->mutex);
    bool current =
        registry->catalog && tf_registry_is_current(registry, registry->catalog->revision);
    tiffin_status status = current ? TIFFIN_OK : refresh(registry, error);
    *out = status == TIFFIN_OK ? tf_catalog_retain(registry->catalog) : NULL;
    tf_unlock(&registry->mutex);
    return status;
}

tiffin_status tf_registry_list(tf_registry *registry, tf_object_kind kind, bool brief,
                               tf_buffer *out, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    tf_query(&t,
             "SELECT iif(?3, json_remove(definition, '$.schema'), definition) FROM objects"
             " WHERE project = ?1 AND kind = ?2 ORDER BY name",
             "si", tf_kind_keys[kind], (int64_t)brief);
    tf_buffer_char(out, '[');
    for (const char *comma = ""; tf_query_row(&t); comma = ",") {
        tf_buffer_text(out, comma);
        tf_buffer_text(out, tf_query_text(&t, 0).data);
    }
    tf_buffer_char(out, ']');
    return tf_transaction_end(&t);
}

static void save_kind(tf_transaction *t, const tf_definitions *before, const tf_definitions *after,
                      tf_object_kind kind)
{
    json_t *old = tf_objects_of(before->objects, kind), *new = tf_objects_of(after->objects, kind);
    const char *name;
    json_t *definition;
    json_object_foreach (old, name, definition)
        if (json_object_get(new, name) == NULL)
            tf_execute(t, "DELETE FROM objects WHERE project = ?1 AND kind = ?2 AND name = ?3",
                       "ss", tf_kind_keys[kind], name);
    json_object_foreach (new, name, definition) {
        json_t *declared = json_object_get(tf_objects_of(after->declared, kind), name);
        if (!json_equal(definition, json_object_get(old, name)) ||
            declared != json_object_get(tf_objects_of(before->declared, kind), name))
            tf_execute(t, "REPLACE INTO objects VALUES (?1, ?2, ?3, ?4, ?5)", "ssji",
                       tf_kind_keys[kind], name, definition, (int64_t)(declared != NULL));
    }
}

static void save_states(tf_transaction *t, json_t *before, json_t *after)
{
    const char *name;
    json_t *state;
    json_object_foreach (before, name, state)
        if (json_object_get(after, name) == NULL)
            tf_execute(t, "DELETE FROM views WHERE project = ?1 AND name = ?2", "s", name);
    json_object_foreach (after, name, state)
        if (!json_equal(state, json_object_get(before, name)))
            tf_execute(t, "REPLACE INTO views VALUES (?1, ?2, ?3, NULL)", "sj", name, state);
}

static void save_versions(tf_transaction *t, json_t *versions)
{
    const char *name;
    json_t *version;
    json_object_foreach (versions, name, version) {
        json_auto_t *record = json_pack("{s:s*}", "reason", tf_json_string(version, "reason"));
        tf_commit_entry commit = {.kind = TF_SCHEMA_COMMIT, .record = record};
        if (json_object_get(version, "reason") != NULL)
            tf_ledger_add_commit(t, name, &commit);
        tf_execute(t, "INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?5)", "sijj", name,
                   commit.arrival ? commit.arrival : tf_clock_take(t, 1),
                   json_object_get(version, "identity"), json_object_get(version, "definitions"));
    }
}

/* A revision is an arrival, so that a registry made anew never repeats one. */
void tf_registry_raise_revision(tf_transaction *t)
{
    uint64_t revision = tf_clock_take(t, 1);
    tf_execute(t, "REPLACE INTO projects VALUES (?1, ?2)", "i", revision);
    /* The beacon goes before the commit: were it after, a crash in between would leave readers on
     * the old definitions for good. */
    tf_beacon *beacon = NULL;
    if (t->status == TIFFIN_OK)
        t->status = tf_beacon_open(t->registry->beacon_path, &beacon, t->error);
    if (beacon != NULL)
        *beacon = revision;
    tf_beacon_close(beacon);
}

tiffin_status tf_registry_save(tf_registry *registry, const tf_definitions *before,
                               const tf_definitions *after, tiffin_error *error)
{
    if (json_equal(before->objects, after->objects) && json_equal(before->states, after->states) &&
        json_equal(before->declared, after->declared) && json_object_size(after->versions) == 0)
        return TIFFIN_OK;
    tf_transaction t = tf_transaction_begin(registry, TF_TO_DEFINE, error);
    for (tf_object_kind kind = 0; kind < TF_KIND_COUNT; kind++)
        save_kind(&t, before, after, kind);
    save_states(&t, before->states, after->states);
    save_versions(&t, after->versions);
    tf_execute(
        &t,
        "INSERT OR IGNORE INTO log_folders SELECT ?1, json_extract(definition, '$.logging.path') "
        "FROM objects WHERE project = ?1 AND kind = 'feature_services'",
        "");
    /* A task has no use without its view. */
    tf_execute(&t,
               "DELETE FROM tasks WHERE project = ?1 AND json_extract(record, '$.view') NOT IN "
               "(SELECT name FROM objects WHERE project = ?1 AND kind = 'feature_views')",
               "");
    tf_registry_raise_revision(&t);
    return tf_transaction_end(&t);
}

tiffin_status tf_registry_progress(tf_registry *registry, const char *view, json_t **out,
                                   tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_READ, error);
    tf_query(&t, "SELECT progress FROM views WHERE project = ?1 AND name = ?2 AND progress NOTNULL",
             "s", view);
    *out = tf_query_row(&t) ? tf_query_json(&t, 0) : NULL;
    return tf_transaction_end(&t);
}

tiffin_status tf_registry_set_progress(tf_registry *registry, const char *view,
                                       const json_t *progress, tiffin_error *error)
{
    tf_transaction t = tf_transaction_begin(registry, TF_TO_WRITE, error);
    tf_execute(&t, "UPDATE views SET progress = ?3 WHERE project = ?1 AND name = ?2", "sj", view,
               progress);
    return tf_transaction_end(&t);
}
