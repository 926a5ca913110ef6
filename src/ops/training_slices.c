/* Joining entity rows, a slice at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "offline/asof.h"
#include "ops/training.h"

enum { PIECE_ROWS = 16384, BYTES_PER_ENTITY_COLUMN = 24 };

/* A batch of entity rows as it came, which the result's entity columns point into. */
typedef struct {
    tf_share share;
    struct ArrowArray array;
} entity_batch;

struct tf_piece {
    tf_share share;
    entity_batch *batch;
    size_t first, rows; /* Within the batch. */
    uint64_t number;    /* Of its first row, among all. */
    tf_arena arena;     /* Holds the vectors, until the piece is joined. */
    tf_vector *given;   /* For each cell, then for the time. NULL until converted. */
    size_t cell_count;
    struct ArrowArray cells[]; /* Those that are not given. */
};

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
        bytes += tf_asof_bytes_per_row(&t->histories[i].shape);
        varying_joins += t->plan->joins[i].view->layout.varies;
    }
    /* The size of text and lists is only known once they are read, so they get half. */
    t->varying_budget = memory / 2 / TF_MAX(varying_joins, 1);
    t->slice_rows = TF_MIN(memory / (varying_joins ? 2 : 1) / bytes + 1, TF_SPINE_ROWS_MAX);
}

/* ---- Cutting pieces ---- */

static void destroy_batch(tf_share *share)
{
    TF_RELEASE(&((entity_batch *)share)->array);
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

static tiffin_status cut(tiffin_training *t, entity_batch *batch, tiffin_error *error)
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
        entity_batch *batch = calloc(1, sizeof *batch);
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
                          out, &row, error) != TIFFIN_OK)
        return tf_fail_at(error, "%s, row %" PRIu64 ": column '%s'", t->entity_place,
                          piece->number + row + 1, column.name);
    return TIFFIN_OK;
}

