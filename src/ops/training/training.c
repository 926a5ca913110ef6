/* Setting up a training set, and handing it out. */
#include "ops/training/training.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "offline/postgres/postgres.h"
#include "offline/sources/survey.h"
#include "ops/history/keeper.h"
#include "ops/stages/request.h"

typedef struct {
    tiffin_training *training;
    const tiffin_training_options *options;
} opening;

static tiffin_status open_history(tiffin_training *t, bool remote, const tf_view *view,
                                  const tf_feature *const *features, size_t count, tf_history *out,
                                  tiffin_error *error)
{
    if (tf_catch_up(t->reader.store, view, &t->task, error) != TIFFIN_OK ||
        (remote ? tf_reader_open_remote : tf_reader_open)(&t->reader, view, features, count, out,
                                                          error) != TIFFIN_OK ||
        tf_reader_prepare(&t->reader, out, error) != TIFFIN_OK)
        return tf_fail_at(error, "view '%s'", view->name);
    return TIFFIN_OK;
}

tiffin_status tf_training_open_history(tiffin_training *t, const tf_view *view,
                                       const tf_feature *const *features, size_t count,
                                       tf_history *out, tiffin_error *error)
{
    return open_history(t, false, view, features, count, out, error);
}

static tiffin_status open_joins(tiffin_training *t, tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    t->histories = TF_NEW(&t->reader.arena, tf_history, plan->join_count);
    t->repeats = TF_NEW(&t->reader.arena, tf_repeats, plan->join_count);
    if (t->histories == NULL || t->repeats == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < plan->join_count; i++) {
        const tf_join *join = &plan->joins[i];
        const tf_feature **features = join->features;
        size_t count = join->feature_count + join->echo_count;
        if (join->view->windows != NULL)
            TF_TRY(tf_windows_inputs(join->view, join->features, join->feature_count,
                                     &t->reader.arena, &features, &count, error));
        TF_TRY(open_history(t, tf_training_is_spread(t), join->view, features, count,
                            &t->histories[i], error));
    }
    t->history_count = plan->join_count;
    return TIFFIN_OK;
}

static tiffin_status plan_for_rows(tiffin_training *t, const char *const *names, size_t count,
                                   tiffin_error *error)
{
    tf_plan *plan;
    TF_TRY(names ? tf_plan_for_rows(t->plan, names, count, &plan, error) : tf_no_memory(error));
    tf_plan_free(t->plan);
    t->plan = plan;
    return TIFFIN_OK;
}

/* ---- Entity rows ---- */

static bool takes_column(const tf_plan *plan, const char *name)
{
    for (const tf_cell *cell = plan->cells; cell < plan->cells + plan->cell_count; cell++)
        if (tf_cell_is_given(cell) && tf_same(cell->name, name))
            return true;
    return false;
}

/* Each row of a tree's root, with its keys, its time, and what the tree takes of it. */
static tiffin_status open_root_rows(tiffin_training *t, const tiffin_training_options *options,
                                    tiffin_error *error)
{
    const tf_view *root = t->plan->root;
    tf_arena *arena = &t->reader.arena;
    size_t width = root->key_count + root->feature_count, count = 0, picked_count = 0;
    bool ranged = options->start != NULL || options->end != NULL;
    const char **names = TF_NEW(arena, const char *, width);
    const tf_feature **features = TF_NEW(arena, const tf_feature *, width);
    tf_picked *picked = TF_NEW(arena, tf_picked, width + 1);
    if (names == NULL || features == NULL || picked == NULL ||
        (t->root_history = TF_NEW(arena, tf_history, 1)) == NULL)
        return tf_no_memory(error);
    if (ranged && root->timestamp_field == NULL)
        return tf_invalid(
            error, "view '%s' has no event time to choose rows by; leave out the start and the end",
            root->name);
    for (size_t i = 0; i < width; i++)
        names[i] =
            i < root->key_count ? root->keys[i].name : root->features[i - root->key_count].name;
    TF_TRY(plan_for_rows(t, names, width, error));
    for (const tf_feature *f = root->features; f < root->features + root->feature_count; f++)
        if (takes_column(t->plan, f->name) && !tf_same(f->name, root->timestamp_field))
            features[count++] = f;
    TF_TRY(tf_fold(t->reader.store, root->history, &t->task, error));
    TF_TRY(tf_training_open_history(t, root, features, count, t->root_history, error));
    const tf_shape *shape = &t->root_history->shape;
    for (size_t i = 0; i < shape->count; i++)
        if (!tf_same(tf_shape_role(shape, i), ":created"))
            picked[picked_count++] = (tf_picked){shape->fields[i], i};
    TF_TRY(tf_history_cursor(t->root_history,
                             options->start ? *options->start
                             : ranged       ? TIFFIN_TIME_MIN
                                            : INT64_MIN,
                             options->end ? *options->end : INT64_MAX, &t->retrieved, error));
    return tf_batches_of_cursor(t->retrieved, picked, picked_count, &t->entities, error);
}

