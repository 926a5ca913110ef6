/* Online reads. */
#include "ops/lookup.h"

#include <stdlib.h>

#include "base/text.h"

/* ---- Compiling ---- */

static void forget_plan(tiffin_lookup *lookup)
{
    tf_computer_free(&lookup->computer);
    tf_plan_free(lookup->plan);
    lookup->plan = NULL;
    lookup->result = (tiffin_vectors){0};
}

static tiffin_status order_reads(tiffin_lookup *lookup, tiffin_error *error)
{
    const tf_plan *plan = lookup->plan;
    lookup->has_ttl = false;
    for (size_t i = 0; i < plan->join_count; i++) {
        const tf_join *join = &plan->joins[i];
        if (!join->view->online)
            return tf_invalid(error,
                              "view '%s' is not online; set its 'online' to true, apply and "
                              "materialize",
                              join->view->name);
        lookup->has_ttl |= join->view->ttl != 0;
        size_t at = i;
        for (size_t j = 0; j < i; j++)
            at = tf_joins_share_keys(&plan->joins[lookup->read_joins[j]], join) ? j + 1 : at;
        memmove(&lookup->read_joins[at + 1], &lookup->read_joins[at], (i - at) * sizeof(size_t));
        lookup->read_joins[at] = i;
    }
    for (size_t i = 0; i < plan->join_count; i++) {
        const tf_join *join = &plan->joins[lookup->read_joins[i]];
        lookup->reads[i] = (tf_read){join->view, join->features, join->feature_count};
    }
    return TIFFIN_OK;
}

static void add_output(tiffin_lookup *lookup, const char *name, size_t index)
{
    const tf_cell *cell = &lookup->plan->cells[index];
    lookup->output_cells[lookup->result.column_count] = index;
    lookup->outputs[lookup->result.column_count++] = (tiffin_output){
        name, cell->role == TF_CELL_KEY ? NULL : cell->view, cell->feature->dtype,
        cell->role == TF_CELL_STORED ? lookup->plan->joins[cell->join].view->ttl : 0};
}

static void name_outputs(tiffin_lookup *lookup)
{
    const tf_plan *plan = lookup->plan;
    lookup->result = (tiffin_vectors){lookup->outputs, .revision = plan->catalog->revision};
    for (size_t i = 0; i < plan->cell_count; i++) {
        bool is_new_key = plan->cells[i].role == TF_CELL_KEY;
        for (size_t j = 0; is_new_key && j < lookup->result.column_count; j++)
            is_new_key = !tf_same(lookup->outputs[j].name, plan->cells[i].name);
        if (is_new_key)
            add_output(lookup, plan->cells[i].name, i);
    }
    lookup->result.key_count = lookup->result.column_count;
    for (size_t i = 0; i < plan->output_count; i++)
        add_output(lookup, plan->outputs[i].name, plan->outputs[i].cell);
}

static tiffin_status take_plan(tiffin_lookup *lookup, tiffin_error *error)
{
    tf_plan *plan;
    TF_TRY(tf_store_plan(lookup->store, &lookup->selection, &plan, error));
    lookup->plan = plan;
    tf_arena *arena = &plan->arena;
    lookup->computer = (tf_computer){plan, &lookup->store->runner};
    lookup->reads = TF_NEW(arena, tf_read, plan->join_count);
    lookup->read_joins = TF_NEW(arena, size_t, plan->join_count);
    lookup->outputs = TF_NEW(arena, tiffin_output, plan->cell_count + plan->output_count);
    lookup->output_cells = TF_NEW(arena, size_t, plan->cell_count + plan->output_count);
    lookup->values = TF_NEW(arena, const tiffin_value *, plan->cell_count);
    lookup->presence = TF_NEW(arena, const uint8_t *, plan->cell_count);
    lookup->event_times = TF_NEW(arena, const tiffin_time *, plan->cell_count);
    if (!lookup->reads || !lookup->read_joins || !lookup->outputs || !lookup->output_cells ||
        !lookup->values || !lookup->presence || !lookup->event_times)
        return tf_no_memory(error);
    name_outputs(lookup);
    TF_TRY(order_reads(lookup, error));
    return tf_lookup_plan_log(lookup, error);
}

static tiffin_status keep_current(tiffin_lookup *lookup, tiffin_error *error)
{
    if (lookup->plan != NULL &&
        tf_registry_is_current(lookup->store->registry, lookup->result.revision))
        return TIFFIN_OK;
    forget_plan(lookup);
    if (take_plan(lookup, error) == TIFFIN_OK)
        return TIFFIN_OK;
    forget_plan(lookup);
    return tf_failure(error);
}

