/* Erasing an entity. The tombstone comes first, and hides it from every read of history at once.
 * Each later step destroys some of its bytes, and does nothing when it is repeated. */
#include "ops/history/erase.h"

#include <stdlib.h>

#include "base/text.h"
#include "offline/commits/rewrite.h"
#include "online/windows/windows.h"
#include "ops/loading/load.h"
#include "ops/loading/repair.h"
#include "registry/jobs.h"
#include "registry/stream.h"

typedef struct {
    tf_erasure base;
    const char *entity;
    size_t key_count;
    tf_buffer hashes;
    size_t views_found;
} erasing;

/* ---- The tombstone ---- */

static tiffin_status find_key_names(erasing *e, tiffin_error *error)
{
    tf_graves *graves = &e->base.graves;
    json_t *entity =
        json_object_get(tf_objects_of(e->base.catalog->objects, TF_ENTITIES), e->entity);
    json_t *keys = json_object_get(entity, "join_keys");
    *graves = (tf_graves){e->base.reader.store->config.project,
                          TF_NEW(&e->base.reader.arena, const char *, TF_KEYS_MAX),
                          entity ? json_array_size(keys) : 1};
    if (graves->names == NULL)
        return tf_no_memory(error);
    if (graves->name_count != e->key_count || e->key_count > TF_KEYS_MAX)
        return tf_invalid(error, "'%s' takes %zu key values, and got %zu", e->entity,
                          graves->name_count, e->key_count);
    for (size_t i = 0; i < graves->name_count; i++)
        graves->names[i] = entity ? json_string_value(json_array_get(keys, i)) : e->entity;
    return TIFFIN_OK;
}

/* "007" is one key to a view of integers and another to a view of text, and both are meant. */
static tiffin_status spell_for_view(void *context, tf_keeper *keeper, tiffin_error *error)
{
    erasing *e = context;
    size_t fields[TF_KEYS_MAX];
    tiffin_value values[TF_KEYS_MAX];
    char hash[TF_TOMBSTONE_SIZE];
    if (!tf_shape_find_entity(&keeper->own.shape, &e->base.graves, false, fields))
        return TIFFIN_OK;
    e->views_found++;
    for (size_t i = 0; i < e->key_count; i++) {
        values[i] = tf_text_value(TIFFIN_STRING, tf_text(e->base.keys[i]));
        if (tf_value_cast(&values[i], keeper->own.shape.fields[fields[i]].type, (tf_style){0},
                          &keeper->reader.arena, &values[i], error) != TIFFIN_OK ||
            values[i].kind == TIFFIN_NULL)
            return TIFFIN_OK;
    }
    if (!tf_tombstone_of(&e->base.graves, values, hash))
        return tf_no_memory(error);
    TF_PUSH(&e->hashes, hash);
    return tf_buffer_status(&e->hashes, error);
}

static tiffin_status refuse_name(const tf_catalog *catalog, const char *name, tiffin_error *error)
{
    json_t *entities = tf_objects_of(catalog->objects, TF_ENTITIES), *unused;
    if (json_object_get(entities, name) != NULL)
        return tf_invalid(error, "no view has ever had the entity '%s'", name);
    json_auto_t *known = json_object();
    json_object_update(known, entities);
    for (size_t i = 0; i < catalog->view_count; i++)
        for (size_t j = 0; j < catalog->views[i].key_count; j++)
            json_object_set_new(known, catalog->views[i].keys[j].name, json_null());
    tf_nearest nearest = {.wanted = name};
    const char *other;
    json_object_foreach (known, other, unused)
        tf_nearest_offer(&nearest, other);
    tf_error_set(error, TIFFIN_NOT_FOUND, "there is no entity or key column '%s'", name);
    tf_nearest_tell(&nearest, error);
    return TIFFIN_NOT_FOUND;
}