/* The rows are those of the timed views with the most keys; any other view must use only those. */
static tiffin_status open_own_rows(tiffin_training *t, const tiffin_training_options *options,
                                   tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    const tf_join *root = NULL, *end = plan->joins + plan->join_count;
    for (const tf_join *join = plan->joins; join < end; join++)
        if (join->view->timestamp_field != NULL && join->level == 0 &&
            (plan->root == NULL || join->view == plan->root) &&
            (root == NULL || join->view->key_count > root->view->key_count))
            root = join;
    if (root == NULL)
        return tf_invalid(
            error, "none of these views has an event time to take rows by; give entity rows");
    tiffin_time from = options->start ? *options->start : TIFFIN_TIME_MIN;
    tiffin_time to = options->end ? *options->end : TIFFIN_TIME_MAX;

    tf_history *views = TF_NEW(&t->reader.arena, tf_history, plan->join_count);
    const char **names = TF_NEW(&t->reader.arena, const char *, root->view->key_count);
    size_t count = 0;
    if (views == NULL || names == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < root->view->key_count; i++)
        names[i] = plan->cells[root->key_cells[i]].name;
    for (const tf_join *join = root; join < end; join++)
        if (join->view->timestamp_field != NULL && tf_joins_share_keys(join, root) &&
            (plan->root == NULL || join == root))
            TF_TRY(tf_training_open_history(t, join->view, NULL, 0, &views[count++], error));
    return tf_batches_of_events(views, count, names, from, to, &t->entities, error);
}

static tiffin_status open_entity_file(tiffin_training *t, const char *path, tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    const char **as_text =
        TF_NEW(&t->reader.arena, const char *, 2 * plan->cell_count + TF_KEYS_MAX);
    size_t count = 0;
    if (as_text == NULL || (t->entity_place = tf_arena_string(&t->reader.arena, path)) == NULL)
        return tf_no_memory(error);
    for (const tf_cell *cell = plan->cells; cell < plan->cells + plan->cell_count; cell++) {
        if (!tf_cell_is_given(cell) || tf_kind_width(cell->feature->type->kind) != 0)
            continue;
        as_text[count++] = cell->name;
        if (cell->entity != NULL)
            as_text[count++] = cell->entity;
    }
    for (size_t i = 0; plan->root != NULL && i < plan->root->key_count; i++)
        if (tf_kind_width(plan->root->keys[i].type->kind) == 0 &&
            !takes_column(plan, plan->root->keys[i].name))
            as_text[count++] = plan->root->keys[i].name;
    return tf_batches_of_file(t->reader.engine, path, as_text, count, &t->entities, error);
}

tiffin_status tf_training_open_entities(tiffin_training *t, const tiffin_training_options *options,
                                        tiffin_error *error)
{
    int given = (options->entities != NULL) + (options->entity_file != NULL) +
                (options->entity_sql != NULL);
    t->entity_place = "the entity rows";
    if (given == 0 && options->start != NULL && options->end != NULL &&
        *options->start > *options->end)
        return tf_invalid(error, "the start date is after the end date; swap them");
    if (given == 0)
        return (t->plan->root && !t->plan->root->windows ? open_root_rows
                                                         : open_own_rows)(t, options, error);
    if (given > 1 || options->start != NULL || options->end != NULL)
        return tf_invalid(error, "give either one set of entity rows, or a start and an end date");
    if (options->entities != NULL)
        return tf_batches_of_stream(options->entities, &t->entities, error);
    if (options->entity_file != NULL)
        return open_entity_file(t, options->entity_file, error);
    bool in_postgres = tf_offline_store_is_postgres(&t->reader.store->config);
    if ((in_postgres ? tf_batches_of_postgres : tf_batches_of_sql)(
            t->reader.engine, options->entity_sql, &t->entities, error) != TIFFIN_OK)
        return tf_fail_at(error, "the entity rows' SQL");
    return TIFFIN_OK;
}

