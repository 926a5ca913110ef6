/* Cells, and the joins that fill them. */
#include "base/text.h"
#include "plan/compiler.h"

tiffin_status tf_add_cell(tf_compiler *c, tf_cell cell, size_t *out)
{
    *out = TF_LENGTH(&c->cells, tf_cell);
    TF_PUSH(&c->cells, cell);
    return tf_buffer_status(&c->cells, c->error);
}

tiffin_status tf_given_cell(tf_compiler *c, tf_cell cell, size_t *out)
{
    for (*out = 0; *out < TF_LENGTH(&c->cells, tf_cell); ++*out) {
        const tf_cell *other = tf_cell_at(c, *out);
        if (other->role == cell.role && tf_same(other->name, cell.name) &&
            tf_same(other->feature->dtype, cell.feature->dtype))
            return TIFFIN_OK;
    }
    return tf_add_cell(c, cell, out);
}

bool tf_joins_share_keys(const tf_join *a, const tf_join *b)
{
    return a->view->key_count == b->view->key_count &&
           memcmp(a->key_cells, b->key_cells, sizeof a->key_cells) == 0;
}

/* ---- Columns ---- */

const tf_feature *tf_selectable(const tf_view *view, size_t *count)
{
    *count = view->windows ? view->windows->count : view->feature_count;
    return view->windows ? view->windows->outputs : view->features;
}

static const tf_feature *named(const tf_feature *all, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (tf_same(all[i].name, name))
            return &all[i];
    return NULL;
}

static const tf_feature *column_of(const tf_view *view, const char *name)
{
    size_t count;
    const tf_feature *key = named(view->keys, view->key_count, name),
                     *all = tf_selectable(view, &count);
    return key ? key : named(all, count, name);
}

static tiffin_status no_such(tf_compiler *c, const char *view, const char *name,
                             const tf_feature *all, size_t count)
{
    tf_nearest nearest = {.wanted = name};
    for (size_t i = 0; i < count; i++)
        tf_nearest_offer(&nearest, all[i].name);
    tf_error_set(c->error, TIFFIN_NOT_FOUND, "view '%s' has no feature '%s'", view, name);
    tf_nearest_tell(&nearest, c->error);
    return TIFFIN_NOT_FOUND;
}

static tiffin_status need_column(tf_compiler *c, const tf_view *view, const char *name,
                                 const tf_feature **out)
{
    size_t count;
    const tf_feature *all = tf_selectable(view, &count);
    return (*out = column_of(view, name)) ? TIFFIN_OK : no_such(c, view->name, name, all, count);
}

tiffin_status tf_pick(tf_compiler *c, const json_t *projection, const tf_feature *all,
                      size_t all_count, const tf_feature ***out, size_t *count)
{
    const json_t *wanted = json_object_get(projection, "features"),
                 *listed = wanted ? wanted : json_object_get(projection, "except");
    size_t listed_count = json_array_size(listed);
    const tf_feature **found =
        TF_NEW(&c->plan->arena, const tf_feature *, listed_count + (wanted ? 0 : all_count));
    if (found == NULL)
        return tf_no_memory(c->error);
    for (size_t i = 0; i < listed_count; i++) {
        const char *name = json_string_value(json_array_get(listed, i));
        if ((found[i] = named(all, all_count, name)) == NULL)
            return no_such(c, tf_json_string(projection, "view"), name, all, all_count);
    }
    *out = wanted ? found : found + listed_count;
    *count = wanted ? listed_count : 0;
    for (size_t i = 0; wanted == NULL && i < all_count; i++) {
        bool left_out = false;
        for (size_t j = 0; j < listed_count; j++)
            left_out |= found[j] == &all[i];
        if (!left_out)
            (*out)[(*count)++] = &all[i];
    }
    return TIFFIN_OK;
}

static bool is_key(const tf_view *view, const tf_feature *column)
{
    return named(view->keys, view->key_count, column->name) == column;
}

static tiffin_status stored_cell(tf_compiler *c, size_t index, const tf_feature *column,
                                 size_t *out)
{
    tf_join *join = tf_join_at(c, index);
    size_t end = join->feature_count + join->echo_count;
    for (size_t i = 0; i < end; i++) {
        *out = join->cells[i];
        if (join->features[i] == column)
            return TIFFIN_OK;
    }
    bool echo = is_key(join->view, column);
    size_t at = echo ? end : join->feature_count;
    join->features[end] = join->features[at];
    join->cells[end] = join->cells[at];
    join->features[at] = column;
    ++*(echo ? &join->echo_count : &join->feature_count);
    /* A window view has a row for every key, so its echo is a copy, and has the type of the
     * original. */
    const tf_feature *type =
        echo && join->view->windows ? tf_cell_at(c, tf_join_echoed(join, at))->feature : column;
    TF_TRY(tf_add_cell(
        c, (tf_cell){TF_CELL_STORED, column->name, type, join->view->name, .join = index}, out));
    join->cells[at] = *out;
    return TIFFIN_OK;
}