static tiffin_status bury(erasing *e, tiffin_error *error)
{
    tf_erasure *erasure = &e->base;
    tiffin_store *store = erasure->reader.store;
    tf_graves *graves = &erasure->graves;
    TF_TRY(tf_for_each_history(store, &erasure->task, spell_for_view, e, error));
    if (e->views_found == 0)
        return refuse_name(erasure->catalog, e->entity, error);
    if (e->hashes.size == 0)
        return tf_invalid(error, "no view could hold that key of '%s'; check its spelling",
                          e->entity);
    graves->hashes = (void *)e->hashes.data;
    graves->count = e->hashes.size / TF_TOMBSTONE_SIZE;
    qsort(graves->hashes, graves->count, TF_TOMBSTONE_SIZE, tf_tombstone_compare);
    tf_buffer names = {0};
    for (size_t i = 0; i < graves->name_count; i++)
        tf_buffer_printf(&names, "%s%s", i > 0 ? ":" : "", graves->names[i]);
    const char *joined = tf_buffer_to_arena(&names, &erasure->reader.arena);
    for (size_t i = 0; i < graves->count; i++)
        if (i == 0 || tf_tombstone_compare(graves->hashes[i - 1], graves->hashes[i]) != 0)
            TF_TRY(joined ? tf_registry_bury(store->registry, joined, graves->hashes[i], error)
                          : tf_no_memory(error));
    return TIFFIN_OK;
}

/* ---- History ---- */

typedef struct {
    const tf_graves *graves;
    const tf_shape *shape;
    const tf_segment *segment;
    atomic_bool *held; /* For each of the segment's parts. */
    atomic_size_t found;
} searching;

static tiffin_status hide_entity(void *context, const tf_shape *shape, tf_chunk *chunk,
                                 tf_arena *scratch, tiffin_error *error)
{
    return tf_chunk_hide_entities(chunk, shape, ((searching *)context)->graves, true, scratch,
                                  error);
}

static tiffin_status count_entity(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                                  tiffin_error *error)
{
    (void)worker;
    searching *s = context;
    TF_TRY(hide_entity(s, s->shape, chunk, scratch, error));
    for (size_t row = 0; chunk->hidden != NULL && row < chunk->rows; row++) {
        if (!chunk->hidden[row])
            continue;
        s->found++;
        s->held[tf_segment_part(s->segment, (uint64_t)chunk->row_numbers[row]) -
                s->segment->parts] = true;
    }
    return TIFFIN_OK;
}

/* A minimum or a mean can give the entity's value away. A commit that skipped duplicates may have
 * counted rows that are stored with another. */
static tiffin_status forget_statistics(tf_keeper *k, const searching *s, tiffin_error *error)
{
    tf_registry *registry = k->reader.store->registry;
    json_auto_t *records = json_array();
    tf_ledger ledger;
    TF_TRY(records
               ? tf_ledger_load(registry, k->view->name, records, &k->reader.arena, &ledger, error)
               : tf_no_memory(error));
    for (const tf_commit_entry *c = ledger.commits; c < ledger.commits + ledger.commit_count; c++) {
        bool skipped = json_integer_value(json_object_get(c->record, "duplicates")) > 0,
             saw = false;
        for (size_t i = 0; i < s->segment->part_count; i++) {
            uint64_t holder = s->segment->parts[i].commit;
            saw |= s->held[i] && (c->arrival == holder || (skipped && c->arrival > holder));
        }
        if (saw && json_object_del(c->record, "statistics") == 0)
            TF_TRY(tf_ledger_amend(registry, k->view->name, c->arrival, c->record, error));
    }
    return TIFFIN_OK;
}

