/* What a tiffin_training holds.
 *
 * Entity rows are cut into pieces, and each piece becomes one batch of the result. A slice is as
 * many pieces as fit in memory at once: they are joined together, in one scan of each view's
 * history. */
#ifndef TF_OPS_TRAINING_TRAINING_H
#define TF_OPS_TRAINING_TRAINING_H

#include "offline/batches.h"
#include "offline/kernels/windows.h"
#include "ops/compute.h"
#include "ops/history/reading.h"

/* A batch of entity rows as it came, which the result's entity columns point into. */
typedef struct {
    tf_share share;
    struct ArrowArray array;
} tf_entity_batch;

typedef struct {
    tf_share share;
    tf_entity_batch *batch;
    size_t first, rows; /* Within the batch. */
    uint64_t number;    /* Of its first row, among all. */
    tf_arena arena; /* Holds the vectors until the piece is joined, and then the rows that pass the
                       root's filter. */
    tf_vector *given; /* For each cell, then for the time. NULL until converted. */
    bool *passes;     /* NULL if the root has no filter. */
    size_t cell_count;
    struct ArrowArray cells[]; /* Those that are not given, and those that are outputs. */
} tf_piece;

struct tiffin_training {
    tf_batches result; /* First, so that the training set is a tf_batches. */
    tf_task task;
    tf_reader reader;
    tf_history *histories; /* One for each join. */
    tf_repeats *repeats;   /* Likewise. */
    size_t history_count;

    /* A retrieval has no plan, and its result is `entities`, made of these rows. */
    tf_catalog *catalog;
    tf_cursor *retrieved;
    tf_history *root_history; /* If the entity rows are those of a tree's root, which `retrieved`
                                 then reads. */

    tf_plan *plan;
    bool borrows_plan;
    tf_plan_output *outputs; /* The plan's, but for those that are columns of the entity rows. */
    size_t output_count;
    bool filter_by_created;
    tf_computer computer;

    tf_batches *entities;
    const char *entity_place; /* Such as "labels.csv", for errors. */
    size_t *given_columns;    /* For each given cell, its column among the entities'. */
    size_t time_column;       /* Past the last, if rows have no time and so mean now. */
    bool time_is_guessed;     /* Only its type speaks for that column. */
    tiffin_time now;

    size_t slice_rows, varying_budget;
    tf_buffer pieces;    /* Pointers to those that have been cut and not handed out. */
    size_t next, joined; /* Those from the first number up to the second are ready. */
    uint64_t rows_cut;
    bool exhausted;             /* There are no more entity rows to cut. */
    struct tf_request *request; /* NULL unless its stages have been asked for. */
    tiffin_error failure;       /* Once it has failed, it stays so. */
};

/* An empty one whose result comes from `next`. NULL if memory runs out. */
tiffin_training *tf_training_new(tiffin_store *store, tiffin_progress progress,
                                 tiffin_status (*next)(tf_batches *, struct ArrowArray *,
                                                       tiffin_error *));

/* Makes a new one the training set of a plan, which it borrows. It takes `entities`. */
tiffin_status tf_training_of_plan(tiffin_training *training, tf_plan *plan, tf_batches *entities,
                                  tiffin_error *error);

/* The steps of tiffin_training_new, for a caller that has set the plan and opened the engine. */
tiffin_status tf_training_open_history(tiffin_training *training, const tf_view *view,
                                       const tf_feature *const *features, size_t count,
                                       tf_history *out, tiffin_error *error);
tiffin_status tf_training_open_entities(tiffin_training *training,
                                        const tiffin_training_options *options,
                                        tiffin_error *error);
tiffin_status tf_training_open_result(tiffin_training *training, tiffin_error *error);

/* Sets `time_column`. `names` are the entity rows', and `given_columns` must be set. */
tiffin_status tf_training_find_time(tiffin_training *training, const char *const *names,
                                    tiffin_error *error);
/* Given the first piece, refuses text like dates beside a time column that is a guess. */
tiffin_status tf_piece_check_time(const tiffin_training *training, tf_piece *piece,
                                  tiffin_error *error);

/* The `next` of a result that is just `entities`. */
tiffin_status tf_training_pass_on(tf_batches *result, struct ArrowArray *out, tiffin_error *error);

/* Given the plan and the entities' schema, finds their columns and makes the result's schema. */
tiffin_status tf_training_bind(tiffin_training *training, tiffin_error *error);

/* Whether its joins run on a cluster. One that borrows its plan is there to be looked into, and
 * reads its histories here. */
static inline bool tf_training_is_spread(const tiffin_training *training)
{
    return training->reader.store->config.spark_conf != NULL && !training->borrows_plan;
}

/* Sets `slice_rows` and `varying_budget` from the memory allowed. */
void tf_slices_plan(tiffin_training *training);
/* The `next` of the result. */
tiffin_status tf_slices_next(tf_batches *result, struct ArrowArray *out, tiffin_error *error);
void tf_slices_free(tiffin_training *training);

/* Moves from a batch of entity rows that fits in one piece, and converts its given cells. The
 * caller releases the piece's share. */
tiffin_status tf_piece_of_batch(tiffin_training *training, struct ArrowArray *rows, tf_piece **out,
                                tiffin_error *error);

/* ---- The cells of a piece ---- */

/* A cell that holds keys, as a vector that lasts as long as `arena` and the cell. */
tiffin_status tf_piece_keys(const tf_plan *plan, const tf_piece *piece, size_t cell,
                            tf_arena *arena, tf_vector *out, tiffin_error *error);
/* Once a join's kernel has run: fills a window view's echoes, and applies the filter. */
tiffin_status tf_piece_finish_join(const tf_plan *plan, const tf_join *join, tf_piece *piece,
                                   tf_arena *scratch, tiffin_error *error);
/* Once all have: computes the on-demand views, and finds the rows that pass the root's filter. */
tiffin_status tf_piece_finish(tiffin_training *training, tf_piece *piece, tf_arena *scratch,
                              tiffin_error *error);
/* Its part of the result. */
tiffin_status tf_piece_batch(const tiffin_training *training, tf_piece *piece,
                             struct ArrowArray *out, tiffin_error *error);

#endif