static bool copy_selection(const tiffin_selection *from, tf_arena *arena, tiffin_selection *out)
{
    const char **features = TF_NEW(arena, const char *, from->feature_count);
    *out = (tiffin_selection){features, from->feature_count,
                              .full_feature_names = from->full_feature_names};
    for (size_t i = 0; features != NULL && i < from->feature_count; i++)
        if ((features[i] = tf_arena_string(arena, from->features[i])) == NULL)
            return false;
    return features != NULL &&
           (!from->service || (out->service = tf_arena_string(arena, from->service))) &&
           (!from->service_definition ||
            (out->service_definition = tf_arena_string(arena, from->service_definition)));
}

tiffin_status tiffin_lookup_new(tiffin_store *store, const tiffin_selection *selection,
                                tiffin_lookup **out, tiffin_error *error)
{
    tiffin_lookup *lookup = calloc(1, sizeof *lookup);
    *out = NULL;
    if (lookup == NULL)
        return tf_no_memory(error);
    lookup->store = store;
    tiffin_status status = copy_selection(selection, &lookup->own, &lookup->selection)
                               ? keep_current(lookup, error)
                               : tf_no_memory(error);
    if (status == TIFFIN_OK)
        *out = lookup;
    else
        tiffin_lookup_free(lookup);
    return status;
}

void tiffin_lookup_free(tiffin_lookup *lookup)
{
    if (lookup == NULL)
        return;
    forget_plan(lookup);
    tf_arena_free(&lookup->own);
    tf_arena_free(&lookup->run);
    tf_buffer_free(&lookup->text);
    free(lookup);
}

/* A plan that no longer compiles gives nothing, and says why when it is run. */
static const tf_plan *current_plan(tiffin_lookup *lookup)
{
    static const tf_plan empty;
    tiffin_error error;
    return keep_current(lookup, &error) == TIFFIN_OK ? lookup->plan : &empty;
}

size_t tiffin_lookup_feature_count(tiffin_lookup *lookup)
{
    return current_plan(lookup)->output_count;
}

bool tiffin_lookup_calls_python(tiffin_lookup *lookup)
{
    const tf_plan *plan = current_plan(lookup);
    for (size_t i = 0; i < plan->computation_count; i++)
        if (plan->computations[i].function != NULL)
            return true;
    return false;
}

/* ---- Running ---- */

static tiffin_status take_given(tiffin_lookup *lookup, size_t index, const tiffin_rows *entities,
                                const char *const *names, tiffin_error *error)
{
    const tf_cell *cell = &lookup->plan->cells[index];
    tiffin_kind kind = cell->feature->type->kind;
    size_t column;
    TF_TRY(tf_cell_find(cell, names, entities->column_count, &column, error));
    tiffin_value *values = TF_UNSET(&lookup->run, tiffin_value, entities->row_count);
    if ((lookup->values[index] = values) == NULL)
        return tf_no_memory(error);
    for (size_t row = 0; row < entities->row_count; row++) {
        values[row] = entities->columns[column].values[row];
        if (kind == TIFFIN_INT64 && values[row].kind == TIFFIN_INT64)
            continue;
        if (tf_value_cast(&values[row], cell->feature->type, (tf_style){0}, &lookup->run,
                          &values[row], error) != TIFFIN_OK)
            return tf_fail_at(error, "entity row %zu, column '%s'", row + 1, names[column]);
        if (!tf_value_copy(&values[row], &lookup->run, &values[row]))
            return tf_no_memory(error);
    }
    return TIFFIN_OK;
}

/* Takes the caller's columns, and marks every cell that is not stored as present and timeless. */
static tiffin_status take_entities(tiffin_lookup *lookup, const tiffin_rows *entities,
                                   tiffin_error *error)
{
    const tf_plan *plan = lookup->plan;
    size_t rows = entities->row_count;
    const char **names = TF_UNSET(&lookup->run, const char *, entities->column_count);
    uint8_t *present = TF_UNSET(&lookup->run, uint8_t, rows);
    tiffin_time *timeless = TF_UNSET(&lookup->run, tiffin_time, rows);
    if (names == NULL || present == NULL || timeless == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < entities->column_count; i++)
        names[i] = entities->columns[i].name;
    for (size_t row = 0; row < rows; row++) {
        present[row] = TIFFIN_PRESENT;
        timeless[row] = TIFFIN_NO_TIME;
    }
    for (size_t i = 0; i < plan->cell_count; i++) {
        if (plan->cells[i].role == TF_CELL_STORED)
            continue;
        lookup->presence[i] = present;
        lookup->event_times[i] = timeless;
        if (tf_cell_is_given(&plan->cells[i]) && rows > 0)
            TF_TRY(take_given(lookup, i, entities, names, error));
    }
    return TIFFIN_OK;
}

static const tiffin_text *encode_keys(tiffin_lookup *lookup, const tf_join *join, size_t rows)
{
    tiffin_text *keys = TF_UNSET(&lookup->run, tiffin_text, rows);
    for (size_t row = 0; keys != NULL && row < rows; row++) {
        tiffin_value parts[TF_KEYS_MAX];
        bool whole = true;
        for (size_t i = 0; i < join->view->key_count; i++) {
            parts[i] = lookup->values[join->key_cells[i]][row];
            whole &= parts[i].kind != TIFFIN_NULL;
        }
        keys[row] =
            whole ? tf_key_encode(parts, join->view->key_count, &lookup->run) : (tiffin_text){0};
        if (whole && keys[row].data == NULL)
            return NULL;
    }
    return keys;
}