static tiffin_status erase_from_segment(erasing *e, tf_keeper *k, const tf_segment *segment,
                                        tiffin_error *error)
{
    tf_shape stored;
    size_t places[TF_KEYS_MAX];
    tf_field fields[TF_KEYS_MAX];
    TF_TRY(tf_segment_shape(segment->layout, &k->reader.arena, &stored, error));
    if (!tf_shape_find_entity(&stored, &e->base.graves, true, places))
        return TIFFIN_OK;
    for (size_t i = 0; i < e->key_count; i++)
        fields[i] = stored.fields[places[i]];
    tf_shape keys = {&(tf_view){0}, fields, e->key_count};
    tf_shelf shelf = k->own.shelf;
    searching s = {&e->base.graves, shelf.shape = &keys, segment,
                   TF_NEW(&k->reader.arena, atomic_bool, segment->part_count)};
    if (s.held == NULL)
        return tf_no_memory(error);
    TF_TRY(tf_segments_scan(&shelf, segment, 1, NULL, NULL, count_entity, &s, error));
    if (s.found == 0)
        return TIFFIN_OK;
    TF_TRY(forget_statistics(k, &s, error));
    tf_segment rest;
    TF_TRY(tf_segments_rewrite(&k->own.shelf, &segment, 1, hide_entity, &s, &k->reader.arena, &rest,
                               error));
    e->base.history_rows += s.found;
    return tf_keeper_publish(
        k, &(tf_ledger_change){.added = &rest, rest.row_count > 0, &segment->name, 1}, error);
}

/* ---- The online store ---- */

typedef struct {
    const tf_tombstones *tombstones;
    const tf_view *view;
    tf_buffer writes;
    tf_arena *arena;
} sweeping;

static tiffin_status see_stored(void *context, tiffin_text key, const tf_stamp *stamp, bool *enough,
                                tiffin_error *error)
{
    sweeping *s = context;
    bool erased;
    *enough = false;
    TF_TRY(tf_key_is_erased(s->tombstones, s->view->key_fields, s->view->key_count, key, &erased,
                            error));
    return erased
               ? tf_note_write_in_place_of(s->view, key, stamp, NULL, s->arena, &s->writes, error)
               : TIFFIN_OK;
}

/* A scan cannot name a record that only Feast has written on Aerospike, but a read can find it. */
static tiffin_status see_by_key(const erasing *e, tf_online *online, const size_t *places,
                                sweeping *s, tiffin_error *error)
{
    const tf_view *view = s->view;
    tiffin_value values[TF_KEYS_MAX];
    if (view->key_count != e->key_count)
        return TIFFIN_OK;
    for (size_t i = 0; i < e->key_count; i++) {
        tiffin_value *value = &values[places[i]];
        *value = tf_text_value(TIFFIN_STRING, tf_text(e->base.keys[i]));
        if (tf_value_cast(value, view->keys[places[i]].type, (tf_style){0}, s->arena, value,
                          error) != TIFFIN_OK ||
            value->kind == TIFFIN_NULL)
            return TIFFIN_OK;
    }
    tiffin_text key = tf_key_encode(values, view->key_count, s->arena);
    tf_compartment found;
    TF_TRY(key.data ? online->ops->read(online, &(tf_read){view, .keys = &key, .found = &found}, 1,
                                        1, s->arena, error)
                    : tf_no_memory(error));
    return found.row.data ? see_stored(s, key, &found.stamp, &(bool){false}, error) : TIFFIN_OK;
}

static tiffin_status erase_from_online(erasing *e, tf_keeper *k, tiffin_error *error)
{
    tf_online *online = k->reader.store->online;
    sweeping s = {&(tf_tombstones){&e->base.graves, 1}, k->view, .arena = &k->reader.arena};
    size_t places[TF_KEYS_MAX];
    tf_load_counts counts = {0};
    if (k->view->keyless || !tf_shape_find_entity(&k->own.shape, &e->base.graves, false, places))
        return TIFFIN_OK;
    tiffin_status status;
    if (k->view->windows != NULL) {
        /* These are only counted: they go when the windows are made anew, in a later step. */
        status = tf_windows_scan(online, k->view, &e->base.task, see_stored, &s, error);
        counts.deleted = TF_LENGTH(&s.writes, tf_write);
    } else {
        status = online->ops->scan(online, k->view, &e->base.task, see_stored, &s, error);
        if (status == TIFFIN_OK && s.writes.size == 0)
            status = see_by_key(e, online, places, &s, error);
        if (status == TIFFIN_OK)
            status = tf_send_writes(online, &s.writes, &e->base.task, &counts, error);
    }
    tf_buffer_free(&s.writes);
    e->base.online_values += counts.deleted;
    return status;
}