/* The only column whose Arrow format starts so; the count if there is none, and one more if there
 * are several. */
static size_t only_column(const struct ArrowSchema *schema, const char *format)
{
    size_t count = (size_t)schema->n_children, found = count, matches = 0;
    for (size_t i = 0; i < count; i++)
        if (tf_starts_with(schema->children[i]->format, format) && matches++ == 0)
            found = i;
    return matches == 1 ? found : count + (matches > 1);
}

static tiffin_status refuse_times(const char *chosen, const char *other, tiffin_error *error)
{
    return tf_invalid(error,
                      "the entity rows have the time columns '%s' and '%s'; name the one that says "
                      "when each row happened 'event_timestamp'",
                      chosen, other);
}

/* The rows' times may be spelt in a way that was taken for text or numbers. The one column that was
 * read as a time is then the wrong one. */
static tiffin_status check_time_column(tiffin_training *t, const tf_view *timed,
                                       const char *const *names, tiffin_error *error)
{
    const char *chosen = names[t->time_column];
    t->time_is_guessed = !tf_names_event_time(chosen) && !tf_same(chosen, timed->timestamp_field);
    for (size_t i = 0; t->time_is_guessed && i < (size_t)t->entities->schema.n_children; i++)
        if (tf_names_event_time(names[i]) || tf_same(names[i], timed->timestamp_field))
            return refuse_times(chosen, names[i], error);
    return TIFFIN_OK;
}

static bool is_given_column(const tiffin_training *t, size_t column)
{
    for (size_t i = 0; i < t->plan->cell_count; i++)
        if (tf_cell_is_given(&t->plan->cells[i]) && t->given_columns[i] == column)
            return true;
    return false;
}

tiffin_status tf_piece_check_time(const tiffin_training *t, tf_piece *piece, tiffin_error *error)
{
    enum { VALUES_TO_SEE = 256 };
    const struct ArrowSchema *schema = &t->entities->schema;
    for (size_t i = 0; t->time_is_guessed && i < (size_t)schema->n_children; i++) {
        tf_column column;
        tf_survey survey = {0};
        tiffin_status status =
            tf_arrow_batch_column(schema, &piece->batch->array, i, &piece->arena, &column, error);
        if (status == TIFFIN_NOMEM)
            return status;
        if (status != TIFFIN_OK || column.kind != TIFFIN_STRING || is_given_column(t, i))
            continue;
        for (size_t row = 0; row < piece->rows && survey.values < VALUES_TO_SEE; row++) {
            tiffin_value value;
            TF_TRY(tf_column_get(&column, piece->first + row, &piece->arena, &value, error));
            if (value.kind == TIFFIN_STRING)
                tf_survey_see(&survey, value.text);
        }
        if (tf_survey_is_date_like(&survey))
            return refuse_times(schema->children[t->time_column]->name, column.name, error);
    }
    return TIFFIN_OK;
}

static tiffin_status find_time_column(tiffin_training *t, const char *const *names,
                                      tiffin_error *error)
{
    const struct ArrowSchema *schema = &t->entities->schema;
    size_t count = (size_t)schema->n_children, timestamp = only_column(schema, "ts");
    const tf_view *timed = NULL;
    for (size_t i = t->plan->join_count; i-- > 0;)
        timed = t->plan->joins[i].view->timestamp_field ? t->plan->joins[i].view : timed;
    const tf_view *root = t->plan->root;
    timed = root != NULL && root->timestamp_field != NULL ? root : timed;
    if (t->root_history != NULL) {
        t->time_column = root != NULL && timed == root ? root->key_count : count;
        return TIFFIN_OK;
    }
    size_t choices[] = {tf_column_index("event_timestamp", names, count), timestamp,
                        timed ? tf_column_index(timed->timestamp_field, names, count) : count,
                        timed && timestamp == count ? only_column(schema, "td") : count};
    t->time_column = count;
    for (size_t i = TF_COUNT(choices); i-- > 0;)
        t->time_column = choices[i] < count ? choices[i] : t->time_column;
    if (timed == NULL)
        return TIFFIN_OK;
    if (t->time_column < count)
        return check_time_column(t, timed, names, error);
    return tf_invalid(error,
                      "the entity rows have %s; name the one that says when each row happened "
                      "'event_timestamp'",
                      timestamp > count || only_column(schema, "td") > count
                          ? "several time columns"
                          : "no time column");
}

