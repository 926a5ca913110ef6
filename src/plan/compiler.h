/* What the files that compile a plan share. */
#ifndef TF_PLAN_COMPILER_H
#define TF_PLAN_COMPILER_H

#include "plan/plan.h"

#define TF_NO_JOIN SIZE_MAX

/* One use of a stored view. */
typedef struct {
    const tf_view *view;
    size_t join; /* TF_NO_JOIN if the request alone stands in for its row. */
    bool is_root;
} tf_use;

typedef struct {
    tf_plan *plan;
    /* The columns of entity rows that stand in for the root's. NULL if they are not known. */
    const char *const *names;
    size_t name_count;
    tf_buffer cells, joins, computations;
    tf_buffer tree_uses; /* Each use in a tree, for the on-demand views that read it. */
    tiffin_error *error;
} tf_compiler;

static inline tf_cell *tf_cell_at(const tf_compiler *c, size_t index)
{
    return &TF_ITEMS(&c->cells, tf_cell)[index];
}

static inline tf_join *tf_join_at(const tf_compiler *c, size_t index)
{
    return &TF_ITEMS(&c->joins, tf_join)[index];
}

static inline const char *tf_label_of(const json_t *projection)
{
    const char *alias = tf_json_string(projection, "alias");
    return alias ? alias : tf_json_string(projection, "view");
}

tiffin_status tf_add_cell(tf_compiler *c, tf_cell cell, size_t *out);
/* Views that take one column as one type share its cell. */
tiffin_status tf_given_cell(tf_compiler *c, tf_cell cell, size_t *out);

/* Joins a projection's view to the request, or with a `parent` to that. Doing it again gives the
 * same use. */
tiffin_status tf_use_view(tf_compiler *c, json_t *projection, const tf_use *parent, bool is_root,
                          tf_use *out);
/* The cell of one of its keys or features. `role` is what it is if the request stands in for it. */
tiffin_status tf_use_column(tf_compiler *c, const tf_use *use, const tf_feature *column,
                            tf_cell_role role, size_t *out);
/* What can be selected of a view. */
const tf_feature *tf_selectable(const tf_view *view, size_t *count);

/* The features, among `all`, that a projection picks. */
tiffin_status tf_pick(tf_compiler *c, const json_t *projection, const tf_feature *all,
                      size_t all_count, const tf_feature ***out, size_t *count);

tiffin_status tf_find_computation(tf_compiler *c, const tf_on_demand_view *view,
                                  size_t *first_cell);

#endif
