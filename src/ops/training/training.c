/* Setting up a training set. */
#include "ops/training/training.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "offline/postgres/postgres.h"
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
    return tf_training_find_time(t, names, error);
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