static tiffin_status convert_piece(void *context, size_t index, tiffin_error *error)
{
    const tiffin_training *t = context;
    const tf_plan *plan = t->plan;
    tf_piece *piece = pieces_of(t)[index];
    if (piece->given != NULL)
        return TIFFIN_OK;
    if ((piece->given = TF_NEW(&piece->arena, tf_vector, plan->cell_count + 1)) == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < plan->cell_count; i++)
        if (tf_cell_is_given(&plan->cells[i]))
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

/* ---- Joining ---- */

typedef struct {
    tiffin_training *training;
    size_t count; /* Of its pieces, which are the first. */
    size_t threads;
    tf_arena arena;
    bool gave_up;
} slice;

static tf_morsel *make_morsels(slice *s, const tf_join *join)
{
    size_t key_count = join->view->key_count, first_row = 0;
    tf_morsel *morsels = TF_NEW(&s->arena, tf_morsel, s->count);
    tf_vector *keys = TF_NEW(&s->arena, tf_vector, s->count * key_count);
    for (size_t i = 0; morsels != NULL && keys != NULL && i < s->count; i++) {
        const tf_piece *piece = pieces_of(s->training)[i];
        for (size_t j = 0; j < key_count; j++)
            keys[i * key_count + j] = piece->given[join->key_cells[j]];
        morsels[i] = (tf_morsel){piece->rows, first_row, keys + i * key_count,
                                 &piece->given[piece->cell_count]};
        first_row += piece->rows;
    }
    return keys ? morsels : NULL;
}

static tiffin_status join_view(slice *s, size_t index, tf_spine *spine, const tf_morsel *morsels,
                               tiffin_error *error)
{
    tiffin_training *t = s->training;
    const tf_join *join = &t->plan->joins[index];
    struct ArrowArray *arrays =
        TF_NEW(&s->arena, struct ArrowArray, s->count * join->feature_count);
    if (arrays == NULL)
        return tf_no_memory(error);
    tf_asof asof = {spine, morsels, &t->histories[index], t->filter_by_created,
                    s->count > 1 ? t->varying_budget : SIZE_MAX};
    tiffin_status status = tf_asof_join(&asof, arrays, &s->gave_up, error);
    for (size_t i = 0; i < s->count; i++)
        for (size_t j = 0; j < join->feature_count; j++)
            pieces_of(t)[i]->cells[join->cells[j]] = *arrays++;
    return status == TIFFIN_OK ? TIFFIN_OK : tf_fail_at(error, "view '%s'", join->view->name);
}

/* Joins `first` and every later view that has its keys, on one spine. */
static tiffin_status join_views_like(slice *s, size_t first, tiffin_error *error)
{
    const tf_plan *plan = s->training->plan;
    const tf_morsel *morsels = make_morsels(s, &plan->joins[first]);
    tf_spine spine;
    if (morsels == NULL)
        return tf_no_memory(error);
    tiffin_status status = tf_spine_build(morsels, s->count, plan->joins[first].view->key_count,
                                          s->threads, &spine, error);
    for (size_t i = first; i < plan->join_count && status == TIFFIN_OK && !s->gave_up; i++)
        if (tf_joins_share_keys(&plan->joins[i], &plan->joins[first]))
            status = join_view(s, i, &spine, morsels, error);
    tf_spine_free(&spine);
    return status;
}

static tiffin_status join_slice(slice *s, tiffin_error *error)
{
    const tf_plan *plan = s->training->plan;
    TF_TRY(tf_parallel(s->threads, s->count, convert_piece, s->training, error));
    for (size_t i = 0; i < plan->join_count && !s->gave_up; i++) {
        size_t like = 0;
        while (!tf_joins_share_keys(&plan->joins[like], &plan->joins[i]))
            like++;
        if (like == i)
            TF_TRY(join_views_like(s, i, error));
    }
    return TIFFIN_OK;
}

/* ---- On-demand views ---- */

static tiffin_status read_stored_cell(const tf_piece *piece, size_t index, const tf_type *type,
                                      struct ArrowSchema *schema, tf_arena *arena,
                                      tiffin_value *values, tiffin_error *error)
{
    tf_column column;
    TF_TRY(tf_schema_of_type("", type, schema, error));
    TF_TRY(tf_arrow_column(schema, &piece->cells[index], arena, &column, error));
    for (size_t row = 0; row < piece->rows; row++) {
        TF_TRY(tf_column_get(&column, row, arena, &values[row], error));
        if (values[row].kind != type->kind || tf_kind_is_nested(type->kind))
            TF_TRY(tf_value_cast(&values[row], type, (tf_style){0}, arena, &values[row], error));
    }
    return TIFFIN_OK;
}

static tiffin_status read_cell(const tf_plan *plan, const tf_piece *piece, size_t index,
                               tf_arena *arena, const tiffin_value **out, tiffin_error *error)
{
    tiffin_value *values = TF_UNSET(arena, tiffin_value, piece->rows);
    if ((*out = values) == NULL)
        return tf_no_memory(error);
    if (tf_cell_is_given(&plan->cells[index])) {
        for (size_t row = 0; row < piece->rows; row++)
            TF_TRY(tf_vector_get(&piece->given[index], row, arena, &values[row], error));
        return TIFFIN_OK;
    }
    struct ArrowSchema schema;
    tiffin_status status = read_stored_cell(piece, index, plan->cells[index].feature->type, &schema,
                                            arena, values, error);
    TF_RELEASE(&schema);
    return status;
}

static tiffin_status compute_piece(tiffin_training *t, tf_piece *piece, tf_arena *arena,
                                   tiffin_error *error)
{
    const tf_plan *plan = t->plan;
    const tiffin_value **values = TF_NEW(arena, const tiffin_value *, plan->cell_count);
    if (values == NULL)
        return tf_no_memory(error);
    for (const tf_computation *c = plan->computations;
         c < plan->computations + plan->computation_count; c++)
        for (size_t i = 0; i < c->input_count; i++)
            if (values[c->input_cells[i]] == NULL)
                TF_TRY(read_cell(plan, piece, c->input_cells[i], arena, &values[c->input_cells[i]],
                                 error));
    TF_TRY(tf_compute(&t->computer, values, piece->rows, arena, error));
    for (size_t i = 0; i < plan->cell_count; i++)
        if (plan->cells[i].role == TF_CELL_COMPUTED)
            TF_TRY(tf_array_of_values(values[i], piece->rows, plan->cells[i].feature->type,
                                      &piece->cells[i], error));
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
        if (t->plan->computation_count > 0)
            TF_TRY(compute_piece(t, piece, &s->arena, error));
        tf_arena_free(&piece->arena);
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

static tiffin_status make_batch(const tiffin_training *t, tf_piece *piece, struct ArrowArray *out,
                                tiffin_error *error)
{
    const struct ArrowArray *entities = &piece->batch->array;
    size_t count = (size_t)entities->n_children;
    TF_TRY(tf_array_new(piece->rows, 1, count + t->plan->output_count, NULL, out, error));
    for (size_t i = 0; i < count; i++)
        TF_TRY(tf_array_slice(entities->children[i], (size_t)entities->offset + piece->first,
                              piece->rows, &piece->batch->share, out->children[i], error));
    for (size_t i = 0; i < t->plan->output_count; i++)
        TF_TRY(tf_array_slice(&piece->cells[t->plan->outputs[i].cell], 0, piece->rows,
                              &piece->share, out->children[count + i], error));
    return TIFFIN_OK;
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
    if (make_batch(t, piece, out, error) != TIFFIN_OK) {
        TF_RELEASE(out);
        return tf_failure(error);
    }
    t->next++;
    tf_task_advance(&t->task, piece->rows);
    tf_share_release(&piece->share);
    return TIFFIN_OK;
}