static tiffin_status fetch(tiffin_lookup *lookup, size_t rows, tiffin_error *error)
{
    const tf_plan *plan = lookup->plan;
    const tf_join *previous = NULL;
    for (size_t i = 0; i < plan->join_count; i++) {
        const tf_join *join = &plan->joins[lookup->read_joins[i]];
        tf_read *read = &lookup->reads[i];
        read->keys = previous && tf_joins_share_keys(previous, join)
                         ? read[-1].keys
                         : encode_keys(lookup, join, rows);
        read->found = TF_UNSET(&lookup->run, tf_compartment, rows);
        if (read->keys == NULL || read->found == NULL)
            return tf_no_memory(error);
        previous = join;
    }
    if (rows == 0 || plan->join_count == 0)
        return TIFFIN_OK;
    tf_online *online = lookup->store->online;
    return online->ops->read(online, lookup->reads, plan->join_count, rows, &lookup->run, error);
}

static tiffin_status decode(tiffin_lookup *lookup, const tf_join *join, const tf_compartment *found,
                            size_t rows, tiffin_time now, tiffin_error *error)
{
    size_t count = join->feature_count;
    tiffin_value *values = TF_UNSET(&lookup->run, tiffin_value, count * rows);
    uint8_t *presence = TF_UNSET(&lookup->run, uint8_t, count * rows);
    tiffin_time *times = TF_UNSET(&lookup->run, tiffin_time, rows);
    if (values == NULL || presence == NULL || times == NULL)
        return tf_no_memory(error);
    int64_t ttl = lookup->store->config.serve_expired ? 0 : join->view->ttl;
    for (size_t row = 0; row < rows; row++) {
        tiffin_text bytes = found[row].row;
        tiffin_time event = bytes.data ? found[row].stamp.rank.event : TF_ALWAYS;
        bool expired = tf_expired(event, ttl, now);
        size_t stored = bytes.data && !expired ? tf_row_slot_count(bytes) : 0;
        const uint8_t *absent = stored > 0 ? found[row].absent : NULL;
        times[row] = event <= TF_ALWAYS ? TIFFIN_NO_TIME : event;
        lookup->result.expired_count += expired;
        for (size_t i = 0, at = row; i < count; i++, at += rows) {
            const tf_slot *slot = &join->features[i]->slot;
            if (slot->index < stored && !(absent && tf_bit(absent, slot->index))) {
                presence[at] = TIFFIN_PRESENT;
                TF_TRY(tf_row_get(bytes, slot, &lookup->run, &values[at], error));
            } else {
                presence[at] = expired ? TIFFIN_EXPIRED : TIFFIN_MISSING;
                values[at] = (tiffin_value){0};
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        lookup->values[join->cells[i]] = values + i * rows;
        lookup->presence[join->cells[i]] = presence + i * rows;
        lookup->event_times[join->cells[i]] = times;
    }
    return TIFFIN_OK;
}

tiffin_status tiffin_lookup_run(tiffin_lookup *lookup, const tiffin_rows *entities,
                                const tiffin_time *at, const tiffin_vectors **out,
                                tiffin_error *error)
{
    size_t rows = entities->row_count;
    tiffin_vectors *result = &lookup->result;
    *out = NULL;
    result->row_count = result->expired_count = 0;
    if (rows > TIFFIN_LOOKUP_ROWS_MAX)
        return tf_invalid(error, "got %zu entity rows; ask for at most %d at once", rows,
                          TIFFIN_LOOKUP_ROWS_MAX);
    TF_TRY(keep_current(lookup, error));
    const tf_plan *plan = lookup->plan;
    tf_arena_reset(&lookup->run);
    TF_TRY(take_entities(lookup, entities, error));
    TF_TRY(fetch(lookup, rows, error));
    tiffin_time now = at ? *at : lookup->has_ttl ? tf_now() : 0;
    for (size_t i = 0; i < plan->join_count; i++)
        TF_TRY(decode(lookup, &plan->joins[lookup->read_joins[i]], lookup->reads[i].found, rows,
                      now, error));
    if (plan->computation_count > 0)
        TF_TRY(tf_compute(&lookup->computer, lookup->values, rows, &lookup->run, error));

    for (size_t i = 0; i < result->column_count; i++) {
        size_t cell = lookup->output_cells[i];
        lookup->outputs[i].values = lookup->values[cell];
        lookup->outputs[i].presence = lookup->presence[cell];
        lookup->outputs[i].event_times = lookup->event_times[cell];
    }
    result->row_count = rows;
    if (lookup->log_layout != NULL && rows > 0)
        tf_lookup_log(lookup);
    *out = result;
    return TIFFIN_OK;
}
