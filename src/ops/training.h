/* What a tiffin_training holds.
 *
 * Entity rows are cut into pieces, and each piece becomes one batch of the result. A slice is as
 * many pieces as fit in memory at once: they are joined together, in one scan of each view's
 * history. */
#ifndef TF_OPS_TRAINING_H
#define TF_OPS_TRAINING_H

#include "offline/batches.h"
#include "ops/compute.h"
#include "ops/reading.h"

typedef struct tf_piece tf_piece;

struct tiffin_training {
    tf_batches result; /* First, so that the training set is a tf_batches. */
    tf_task task;
    tf_reader reader;
    tf_history *histories; /* One for each join. */
    size_t history_count;

    /* A retrieval has no plan, and its result is `entities`, made of these rows. */
    tf_catalog *catalog;
    tf_cursor *retrieved;

    tf_plan *plan;
    bool filter_by_created;
    tf_computer computer;

    tf_batches *entities;
    const char *entity_place; /* Such as "labels.csv", for errors. */
    size_t *given_columns;    /* For each given cell, its column among the entities'. */
    size_t time_column;       /* Past the last, if rows have no time and so mean now. */
    tiffin_time now;

    size_t slice_rows, varying_budget;
    tf_buffer pieces;    /* Pointers to those that have been cut and not handed out. */
    size_t next, joined; /* Those from the first number up to the second are ready. */
    uint64_t rows_cut;
    bool exhausted;       /* There are no more entity rows to cut. */
    tiffin_error failure; /* Once it has failed, it stays so. */
};

/* An empty one whose result comes from `next`. NULL if memory runs out. */
tiffin_training *tf_training_new(tiffin_store *store, tiffin_progress progress,
                                 tiffin_status (*next)(tf_batches *, struct ArrowArray *,
                                                       tiffin_error *));

/* Sets `slice_rows` and `varying_budget` from the memory allowed. */
void tf_slices_plan(tiffin_training *training);
/* The `next` of the result. */
tiffin_status tf_slices_next(tf_batches *result, struct ArrowArray *out, tiffin_error *error);
void tf_slices_free(tiffin_training *training);

#endif
