#include "ops/compute.h"

#include <stdlib.h>

#include "base/fork.h"
#include "base/text.h"
#include "ops/worker.h"

void tf_computer_free(tf_computer *computer)
{
    bool own = computer->formulas != NULL && computer->epoch == tf_fork_epoch;
    for (size_t i = 0; own && i < computer->plan->computation_count; i++)
        tf_formula_free(computer->formulas[i]);
    free((void *)computer->formulas);
    computer->formulas = NULL;
}

static tiffin_status run_formula(tf_computer *computer, size_t index, const tiffin_rows *inputs,
                                 tiffin_reply *reply, tiffin_error *error)
{
    if (computer->epoch != tf_fork_epoch)
        tf_computer_free(computer);
    computer->epoch = tf_fork_epoch;
    if (computer->formulas == NULL)
        computer->formulas =
            (tf_formula **)calloc(computer->plan->computation_count, sizeof(tf_formula *));
    if (computer->formulas == NULL)
        return tf_no_memory(error);
    tf_formula **formula = &computer->formulas[index];
    /* DuckDB has locks of its own, which a child must not inherit held. */
    tf_fork_hold();
    tiffin_status status =
        *formula ? TIFFIN_OK : tf_formula_new(&computer->plan->computations[index], formula, error);
    if (status == TIFFIN_OK)
        status = tf_formula_run(*formula, inputs, reply->arena, &reply->rows, error);
    tf_fork_release();
    return status;
}

static tiffin_status take_output(const tiffin_rows *reply, const tf_feature *feature,
                                 tf_arena *arena, const tiffin_value **out, tiffin_error *error)
{
    const tiffin_column *column = reply->columns, *end = column + reply->column_count;
    while (column < end && !tf_same(column->name, feature->name))
        column++;
    if (column == end)
        return tf_invalid(error,
                          "the function gave no '%s'; return it, or remove it from the schema",
                          feature->name);
    tiffin_value *values = TF_UNSET(arena, tiffin_value, reply->row_count);
    if ((*out = values) == NULL)
        return tf_no_memory(error);
    for (size_t row = 0; row < reply->row_count; row++)
        if (tf_value_cast(&column->values[row], feature->type, (tf_style){0}, arena, &values[row],
                          error) != TIFFIN_OK)
            return tf_fail_at(error, "output '%s'", feature->name);
    return TIFFIN_OK;
}

static tiffin_status compute(tf_computer *computer, size_t index, const tiffin_value **cells,
                             size_t rows, tf_arena *arena, tiffin_error *error)
{
    const tf_computation *computation = &computer->plan->computations[index];
    const tf_on_demand_view *view = computation->view;
    tiffin_column *columns = TF_NEW(arena, tiffin_column, computation->input_count);
    if (columns == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < computation->input_count; i++)
        columns[i] =
            (tiffin_column){computation->inputs[i].name, cells[computation->input_cells[i]]};
    tiffin_rows inputs = {columns, computation->input_count, rows};
    tiffin_reply reply = {arena};
    if (computation->function != NULL)
        TF_TRY(computer->runner->call(computer->runner->context, computation->function, &inputs,
                                      &reply, error));
    else
        TF_TRY(run_formula(computer, index, &inputs, &reply, error));
    if (reply.rows.column_count > 0 && reply.rows.row_count != rows)
        return tf_invalid(error, "the function gave %zu rows for %zu; return one for each",
                          reply.rows.row_count, rows);
    for (size_t i = 0; i < view->feature_count; i++)
        TF_TRY(take_output(&reply.rows, &view->features[i], arena,
                           &cells[computation->first_cell + i], error));
    return TIFFIN_OK;
}

tiffin_status tf_compute(tf_computer *computer, const tiffin_value **cells, size_t rows,
                         tf_arena *arena, tiffin_error *error)
{
    for (size_t i = 0; rows > 0 && i < computer->plan->computation_count; i++) {
        if (compute(computer, i, cells, rows, arena, error) == TIFFIN_OK)
            continue;
        /* The inputs had their types, so the fault is the view's and not the caller's. */
        if (error->status == TIFFIN_INVALID)
            error->status = TIFFIN_FUNCTION;
        return tf_fail_at(error, "on-demand view '%s'", computer->plan->computations[i].view->name);
    }
    return TIFFIN_OK;
}