static bool rows_have(const tf_compiler *c, const char *name)
{
    return name != NULL && tf_column_index(name, c->names, c->name_count) < c->name_count;
}

tiffin_status tf_use_column(tf_compiler *c, const tf_use *use, const tf_feature *column,
                            tf_cell_role role, size_t *out)
{
    const tf_view *view = use->view;
    if (use->join == TF_NO_JOIN || (use->is_root && rows_have(c, column->name)))
        return tf_given_cell(c, (tf_cell){role, column->name, column, view->name, column->entity},
                             out);
    if (!use->is_root || !is_key(view, column))
        return stored_cell(c, use->join, column, out);
    *out = tf_join_at(c, use->join)->key_cells[column - view->keys];
    return TIFFIN_OK;
}

/* ---- Keys ---- */

/* For each of the view's keys, the column that the projection says holds it, or NULL. */
static tiffin_status map_keys(tf_compiler *c, json_t *projection, const tf_view *view,
                              const char **out)
{
    json_t *on = json_object_get(projection, "on"), *column;
    json_t *left = on ? on : json_object_get(projection, "left_on"),
           *right = on ? on : json_object_get(projection, "right_on");
    json_auto_t *map = json_object();
    const char *names[TF_KEYS_MAX], *key;
    for (size_t i = 0; i < view->key_count; i++)
        names[i] = view->keys[i].name;
    json_object_update(map, json_object_get(projection, "join_key_map"));
    if (json_array_size(left) != (right ? json_array_size(right) : left != NULL) ||
        (left && !right && view->key_count != 1))
        return tf_invalid(c->error,
                          "the join of view '%s' is ambiguous; list one of its keys in right_on "
                          "for each column in left_on",
                          view->name);
    size_t i;
    json_array_foreach (left, i, column)
        TF_TRY(tf_json_set(map, right ? json_string_value(json_array_get(right, i)) : names[0],
                           json_incref(column), c->error));
    if (json_object_size(map) < json_array_size(left))
        return tf_invalid(c->error, "the join of view '%s' names a key twice; name each once",
                          view->name);
    json_object_foreach (map, key, column) {
        size_t at = tf_name_index(key, names, view->key_count);
        if (at == view->key_count) {
            tf_error_set(c->error, TIFFIN_INVALID, "%s names '%s', which is not a key of view '%s'",
                         left ? "the join" : "join_key_map", key, view->name);
            tf_suggest(c->error, key, names, view->key_count);
            return TIFFIN_INVALID;
        }
        out[at] = json_string_value(column);
    }
    return TIFFIN_OK;
}

/* A key is the parent's column of that name. If the root has none, the caller gives it, as in a
 * star. */
static tiffin_status key_cell(tf_compiler *c, const tf_use *parent, const tf_view *view,
                              const tf_feature *key, const char *mapped, size_t *out)
{
    const char *name = mapped ? mapped : key->name;
    const tf_feature *column = parent ? column_of(parent->view, name) : NULL;
    if (parent == NULL || (column == NULL && mapped == NULL && parent->is_root))
        return tf_given_cell(
            c, (tf_cell){TF_CELL_KEY, name, key, view->name, mapped ? NULL : key->entity}, out);
    if (need_column(c, parent->view, name, &column) != TIFFIN_OK) {
        c->error->status = TIFFIN_INVALID;
        return tf_fail_at(c->error,
                          "nothing holds the key '%s' of view '%s' (name its column in left_on)",
                          key->name, view->name);
    }
    if (column->type->kind != key->type->kind &&
        !(tf_kind_is_integer(column->type->kind) && tf_kind_is_integer(key->type->kind)))
        return tf_invalid(
            c->error,
            "'%s' of view '%s' is a %s, and the key '%s' of view '%s' is a %s; give them one type",
            column->name, parent->view->name, column->dtype, key->name, view->name, key->dtype);
    return tf_use_column(c, parent, column, TF_CELL_KEY, out);
}

/* ---- Filters ---- */

typedef struct {
    tf_compiler *compiler;
    const tf_view *view;
} scope;