tiffin_status tf_erase_online_again(tf_reader *reader, const tf_view *view, tiffin_error *error)
{
    tf_online *online = reader->store->online;
    sweeping s = {view->tombstones, view, .arena = &reader->arena};
    if (!tf_keys_may_be_erased(view->tombstones, view->key_fields, view->key_count))
        return TIFFIN_OK;
    tiffin_status status = online->ops->scan(online, view, reader->task, see_stored, &s, error);
    if (status == TIFFIN_OK)
        status = tf_send_writes(online, &s.writes, reader->task, &(tf_load_counts){0}, error);
    tf_buffer_free(&s.writes);
    return status;
}

tiffin_status tf_erase_from_new_store(tf_reader *reader, const tf_catalog *catalog,
                                      tiffin_error *error)
{
    static const char fact[] = "erased_from";
    tiffin_store *store = reader->store;
    json_auto_t *last = NULL, *now = NULL;
    uint64_t identity;
    if (catalog->tombstones.count == 0)
        return TIFFIN_OK;
    TF_TRY(store->online->ops->identity(store->online, &identity, error));
    TF_TRY(tf_registry_fact(store->registry, fact, true, &last, &(uint64_t){0}, error));
    if ((now = json_pack("{s:I}", "store", (json_int_t)identity)) == NULL)
        return tf_no_memory(error);
    /* Stores that drop values by themselves have no identity to be told apart by. */
    if (identity != 0 && json_equal(last, now))
        return TIFFIN_OK;
    for (const tf_view *view = catalog->views; view < catalog->views + catalog->view_count; view++)
        if (view->online && view->windows == NULL)
            TF_TRY(tf_erase_online_again(reader, view, error));
    return json_equal(last, now)
               ? TIFFIN_OK
               : tf_registry_swap_fact(store->registry, fact, last, now, &(bool){false}, error);
}

/* ---- One view ---- */

static tiffin_status name_ingested_files(erasing *e, tf_keeper *k, tiffin_error *error)
{
    json_auto_t *records = json_array(), *seen = json_object();
    tf_ledger ledger;
    TF_TRY(records ? tf_ledger_load(k->reader.store->registry, k->view->name, records,
                                    &k->reader.arena, &ledger, error)
                   : tf_no_memory(error));
    for (size_t i = 0; i < ledger.commit_count; i++) {
        const char *path = tf_json_string(ledger.commits[i].record, "path");
        json_t *options = json_object_get(ledger.commits[i].record, "options");
        options = options ? options : json_null();
        if (path == NULL || json_equal(json_object_get(seen, path), options))
            continue;
        tf_file_source source;
        tf_file_source_parse(options, &source);
        source.path = path;
        TF_TRY(tf_json_set(seen, path, json_incref(options), error));
        TF_TRY(tf_erase_name_files(&e->base, &source, "ingested", error));
    }
    return TIFFIN_OK;
}

/* A view counts if any of its versions was keyed by the entity, or had no key. */
static tiffin_status ever_had_entity(erasing *e, tf_keeper *k, bool *out, tiffin_error *error)
{
    const tf_ledger *ledger = &k->own.ledger;
    *out = false;
    for (size_t i = 0; i < ledger->commit_count && !*out; i++) {
        json_auto_t *then = NULL;
        if (ledger->commits[i].kind != TF_SCHEMA_COMMIT)
            continue;
        TF_TRY(tf_ledger_definitions(k->reader.store->registry, k->view->name,
                                     ledger->commits[i].arrival, &then, error));
        json_t *view = json_object_get(json_object_get(then, k->view->name), "view"), *key;
        size_t keyed = 0, j;
        json_array_foreach (json_object_get(view, "join_keys"), j, key)
            keyed += tf_column_index(json_string_value(key), e->base.graves.names, e->key_count) <
                     e->key_count;
        *out = keyed == e->key_count || tf_is_keyless(view);
    }
    return TIFFIN_OK;
}