static tiffin_status find_columns(tiffin_training *t, tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    size_t count = (size_t)t->entities->schema.n_children;
    const char **names = tf_arrow_names(&t->entities->schema, &t->reader.arena);
    if (names == NULL ||
        (t->given_columns = TF_NEW(&t->reader.arena, size_t, plan->cell_count)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < plan->cell_count; i++)
        if (tf_cell_is_given(&plan->cells[i]))
            TF_TRY(tf_cell_find(&plan->cells[i], names, count, &t->given_columns[i], error));
    if ((t->outputs = TF_NEW(&t->reader.arena, tf_plan_output, plan->output_count)) == NULL)
        return tf_no_memory(error);
    for (const tf_plan_output *o = plan->outputs; o < plan->outputs + plan->output_count; o++) {
        size_t namesake = tf_name_index(o->name, names, count);
        if (namesake == count)
            t->outputs[t->output_count++] = *o;
        else if (!tf_cell_is_given(&plan->cells[o->cell]) || t->given_columns[o->cell] != namesake)
            return tf_invalid(error,
                              "the entity rows have a column '%s', like a feature asked for; "
                              "rename it, or set full_feature_names",
                              o->name);
    }
    return find_time_column(t, names, error);
}

static tiffin_status make_schema(tiffin_training *t, tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    const struct ArrowSchema *entities = &t->entities->schema;
    struct ArrowSchema *schema = &t->result.schema;
    size_t count = (size_t)entities->n_children;
    TF_TRY(tf_schema_new("+s", "", count + t->output_count, schema, error));
    for (size_t i = 0; i < count; i++) {
        /* The time is an instant whatever its zone, and says so. */
        struct ArrowSchema column = *entities->children[i];
        char utc[] = "ts?:UTC";
        if (i == t->time_column && tf_starts_with(column.format, "ts")) {
            utc[2] = column.format[2];
            column.format = utc;
        }
        TF_TRY(tf_schema_copy(&column, schema->children[i], error));
    }
    for (size_t i = 0; i < t->output_count; i++)
        TF_TRY(tf_schema_of_type(t->outputs[i].name, plan->cells[t->outputs[i].cell].feature->type,
                                 schema->children[count + i], error));
    return TIFFIN_OK;
}

/* The entity rows may stand in for those of a tree's root. */
static tiffin_status fit_plan(tiffin_training *t, tiffin_error *error)
{
    const tf_view *root = t->plan->root;
    const struct ArrowSchema *entities = &t->entities->schema;
    if (root == NULL || root->online || root->windows != NULL || t->root_history != NULL)
        return TIFFIN_OK;
    return plan_for_rows(t, tf_arrow_names(entities, &t->reader.arena),
                         (size_t)entities->n_children, error);
}

static tiffin_status describe_result(tiffin_training *t, tiffin_error *error)
{
    t->computer = (tf_computer){t->plan, &t->reader.store->runner};
    TF_TRY(find_columns(t, error));
    return make_schema(t, error);
}

tiffin_status tf_training_bind(tiffin_training *t, tiffin_error *error)
{
    TF_TRY(fit_plan(t, error));
    return describe_result(t, error);
}

static tiffin_status open_result(tiffin_training *t, tiffin_error *error)
{
    TF_TRY(open_joins(t, error));
    tf_slices_plan(t);
    return describe_result(t, error);
}

tiffin_status tf_training_of_plan(tiffin_training *t, tf_plan *plan, tf_batches *entities,
                                  tiffin_error *error)
{
    t->plan = plan;
    t->borrows_plan = true;
    t->entities = entities;
    t->entity_place = "the entity rows";
    TF_TRY(tf_reader_engine(&t->reader, error));
    return open_result(t, error);
}

tiffin_status tf_training_open_result(tiffin_training *t, tiffin_error *error)
{
    TF_TRY(fit_plan(t, error));
    return open_result(t, error);
}

static tiffin_status open_training(void *context, tiffin_error *error)
{
    tiffin_training *t = ((opening *)context)->training;
    const tiffin_training_options *options = ((opening *)context)->options;
    TF_TRY(tf_plan_at(t->reader.store, &options->selection, options->as_of, &t->plan, error));
    tf_task_stage(&t->task, 0, "Opening the files");
    TF_TRY(tf_reader_engine(&t->reader, error));
    TF_TRY(tf_training_open_entities(t, options, error));
    return tf_training_open_result(t, error);
}

tiffin_status tf_training_pass_on(tf_batches *result, struct ArrowArray *out, tiffin_error *error)
{
    tf_batches *rows = ((tiffin_training *)result)->entities;
    return rows->next(rows, out, error);
}

tiffin_training *tf_training_new(tiffin_store *store, tiffin_progress progress,
                                 tiffin_status (*next)(tf_batches *, struct ArrowArray *,
                                                       tiffin_error *))
{
    tiffin_training *t = malloc(sizeof *t);
    if (t != NULL)
        *t = (tiffin_training){{.next = next}, {progress}, {store, &t->task}, .now = tf_now()};
    return t;
}

tiffin_status tiffin_training_new(tiffin_store *store, const tiffin_training_options *options,
                                  tiffin_training **out, tiffin_error *error)
{
    tiffin_training *t = tf_training_new(store, options->progress, tf_slices_next);
    tiffin_status status = t ? TIFFIN_OK : tf_no_memory(error);
    if (t != NULL) {
        t->filter_by_created = options->filter_by_created_timestamp;
        status = tf_task_run(&t->task, open_training, &(opening){t, options}, error);
    }
    if (options->entities != NULL)
        TF_RELEASE(options->entities);
    *out = status == TIFFIN_OK ? t : NULL;
    if (status != TIFFIN_OK)
        tiffin_training_free(t);
    return status;
}

void tiffin_training_free(tiffin_training *training)
{
    if (training == NULL)
        return;
    tf_slices_free(training);
    if (training->request != NULL)
        tf_request_close(training->request);
    for (size_t i = 0; training->repeats != NULL && i < training->history_count; i++)
        tf_buffer_free(&training->repeats[i].sequences);
    TF_RELEASE(&training->result.schema);
    tf_batches_close(training->entities);
    tf_cursor_close(training->retrieved);
    tf_computer_free(&training->computer);
    tf_plan_free(training->borrows_plan ? NULL : training->plan);
    tf_catalog_release(training->catalog);
    tf_reader_free(&training->reader);
    free(training);
}

/* ---- Reading it ---- */

tiffin_status tiffin_training_schema(tiffin_training *training, struct ArrowSchema *out,
                                     tiffin_error *error)
{
    if (tf_schema_copy(&training->result.schema, out, error) == TIFFIN_OK)
        return TIFFIN_OK;
    TF_RELEASE(out);
    return tf_failure(error);
}

typedef struct {
    tf_batches *result;
    struct ArrowArray *out;
} fetching;

static tiffin_status fetch(void *context, tiffin_error *error)
{
    const fetching *f = context;
    return f->result->next(f->result, f->out, error);
}

tiffin_status tiffin_training_next(tiffin_training *training, struct ArrowArray *out,
                                   tiffin_error *error)
{
    fetching f = {&training->result, out};
    out->release = NULL;
    /* A batch that is ready needs no watching. */
    tiffin_status status = training->next < training->joined
                               ? fetch(&f, error)
                               : tf_task_run(&training->task, fetch, &f, error);
    if (status != TIFFIN_OK) /* The task may fail work that has given a batch. */
        TF_RELEASE(out);
    return status;
}

typedef struct {
    tiffin_training *training;
    const char *path;
    uint64_t *row_count;
} exporting;

/* `path` is absolute. */
static tiffin_status spare_source(tiffin_training *t, const tf_history *history, const char *path,
                                  tiffin_error *error)
{
    const char *source = history ? history->shape.view->source.path : NULL;
    if (source == NULL)
        return TIFFIN_OK;
    tf_arena *arena = &t->reader.arena;
    const char *real = tf_path_real(arena, path);
    if (real == NULL ||
        !(source = tf_path_join(arena, t->reader.store->config.repo_path, source)) ||
        !(source = tf_path_real(arena, source)))
        return tf_no_memory(error);
    bool is_read = tf_path_covers(source, real);
    for (size_t i = 0; i < history->files.count; i++)
        is_read |= tf_is_same_file(path, history->files.files[i].path);
    return is_read ? tf_invalid(error,
                                "%s is in the source of view '%s', which Tiffin never writes; "
                                "choose another place",
                                path, history->shape.view->name)
                   : TIFFIN_OK;
}

static tiffin_status export(void *context, tiffin_error *error)
{
    exporting *e = context;
    tiffin_training *t = e->training;
    char *whole;
    TF_TRY(tf_path_absolute(&t->reader.arena, e->path, &whole, error));
    for (size_t i = 0; i < t->history_count; i++)
        TF_TRY(spare_source(t, &t->histories[i], whole, error));
    TF_TRY(spare_source(t, t->root_history, whole, error));
    /* The note lets an erase name the file, unless that is a server's passing download. A registry
     * that cannot be written is no reason not to export. */
    if (tf_path_within(whole, t->reader.store->config.state_path) == NULL)
        tf_registry_note_export(t->reader.store->registry, whole, error);
    return tf_batches_write(&t->reader.store->config, &t->result, e->path, e->row_count, error);
}

tiffin_status tiffin_training_write(tiffin_training *training, const char *path,
                                    uint64_t *row_count, tiffin_error *error)
{
    uint64_t unwanted;
    return tf_task_run(&training->task, export,
                       &(exporting){training, path, row_count ? row_count : &unwanted}, error);
}

/* A column of a type that no feature can have shows as its Arrow format. */
static tiffin_status write_row(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                               size_t row, tf_arena *arena, tf_buffer *out, tiffin_error *error)
{
    for (size_t i = 0; i < (size_t)schema->n_children; i++) {
        tf_column column;
        tiffin_value value = tf_text_value(TIFFIN_STRING, tf_text(schema->children[i]->format));
        if (tf_arrow_batch_column(schema, batch, i, arena, &column, error) == TIFFIN_OK)
            TF_TRY(tf_column_get(&column, row, arena, &value, error));
        tf_buffer_char(out, i == 0 ? '[' : ',');
        tf_value_write_json(out, &value, TF_JSON_READABLE);
    }
    tf_buffer_char(out, ']');
    return TIFFIN_OK;
}

/* A column that no feature could be is shown as text. */
static void write_dtype(const struct ArrowSchema *field, tf_arena *arena, tf_buffer *out)
{
    tf_column column;
    const tf_type *type =
        tf_arrow_column(field, NULL, arena, &column, &(tiffin_error){0}) == TIFFIN_OK
            ? tf_column_type(&column, arena)
            : tf_type_of(TIFFIN_STRING);
    const char *name = type ? tf_type_name(type, arena) : NULL;
    out->failed |= name == NULL;
    tf_json_write_string(out, tf_text(name ? name : ""));
}

tiffin_status tiffin_training_json(tiffin_training *training, size_t limit, char **json,
                                   tiffin_error *error)
{
    const struct ArrowSchema *schema = &training->result.schema;
    tf_buffer text = {0};
    tf_arena arena = {0};
    for (int64_t i = 0; i < schema->n_children; i++) {
        tf_buffer_text(&text, i == 0 ? "{\"columns\":[" : ",");
        tf_json_write_string(&text, tf_text(schema->children[i]->name));
    }
    for (int64_t i = 0; i < schema->n_children; i++) {
        tf_buffer_text(&text, i == 0 ? "],\"dtypes\":[" : ",");
        write_dtype(schema->children[i], &arena, &text);
    }
    tf_buffer_text(&text, "],\"rows\":[");
    uint64_t count = 0;
    struct ArrowArray batch;
    tiffin_status status = TIFFIN_OK;
    while (status == TIFFIN_OK &&
           (status = tiffin_training_next(training, &batch, error)) == TIFFIN_OK &&
           batch.release != NULL) {
        for (size_t row = 0;
             row < (size_t)batch.length && count + row < limit && status == TIFFIN_OK; row++) {
            tf_buffer_text(&text, count + row > 0 ? "," : "");
            tf_arena_reset(&arena);
            status = write_row(schema, &batch, row, &arena, &text, error);
        }
        count += (uint64_t)batch.length;
        batch.release(&batch);
    }
    tf_arena_free(&arena);
    tf_buffer_printf(&text, "],\"row_count\":%" PRIu64 "}", count);
    if (status == TIFFIN_OK)
        return tf_buffer_take(&text, json, error);
    tf_buffer_free(&text);
    return status;
}