static tiffin_status find_operand(const void *context, const char *name, tf_field *out,
                                  tiffin_error *error)
{
    (void)error;
    const scope *s = context;
    const tf_feature *column;
    TF_TRY(need_column(s->compiler, s->view, name, &column));
    *out = (tf_field){column->name, column->type};
    return TIFFIN_OK;
}

static tiffin_status compile_filter(tf_compiler *c, const tf_use *use, const char *text,
                                    tf_filter *out)
{
    size_t *cells = TF_NEW(&c->plan->arena, size_t, TF_OPERANDS_MAX);
    *out = (tf_filter){NULL, text, cells};
    if (cells == NULL)
        return tf_no_memory(c->error);
    if (tf_predicate_new(text, find_operand, &(scope){c, use->view}, &c->plan->arena,
                         &out->predicate, c->error) != TIFFIN_OK)
        return tf_fail_at(c->error, "the filter of view '%s'", use->view->name);
    for (size_t i = 0; i < out->predicate->name_count; i++)
        TF_TRY(tf_use_column(c, use, column_of(use->view, out->predicate->names[i]),
                             TF_CELL_REQUEST, &cells[i]));
    return TIFFIN_OK;
}

bool tf_filter_passes(const tf_filter *filter, const tiffin_value *const *cells, size_t row)
{
    tiffin_value operands[TF_OPERANDS_MAX];
    for (size_t i = 0; i < filter->predicate->name_count; i++)
        operands[i] = cells[filter->cells[i]][row];
    return tf_predicate_holds(filter->predicate, operands);
}

/* ---- Joins ---- */

static tiffin_status find_join(tf_compiler *c, json_t *projection, const tf_use *parent,
                               const char *filter, tf_use *use)
{
    const tf_view *view = use->view;
    tf_join join = {view, .filter.text = filter};
    const char *mapped[TF_KEYS_MAX] = {0};
    if (view->keyless)
        return tf_invalid(c->error,
                          "view '%s' has no primary key, so it can only be ingested into, "
                          "retrieved, and be the root of a tree; give it one in a new version",
                          view->name);
    TF_TRY(map_keys(c, projection, view, mapped));
    for (size_t i = 0; i < view->key_count; i++) {
        TF_TRY(key_cell(c, parent, view, &view->keys[i], mapped[i], &join.key_cells[i]));
        const tf_cell *cell = tf_cell_at(c, join.key_cells[i]);
        if (cell->role == TF_CELL_STORED)
            join.level = TF_MAX(join.level, tf_join_at(c, cell->join)->level + 1);
    }
    for (use->join = 0; use->join < TF_LENGTH(&c->joins, tf_join); use->join++) {
        const tf_join *other = tf_join_at(c, use->join);
        if (other->view == view && tf_joins_share_keys(other, &join) &&
            tf_same(other->filter.text, filter))
            return TIFFIN_OK;
    }
    size_t most;
    tf_selectable(view, &most);
    join.features = TF_NEW(&c->plan->arena, const tf_feature *, most + view->key_count);
    join.cells = TF_NEW(&c->plan->arena, size_t, most + view->key_count);
    TF_PUSH(&c->joins, join);
    c->joins.failed |= join.features == NULL || join.cells == NULL;
    TF_TRY(tf_buffer_status(&c->joins, c->error));
    return filter ? compile_filter(c, use, filter, &tf_join_at(c, use->join)->filter) : TIFFIN_OK;
}

static bool root_is_joined(const tf_compiler *c, const tf_view *root)
{
    if (c->names == NULL)
        return root->online || root->windows != NULL;
    bool has_keys = root->key_count > 0;
    for (size_t i = 0; i < root->key_count; i++)
        has_keys &= rows_have(c, root->keys[i].name) || rows_have(c, root->keys[i].entity);
    return has_keys;
}

tiffin_status tf_use_view(tf_compiler *c, json_t *projection, const tf_use *parent, bool is_root,
                          tf_use *out)
{
    const char *filter = tf_json_string(projection, "filter");
    *out = (tf_use){NULL, TF_NO_JOIN, is_root};
    TF_TRY(tf_catalog_need_view(c->plan->catalog, tf_json_string(projection, "view"), &out->view,
                                c->error));
    if (!is_root)
        return find_join(c, projection, parent, filter, out);
    c->plan->root = out->view;
    if (root_is_joined(c, out->view))
        TF_TRY(find_join(c, projection, NULL, NULL, out));
    return filter ? compile_filter(c, out, filter, &c->plan->filter) : TIFFIN_OK;
}