static tiffin_status erase_from_view(void *context, tf_keeper *k, tiffin_error *error)
{
    erasing *e = context;
    bool had;
    TF_TRY(ever_had_entity(e, k, &had, error));
    if (!had)
        return TIFFIN_OK;
    TF_TRY(tf_keeper_fold_for_good(k, error));
    tf_task_stage(&e->base.task, 0, "Erasing from %s", k->view->name);
    tf_ledger ledger = k->own.ledger;
    for (size_t i = 0; i < ledger.segment_count; i++) {
        TF_TRY(tf_keeper_shelf(k, error));
        TF_TRY(erase_from_segment(e, k, &ledger.segments[i], error));
    }
    TF_TRY(tf_keeper_sweep(k, true, error));
    TF_TRY(erase_from_online(e, k, error));
    if (k->view->source.path != NULL)
        TF_TRY(tf_erase_name_files(&e->base, &k->view->source, "source", error));
    return name_ingested_files(e, k, error);
}

static tiffin_status erase(void *context, tiffin_error *error)
{
    erasing *e = context;
    tf_erasure *erasure = &e->base;
    tiffin_store *store = erasure->reader.store;
    tf_online *online = store->online;
    json_auto_t *exports = NULL;
    uint64_t files, bytes;
    TF_TRY(tf_registry_catalog(store->registry, &erasure->catalog, error));
    TF_TRY(find_key_names(e, error));
    TF_TRY(bury(e, error));
    TF_TRY(tf_erase_name_old_store(erasure, error));
    TF_TRY(tf_for_each_history(store, &erasure->task, erase_from_view, e, error));
    /* The catalog is from before this tombstone, and so has the earlier ones. */
    TF_TRY(tf_erase_from_new_store(&erasure->reader, erasure->catalog, error));
    TF_TRY(tf_forget_derived(store, true, &erasure->task, &(uint64_t){0}, &(uint64_t){0}, error));
    TF_TRY(tf_repair_derived(store, NULL, &erasure->task, error));
    /* The embedded store keeps deleted bytes in its free pages, and the values of removed views. */
    if (online->ops->compact != NULL)
        TF_TRY(online->ops->compact(online, erasure->catalog, erasure->catalog->revision,
                                    &erasure->task, &files, &bytes, error));
    TF_TRY(tf_erase_from_logs(erasure, error));
    for (size_t i = 0; i < e->key_count; i++)
        TF_TRY(tf_jobs_forget(store->registry, erasure->keys[i], error));
    TF_TRY(tf_set_aside_forget(store->registry, erasure->keys, e->key_count, error));
    TF_TRY(tf_erase_name_datasets(erasure, error));
    TF_TRY(tf_registry_exports(store->registry, &exports, error));
    for (size_t i = 0; i < json_array_size(exports); i++)
        TF_TRY(tf_erase_name_files(
            erasure, &(tf_file_source){.path = json_string_value(json_array_get(exports, i))},
            "export", error));
    return TIFFIN_OK;
}

tiffin_status tiffin_erase(tiffin_store *store, const char *entity, const char *const *keys,
                           size_t key_count, tiffin_progress progress, char **report,
                           tiffin_error *error)
{
    json_auto_t *still_in = json_array();
    erasing e = {
        {{progress}, {store, &e.base.task}, .keys = keys, .still_in = still_in}, entity, key_count};
    tiffin_status status = tf_task_run(&e.base.task, erase, &e, error);
    tf_reader_free(&e.base.reader);
    tf_catalog_release(e.base.catalog);
    tf_buffer_free(&e.hashes);
    TF_TRY(status);
    return tf_json_take_text(json_pack("{s:I,s:I,s:I,s:O}", "history_rows",
                                       (json_int_t)e.base.history_rows, "online_values",
                                       (json_int_t)e.base.online_values, "log_rows",
                                       (json_int_t)e.base.log_rows, "still_in", still_in),
                             report, error);
}
