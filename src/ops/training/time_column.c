/* Choosing the column that says when each entity row happened, or refusing to guess. */
#include "base/text.h"
#include "offline/sources/survey.h"
#include "ops/training/training.h"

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

static bool is_time(const struct ArrowSchema *column)
{
    return tf_starts_with(column->format, "ts") || tf_starts_with(column->format, "td");
}

static bool is_given_column(const tiffin_training *t, size_t column)
{
    for (size_t i = 0; i < t->plan->cell_count; i++)
        if (tf_cell_is_given(&t->plan->cells[i]) && t->given_columns[i] == column)
            return true;
    return false;
}

static tiffin_status refuse_times(const char *chosen, const char *other, tiffin_error *error)
{
    return tf_invalid(error,
                      "the entity rows have the time columns '%s' and '%s'; name the one that says "
                      "when each row happened 'event_timestamp'",
                      chosen, other);
}

/* The rows' times may be dates, or be spelt in a way that was taken for text or numbers. The one
 * timestamp column is then the wrong one. */
static tiffin_status check_time_column(tiffin_training *t, const tf_view *timed,
                                       const char *const *names, tiffin_error *error)
{
    const char *chosen = names[t->time_column];
    t->time_is_guessed = !tf_names_event_time(chosen) && !tf_same(chosen, timed->timestamp_field);
    for (size_t i = 0; t->time_is_guessed && i < (size_t)t->entities->schema.n_children; i++)
        if (tf_names_event_time(names[i]) || tf_same(names[i], timed->timestamp_field) ||
            (i != t->time_column && is_time(t->entities->schema.children[i]) &&
             !is_given_column(t, i)))
            return refuse_times(chosen, names[i], error);
    return TIFFIN_OK;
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

tiffin_status tf_training_find_time(tiffin_training *t, const char *const *names,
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
    const char *first = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_time(schema->children[i]) && first != NULL)
            return refuse_times(first, names[i], error);
        first = is_time(schema->children[i]) ? names[i] : first;
    }
    return tf_invalid(error, "the entity rows have no time column; name the one that says when "
                             "each row happened 'event_timestamp'");
}
