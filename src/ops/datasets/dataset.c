/* Building a dataset. */
#include "ops/datasets/dataset.h"

#include "base/file.h"
#include "base/text.h"
#include "model/manifest.h"
#include "plan/dataset.h"
#include "plan/record.h"

typedef struct {
    tf_build base;
    const tiffin_dataset_options *options;
    tf_catalog *catalog; /* The registry's. */
    json_t *earlier;     /* The manifest that is being replaced. May be NULL. */
    const char *beside;  /* Where the labels are if they are beside the original. May be NULL. */
} building;

static tiffin_status find_place(building *m, const char *location, bool as_given, tf_place *out,
                                tiffin_error *error)
{
    tf_reader *reader = &m->base.training->reader;
    char *whole = NULL;
    if (as_given)
        TF_TRY(tf_path_absolute(&reader->arena, location, &whole, error));
    return tf_place_find(reader->store, reader->task, &reader->arena, whole ? whole : location, out,
                         error);
}

/* ---- The manifest's first half ---- */

static tiffin_status find_definition(building *m, tf_catalog *catalog, json_t **out,
                                     tiffin_error *error)
{
    json_auto_t *written = NULL, *objects = tf_objects_new();
    json_t *dataset;
    if (m->options->name != NULL) {
        TF_TRY(tf_objects_need(catalog->objects, TF_DATASETS, m->options->name, &dataset, error));
        *out = json_incref(dataset);
        return TIFFIN_OK;
    }
    TF_TRY(tf_json_parse(tf_text(m->options->definition), &written, error));
    json_auto_t *document = json_pack("{s:[O]}", tf_kind_keys[TF_DATASETS], written);
    TF_TRY(document && objects ? tf_document_read(document, objects, error) : tf_no_memory(error));
    dataset = json_object_iter_value(json_object_iter(tf_objects_of(objects, TF_DATASETS)));
    return tf_dataset_resolve(catalog, dataset, out, error);
}

static tiffin_status start_manifest(building *m, const char *dataset, bool filters,
                                    tiffin_error *error)
{
    tf_build *b = &m->base;
    b->manifest =
        json_pack("{s:i,s:s,s:s,s:o,s:b}", "version", TF_MANIFEST_VERSION, "dataset", dataset,
                  "project", b->training->reader.store->config.project, "created",
                  tf_time_json(tf_now()), "filter_by_created_timestamp", filters);
    b->training->filter_by_created = filters;
    return b->manifest ? TIFFIN_OK : tf_no_memory(error);
}

static tiffin_status start_anew(building *m, tiffin_error *error)
{
    tiffin_store *store = m->base.training->reader.store;
    json_auto_t *dataset = NULL;
    uint64_t as_of = TF_NOW;
    tf_catalog *then;
    if (m->options->as_of != NULL)
        TF_TRY(tf_read_as_of(store, m->options->as_of, NULL, &as_of, error));
    TF_TRY(tf_catalog_at(store, as_of, NULL, &then, error));
    tiffin_status status = find_definition(m, then, &dataset, error);
    if (status == TIFFIN_OK)
        status = start_manifest(m, tf_json_string(dataset, "name"),
                                m->options->filter_by_created_timestamp, error);
    if (status == TIFFIN_OK)
        status = tf_build_freeze(&m->base, then, dataset, as_of, error);
    tf_catalog_release(then);
    return status;
}

static const char *labels_name(const json_t *manifest)
{
    const char *name = tf_json_string(json_object_get(manifest, "labels"), "name");
    return name ? name : TF_LABELS_NAME;
}

static tiffin_status read_original(building *m, tf_place *place, tiffin_error *error)
{
    const char *path = m->options->manifest;
    json_auto_t *dataset = NULL;
    if (path == NULL)
        TF_TRY(find_definition(m, m->catalog, &dataset, error));
    TF_TRY(find_place(m, path ? path : tf_json_string(dataset, "location"), path != NULL, place,
                      error));
    if (path != NULL && tf_ends_with(path, ".json")) {
        TF_TRY(tf_manifest_read(place, place->location, &m->base.original, error));
        const char *folder = tf_path_parent(place->arena, place->location);
        m->beside =
            folder ? tf_path_join(place->arena, folder, labels_name(m->base.original)) : NULL;
        return find_place(m, tf_json_string(m->base.original, "location"), false, place, error);
    }
    TF_TRY(tf_place_manifest(place, &m->base.original, error));
    return m->base.original ? TIFFIN_OK
                            : tf_fail(error, TIFFIN_NOT_FOUND,
                                      "there is no manifest for %s; materialize the dataset first",
                                      place->location);
}

