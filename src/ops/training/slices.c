/* Joining entity rows, a slice at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "offline/kernels/asof.h"
#include "ops/stages/verbs.h"

enum { PIECE_ROWS = 16384, BYTES_PER_ENTITY_COLUMN = 24, BYTES_PER_AGGREGATE = 18 };

static tf_piece **pieces_of(const tiffin_training *t)
{
    return TF_ITEMS(&t->pieces, tf_piece *);
}

static size_t piece_count(const tiffin_training *t)
{
    return TF_LENGTH(&t->pieces, tf_piece *);
}

void tf_slices_plan(tiffin_training *t)
{
    size_t memory = tf_engine_allowance(t->reader.engine).memory, varying_joins = 0;
    size_t bytes =
        TF_SPINE_BYTES_PER_ROW + BYTES_PER_ENTITY_COLUMN * (size_t)t->entities->schema.n_children;
    for (size_t i = 0; i < t->plan->join_count; i++) {
        const tf_join *join = &t->plan->joins[i];
        bytes += join->view->windows ? BYTES_PER_AGGREGATE * (join->feature_count + 1)
                                     : tf_asof_bytes_per_row(&t->histories[i].shape);
        varying_joins +=
            join->view->layout.varies || join->view->windows != NULL || join->echo_count > 0;
    }
    /* The size of text, lists and events is only known once they are read, so they get half. */
    t->varying_budget = memory / 2 / TF_MAX(varying_joins, 1);
    t->slice_rows = TF_MIN(memory / (varying_joins ? 2 : 1) / bytes + 1, TF_SPINE_ROWS_MAX);
    if (tf_training_is_spread(t))
        t->slice_rows = TF_MIN(t->slice_rows, TF_SPREAD_SLICE_ROWS);
}

/* ---- Cutting pieces ---- */

static void destroy_batch(tf_share *share)
{
    TF_RELEASE(&((tf_entity_batch *)share)->array);
    free(share);
}

static void clear_cells(tf_piece *piece)
{
    for (size_t i = 0; i < piece->cell_count; i++)
        TF_RELEASE(&piece->cells[i]);
}

static void destroy_piece(tf_share *share)
{
    tf_piece *piece = (tf_piece *)share;
    clear_cells(piece);
    tf_arena_free(&piece->arena);
    tf_share_release(&piece->batch->share);
    free(piece);
}

void tf_slices_free(tiffin_training *t)
{
    for (size_t i = t->next; i < piece_count(t); i++)
        tf_share_release(&pieces_of(t)[i]->share);
    tf_buffer_free(&t->pieces);
}

static tiffin_status cut(tiffin_training *t, tf_entity_batch *batch, tiffin_error *error)
{
    size_t length = (size_t)batch->array.length, step = TF_MIN(t->slice_rows, PIECE_ROWS);
    size_t cell_count = t->plan->cell_count;
    for (size_t first = 0; first < length; first += step) {
        tf_piece *piece = tf_buffer_reserve(&t->pieces, sizeof(tf_piece *))
                              ? calloc(1, sizeof *piece + cell_count * sizeof piece->cells[0])
                              : NULL;
        if (piece == NULL)
            return tf_no_memory(error);
        *piece = (tf_piece){{1, destroy_piece},           batch,       first,
                            TF_MIN(length - first, step), t->rows_cut, .cell_count = cell_count};
        batch->share.references++;
        t->rows_cut += piece->rows;
        tf_buffer_add(&t->pieces, (const void *)&piece, sizeof(tf_piece *));
    }
    return TIFFIN_OK; /* NOLINT(clang-analyzer-unix.Malloc): t->pieces owns them. */
}

static tiffin_status read_entities(tiffin_training *t, tiffin_error *error)
{
    tf_task_stage(&t->task, 0, "Reading %s", t->entity_place);
    while (!t->exhausted &&
           (piece_count(t) == 0 || t->rows_cut - pieces_of(t)[0]->number < t->slice_rows)) {
        TF_TRY(tf_task_check(&t->task, error));
        tf_entity_batch *batch = calloc(1, sizeof *batch);
        if (batch == NULL)
            return tf_no_memory(error);
        batch->share = (tf_share){1, destroy_batch};
        tiffin_status status = t->entities->next(t->entities, &batch->array, error);
        t->exhausted = batch->array.release == NULL;
        if (status == TIFFIN_OK && !t->exhausted) {
            status = cut(t, batch, error);
            tf_task_advance(&t->task, (uint64_t)batch->array.length);
        }
        tf_share_release(&batch->share);
        TF_TRY(status);
    }
    return TIFFIN_OK;
}

/* ---- Converting their keys, times and request fields ---- */

static tiffin_status convert_column(const tiffin_training *t, tf_piece *piece, size_t index,
                                    const tf_type *type, tf_vector *out, tiffin_error *error)
{
    tf_column column;
    size_t row;
    TF_TRY(tf_arrow_batch_column(&t->entities->schema, &piece->batch->array, index, &piece->arena,
                                 &column, error));
    if (tf_column_convert(&column, piece->first, piece->rows, type, (tf_style){0}, &piece->arena,
                          out, &row, error) == TIFFIN_OK)
        return TIFFIN_OK;
    char *setting = strstr(error->message, ", or set the source's"); /* These rows have none. */
    if (setting != NULL)
        *setting = '\0';
    return tf_fail_at(error, "%s, row %" PRIu64 ": column '%s'", t->entity_place,
                      piece->number + row + 1, column.name);
}