/* Leaves the place as that of the original. */
static tiffin_status start_again(building *m, tiffin_error *error)
{
    static const char *const kept[] = {"time", "as_of", "definitions"};
    tf_build *b = &m->base;
    const char *project = b->training->reader.store->config.project;
    TF_TRY(read_original(m, &b->place, error));
    if (!tf_same(tf_json_string(b->original, "project"), project))
        return tf_invalid(error, "the manifest is of project '%s'; rebuild it in that repository",
                          tf_json_string(b->original, "project"));
    TF_TRY(start_manifest(m, tf_json_string(b->original, "dataset"),
                          json_is_true(json_object_get(b->original, "filter_by_created_timestamp")),
                          error));
    for (size_t i = 0; i < TF_COUNT(kept); i++)
        TF_TRY(tf_json_set(b->manifest, kept[i], json_incref(json_object_get(b->original, kept[i])),
                           error));
    bool is_beside = false;
    if (m->beside != NULL)
        TF_TRY(tf_storage_exists(&b->place.store->config, m->beside, &is_beside, error));
    if (!is_beside)
        m->beside = tf_place_file(&b->place, labels_name(b->original));
    return m->beside ? TIFFIN_OK : tf_no_memory(error);
}

/* ---- The place ---- */

/* A view may read a dataset that is not made of it, but must not be given its files unasked. */
static tiffin_status spare_source(building *m, const char *path, const char *view, bool is_input,
                                  tiffin_error *error)
{
    const tf_place *place = &m->base.place;
    const char *source = tf_path_join(place->arena, place->store->config.repo_path, path),
               *file = tf_place_file(place, TF_DATA_NAME);
    if (source == NULL || file == NULL || !(source = tf_path_real(place->arena, source)))
        return tf_no_memory(error);
    bool asked = tf_same(source, place->location) || tf_path_within(source, place->location);
    if (asked ? !is_input : !tf_path_covers(source, file))
        return TIFFIN_OK;
    return tf_invalid(error,
                      "%s is among the files of %s%s%s, which Tiffin never writes; choose another "
                      "location",
                      place->location, view ? "view '" : "the labels", view ? view : "",
                      view ? "'" : "");
}

static tiffin_status spare_sources(building *m, const tf_catalog *catalog, tiffin_error *error)
{
    for (const tf_view *view = catalog->views; view < catalog->views + catalog->view_count; view++)
        if (view->source.path != NULL)
            TF_TRY(spare_source(m, view->source.path, view->name,
                                catalog == m->base.snapshot.catalog, error));
    return TIFFIN_OK;
}

static tiffin_status claim_place(building *m, tiffin_error *error)
{
    tf_build *b = &m->base;
    const char *location = m->options->location, *labels = tf_json_string(b->dataset, "labels");
    if (location != NULL || b->original == NULL)
        TF_TRY(find_place(m, location ? location : tf_json_string(b->dataset, "location"),
                          location != NULL, &b->place, error));
    if (b->place.is_one_file && json_object_get(b->dataset, "split") != NULL)
        return tf_invalid(error, "its splits need a file each; give a folder as the location");
    TF_TRY(spare_sources(m, m->catalog, error));
    TF_TRY(spare_sources(m, b->snapshot.catalog, error));
    if (labels != NULL)
        TF_TRY(spare_source(m, labels, NULL, true, error));
    TF_TRY(tf_place_claim(&b->place, tf_json_string(b->manifest, "dataset"), &m->earlier, error));
    if (m->earlier != NULL && m->options->keep_existing)
        return tf_invalid(error, "%s holds a build already; allow it to be overwritten",
                          b->place.location);
    return tf_json_set(b->manifest, "location",
                       json_string(tf_build_shown_path(b, b->place.location)), error);
}

/* ---- The entity rows ---- */