static tiffin_status convert_piece(void *context, size_t index, tiffin_error *error)
{
    const tiffin_training *t = context;
    const tf_plan *plan = t->plan;
    tf_piece *piece = pieces_of(t)[index];
    if (piece->given != NULL)
        return TIFFIN_OK;
    if (piece->number == 0)
        TF_TRY(tf_piece_check_time(t, piece, error));
    if ((piece->given = TF_NEW(&piece->arena, tf_vector, plan->cell_count + 1)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < plan->cell_count; i++)
        if (tf_cell_is_given(&plan->cells[i]) &&
            t->given_columns[i] < (size_t)t->entities->schema.n_children)
            TF_TRY(convert_column(t, piece, t->given_columns[i], plan->cells[i].feature->type,
                                  &piece->given[i], error));
    tf_vector *times = &piece->given[plan->cell_count];
    if (t->time_column < (size_t)t->entities->schema.n_children)
        return convert_column(t, piece, t->time_column, tf_type_of(TIFFIN_TIMESTAMP), times, error);
    tiffin_time *now = TF_UNSET(&piece->arena, tiffin_time, piece->rows);
    for (size_t row = 0; now != NULL && row < piece->rows; row++)
        now[row] = t->now;
    *times = (tf_vector){TIFFIN_TIMESTAMP, now};
    return now ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_piece_of_batch(tiffin_training *t, struct ArrowArray *rows, tf_piece **out,
                                tiffin_error *error)
{
    tf_entity_batch *batch = malloc(sizeof *batch);
    if (batch == NULL)
        return tf_no_memory(error);
    *batch = (tf_entity_batch){{1, destroy_batch}, *rows};
    rows->release = NULL;
    tiffin_status status = cut(t, batch, error);
    tf_share_release(&batch->share);
    TF_TRY(status);
    TF_TRY(convert_piece(t, 0, error));
    *out = pieces_of(t)[0];
    tf_buffer_clear(&t->pieces);
    return TIFFIN_OK;
}

/* ---- Joining ---- */

typedef struct {
    tiffin_training *training;
    size_t count; /* Of its pieces, which are the first. */
    size_t threads;
    tf_arena arena;
    bool gave_up;
} slice;

typedef struct {
    slice *slice;
    const tf_join *join;
    tf_morsel *morsels;
    tf_arena *arenas; /* One for each piece, for its keys. */
} joining;

static tiffin_status make_morsel(void *context, size_t index, tiffin_error *error)
{
    const joining *j = context;
    const tiffin_training *t = j->slice->training;
    const tf_piece *piece = pieces_of(t)[index];
    tf_vector *keys = TF_NEW(&j->arenas[index], tf_vector, j->join->view->key_count);
    if (keys == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < j->join->view->key_count; i++)
        TF_TRY(tf_piece_keys(t->plan, piece, j->join->key_cells[i], &j->arenas[index], &keys[i],
                             error));
    j->morsels[index] = (tf_morsel){piece->rows, piece->number - pieces_of(t)[0]->number, keys,
                                    &piece->given[piece->cell_count]};
    return TIFFIN_OK;
}

static tiffin_status finish_join(void *context, size_t index, tiffin_error *error)
{
    const joining *j = context;
    const tiffin_training *t = j->slice->training;
    tf_arena scratch = {0};
    tiffin_status status =
        tf_piece_finish_join(t->plan, j->join, pieces_of(t)[index], &scratch, error);
    tf_arena_free(&scratch);
    return status;
}

static tiffin_status join_view(slice *s, size_t index, tf_spine *spine, const tf_morsel *morsels,
                               tiffin_error *error)
{
    tiffin_training *t = s->training;
    const tf_join *join = &t->plan->joins[index];
    bool windows = join->view->windows != NULL;
    size_t count = join->feature_count + (windows ? 0 : join->echo_count);
    struct ArrowArray *arrays = TF_NEW(&s->arena, struct ArrowArray, s->count * count);
    if (arrays == NULL)
        return tf_no_memory(error);
    tf_asof asof = {spine, morsels, &t->histories[index], t->filter_by_created,
                    s->count > 1 ? t->varying_budget : SIZE_MAX};
    tiffin_status status = count == 0 ? TIFFIN_OK
                           : windows
                               ? tf_windows_join(&asof, join->features, count, &t->repeats[index],
                                                 arrays, &s->gave_up, error)
                               : tf_asof_join(&asof, arrays, &s->gave_up, error);
    for (size_t i = 0; i < s->count; i++)
        for (size_t j = 0; j < count; j++)
            pieces_of(t)[i]->cells[join->cells[j]] = *arrays++;
    if (status == TIFFIN_OK && !s->gave_up &&
        (join->filter.predicate != NULL || join->echo_count > 0))
        status = tf_parallel(s->threads, s->count, finish_join, &(joining){s, join}, error);
    return status == TIFFIN_OK ? TIFFIN_OK : tf_fail_at(error, "view '%s'", join->view->name);
}

/* Joins `first` and every later view that has its keys, on one spine. */
static tiffin_status join_views_like(slice *s, size_t first, tiffin_error *error)
{
    const tf_plan *plan = s->training->plan;
    joining j = {s, &plan->joins[first], TF_NEW(&s->arena, tf_morsel, s->count),
                 TF_NEW(&s->arena, tf_arena, s->count)};
    tf_spine spine = {0};
    if (j.morsels == NULL || j.arenas == NULL)
        return tf_no_memory(error);
    tiffin_status status = tf_parallel(s->threads, s->count, make_morsel, &j, error);
    if (status == TIFFIN_OK)
        status =
            tf_spine_build(j.morsels, s->count, j.join->view->key_count, s->threads, &spine, error);
    for (size_t i = first; i < plan->join_count && status == TIFFIN_OK && !s->gave_up; i++)
        if (tf_joins_share_keys(&plan->joins[i], j.join))
            status = join_view(s, i, &spine, j.morsels, error);
    tf_spine_free(&spine);
    for (size_t i = 0; i < s->count; i++)
        tf_arena_free(&j.arenas[i]);
    return status;
}

static tiffin_status join_slice(slice *s, tiffin_error *error)
{
    const tf_plan *plan = s->training->plan;
    TF_TRY(tf_parallel(s->threads, s->count, convert_piece, s->training, error));
    if (tf_training_is_spread(s->training))
        return tf_spread_join(s->training, pieces_of(s->training), s->count, error);
    for (size_t i = 0; i < plan->join_count && !s->gave_up; i++) {
        size_t like = 0;
        while (!tf_joins_share_keys(&plan->joins[like], &plan->joins[i]))
            like++;
        if (like == i)
            TF_TRY(join_views_like(s, i, error));
    }
    return TIFFIN_OK;
}

static tiffin_status finish_slice(slice *s, size_t rows, tiffin_error *error)
{
    tiffin_training *t = s->training;
    tf_task_stage(&t->task, rows, "Computing on-demand views");
    for (size_t i = 0; i < s->count; i++) {
        tf_piece *piece = pieces_of(t)[i];
        tf_arena_reset(&s->arena);
        TF_TRY(tf_task_check(&t->task, error));
        TF_TRY(tf_piece_finish(t, piece, &s->arena, error));
        tf_task_advance(&t->task, piece->rows);
    }
    t->joined = s->count;
    tf_task_stage(&t->task, rows, "Writing the training set");
    return TIFFIN_OK;
}

/* Leaves nothing joined if the slice proves too large, and makes the next one half the size. */
static tiffin_status try_slice(tiffin_training *t, tiffin_error *error)
{
    slice s = {t, 1, tf_engine_allowance(t->reader.engine).threads};
    size_t rows = pieces_of(t)[0]->rows;
    for (; s.count < piece_count(t) && rows + pieces_of(t)[s.count]->rows <= t->slice_rows;
         s.count++)
        rows += pieces_of(t)[s.count]->rows;
    tiffin_status status = join_slice(&s, error);
    if (status == TIFFIN_OK && !s.gave_up)
        status = finish_slice(&s, rows, error);
    for (size_t i = 0; s.gave_up && i < s.count; i++)
        clear_cells(pieces_of(t)[i]);
    t->slice_rows = s.gave_up ? rows / 2 : t->slice_rows;
    tf_arena_free(&s.arena);
    return status;
}

/* Joins the next slice if no batch is ready. */
static tiffin_status prepare(tiffin_training *t, tiffin_error *error)
{
    if (t->failure.status == TIFFIN_OK && t->next == t->joined) {
        t->pieces.size -= t->joined * sizeof(tf_piece *);
        if (t->joined > 0)
            memmove(t->pieces.data, (const void *)(pieces_of(t) + t->joined), t->pieces.size);
        t->next = t->joined = 0;
        tiffin_status status = read_entities(t, error);
        while (status == TIFFIN_OK && t->joined == 0 && piece_count(t) > 0)
            status = try_slice(t, error);
        if (status != TIFFIN_OK)
            t->failure = *error;
    }
    if (t->failure.status != TIFFIN_OK)
        *error = t->failure;
    return t->failure.status;
}

tiffin_status tf_slices_next(tf_batches *result, struct ArrowArray *out, tiffin_error *error)
{
    tiffin_training *t = (tiffin_training *)result;
    out->release = NULL;
    TF_TRY(tf_task_check(&t->task, error));
    TF_TRY(prepare(t, error));
    if (t->next == t->joined)
        return TIFFIN_OK;
    tf_piece *piece = pieces_of(t)[t->next];
    if (tf_piece_batch(t, piece, out, error) != TIFFIN_OK) {
        TF_RELEASE(out);
        return tf_failure(error);
    }
    t->next++;
    tf_task_advance(&t->task, piece->rows);
    tf_share_release(&piece->share);
    return TIFFIN_OK;
}