/* Every key that the views have a current row for. */
static tiffin_status open_keys(building *m, tiffin_error *error)
{
    tiffin_training *t = m->base.training;
    const tf_plan *plan = t->plan;
    json_t *entity = json_object_get(tf_objects_of(plan->catalog->objects, TF_ENTITIES),
                                     tf_json_string(m->base.dataset, "entity"));
    tf_history *views = TF_NEW(&t->reader.arena, tf_history, plan->join_count);
    const char **names = TF_NEW(&t->reader.arena, const char *, TF_KEYS_MAX);
    size_t count = 0;
    if (views == NULL || names == NULL)
        return tf_no_memory(error);
    for (const tf_join *join = plan->joins; join < plan->joins + plan->join_count; join++) {
        const tf_view *view = join->view;
        bool lists = join->level == 0 &&
                     view->key_count == json_array_size(json_object_get(entity, "join_keys"));
        for (size_t i = 0; lists && i < view->key_count; i++) {
            const char *name = plan->cells[join->key_cells[i]].name;
            lists = count == 0 || tf_same(names[i], name);
            names[i] = lists ? name : names[i];
        }
        if (!lists)
            continue;
        TF_TRY(tf_record_check_keys(count > 0 ? views->shape.view : view, view, error));
        TF_TRY(tf_training_open_history(t, view, NULL, 0, &views[count++], error));
    }
    if (count == 0)
        return tf_invalid(error, "none of its views has all the keys of entity '%s'; add one",
                          tf_json_string(entity, "name"));
    t->entity_place = "the entities";
    return tf_batches_of_keys(views, count, names, t->now, &t->entities, error);
}

static tiffin_status check_kept_labels(building *m, const char *path, const json_t *entry,
                                       tiffin_error *error)
{
    json_auto_t *fingerprint = NULL;
    TF_TRY(path ? tf_place_fingerprint(&m->base.place, path, &fingerprint, error)
                : tf_no_memory(error));
    return json_equal(fingerprint, json_object_get(entry, "fingerprint"))
               ? TIFFIN_OK
               : tf_invalid(error, "%s has changed since the dataset was built; restore it", path);
}

/* Labels that exist nowhere else are copied to the draft, and then read from there. */
static tiffin_status keep_labels(building *m, tiffin_training_options *rows, tiffin_error *error)
{
    tf_build *b = &m->base;
    tiffin_training *t = b->training;
    const char *path = tf_path_join(&t->reader.arena, b->place.draft, TF_LABELS_NAME);
    json_t *entry;
    TF_TRY(path ? tf_training_open_entities(t, rows, error) : tf_no_memory(error));
    TF_TRY(tf_batches_write_using(&t->reader.store->config, t->reader.engine, "", t->entities, path,
                                  &(uint64_t){0}, error));
    tf_batches_close(t->entities);
    t->entities = NULL;
    *rows = (tiffin_training_options){.entity_file = path};
    TF_TRY(tf_build_describe_file(b, TF_LABELS_NAME, &entry, error));
    TF_TRY(tf_json_set(b->manifest, "labels", entry, error));
    TF_TRY(tf_training_open_entities(t, rows, error));
    t->entity_place = "the labels";
    return TIFFIN_OK;
}

static bool brings_labels(const tiffin_dataset_options *options)
{
    return options->labels != NULL || options->label_file != NULL || options->label_sql != NULL;
}

/* `labels` gets the files that the definition names, if it names any. */
static tiffin_status open_rows(building *m, tf_files *labels, tiffin_error *error)
{
    tf_build *b = &m->base;
    tiffin_training *t = b->training;
    const char *path = tf_json_string(b->dataset, "labels");
    tiffin_time start, end;
    tiffin_training_options rows = {.entities = m->options->labels,
                                    .entity_file = m->options->label_file,
                                    .entity_sql = m->options->label_sql,
                                    .start =
                                        tf_time_member(b->dataset, "start", &start) ? &start : NULL,
                                    .end = tf_time_member(b->dataset, "end", &end) ? &end : NULL};
    bool has_entity = json_object_get(b->dataset, "entity") != NULL,
         says = has_entity || path != NULL || rows.start != NULL || rows.end != NULL;
    if (says && brings_labels(m->options))
        return tf_invalid(error, "its definition says where its rows come from; give no labels");
    if (has_entity)
        return open_keys(m, error);
    if (path != NULL) {
        TF_TRY(tf_build_see_labels(b, path, labels, error));
        rows.entity_file = tf_path_join(&t->reader.arena, t->reader.store->config.repo_path, path);
        TF_TRY(rows.entity_file ? TIFFIN_OK : tf_no_memory(error));
    }
    json_t *before = b->original        ? b->original
                     : m->options->name ? m->earlier
                                        : NULL,
           *kept = json_object_get(before, "labels");
    if (!says && !brings_labels(m->options) && kept != NULL) {
        rows.entity_file = b->original ? m->beside : tf_place_file(&b->place, labels_name(before));
        TF_TRY(check_kept_labels(m, rows.entity_file, kept, error));
    }
    return !says && (kept != NULL || brings_labels(m->options))
               ? keep_labels(m, &rows, error)
               : tf_training_open_entities(t, &rows, error);
}

/* ---- The whole ---- */

/* Only an erase may change what a rebuild gives. */
static tiffin_status check_same_rows(const tf_build *b, tiffin_error *error)
{
    static const char mend[] = "make its SQL and functions independent of the clock and of chance";
    json_t *then = json_object_get(b->original, "row_count"),
           *now = json_object_get(b->manifest, "row_count"), *checksum;
    if (then == NULL || !json_equal(json_object_get(b->original, "erasures"),
                                    json_object_get(b->manifest, "erasures")))
        return TIFFIN_OK;
    if (!json_equal(then, now))
        return tf_invalid(error, "it had %lld rows and now has %lld, from the same inputs; %s",
                          json_integer_value(then), json_integer_value(now), mend);
    const char *column;
    json_object_foreach (json_object_get(b->original, "column_checksums"), column, checksum)
        if (!json_equal(checksum,
                        json_object_get(json_object_get(b->manifest, "column_checksums"), column)))
            return tf_invalid(error, "column '%s' now has other values, from the same inputs; %s",
                              column, mend);
    return TIFFIN_OK;
}

static tiffin_status build(building *m, tiffin_error *error)
{
    tf_build *b = &m->base;
    tiffin_training *t = b->training;
    tf_files labels = {0};
    TF_TRY(tf_build_thaw(b, error));
    TF_TRY(tf_plan_of_dataset(b->snapshot.catalog, b->dataset, &t->plan, error));
    TF_TRY(claim_place(m, error));
    TF_TRY(tf_reader_engine(&t->reader, error));
    TF_TRY(open_rows(m, &labels, error));
    TF_TRY(tf_training_open_result(t, error));
    TF_TRY(tf_build_write(b, error));
    if (labels.count > 0)
        TF_TRY(tf_build_see_labels(b, tf_json_string(b->dataset, "labels"), &labels, error));
    TF_TRY(tf_build_list_sources(b, error));
    TF_TRY(check_same_rows(b, error));
    /* The longest member goes last, for whoever reads the file. */
    json_auto_t *definitions = json_incref(json_object_get(b->manifest, "definitions"));
    json_object_del(b->manifest, "definitions");
    TF_TRY(tf_json_set(b->manifest, "definitions", json_incref(definitions), error));
    return tf_place_publish(&b->place, b->manifest, error);
}

static tiffin_status materialize(void *context, tiffin_error *error)
{
    building *m = context;
    const tiffin_dataset_options *options = m->options;
    bool again = options->rebuild || options->manifest != NULL;
    if ((options->name != NULL) + (options->definition != NULL) + (options->manifest != NULL) != 1)
        return tf_invalid(error, "give one of a dataset's name, its definition and a manifest");
    if (again && (brings_labels(options) || options->as_of || options->filter_by_created_timestamp))
        return tf_invalid(error,
                          "a rebuild takes its labels and times from the manifest; give none");
    TF_TRY(tf_registry_catalog(m->base.training->reader.store->registry, &m->catalog, error));
    TF_TRY((again ? start_again : start_anew)(m, error));
    return build(m, error) == TIFFIN_OK
               ? TIFFIN_OK
               : tf_fail_at(error, "dataset '%s'", tf_json_string(m->base.manifest, "dataset"));
}

tiffin_status tiffin_dataset_materialize(tiffin_store *store, const tiffin_dataset_options *options,
                                         char **manifest, tiffin_error *error)
{
    json_auto_t *sources = json_object(), *fingerprints = json_object();
    building m = {{.training = tf_training_new(store, options->progress, tf_slices_next),
                   .sources = sources,
                   .fingerprints = fingerprints},
                  options};
    tiffin_status status = m.base.training && sources && fingerprints
                               ? tf_task_run(&m.base.training->task, materialize, &m, error)
                               : tf_no_memory(error);
    if (options->labels != NULL)
        TF_RELEASE(options->labels);
    if (status == TIFFIN_OK)
        status = tf_json_take_text(json_incref(m.base.manifest), manifest, error);
    tf_place_leave(&m.base.place);
    tiffin_training_free(m.base.training);
    tf_catalog_release(m.base.snapshot.catalog);
    tf_catalog_release(m.catalog);
    json_decref(m.base.manifest);
    json_decref(m.base.original);
    json_decref(m.earlier);
    return status;
}
