/* On-demand views, and their inputs. */
#include "base/text.h"
#include "plan/compiler.h"

typedef struct {
    size_t cell;
    const char *name, *label;
} input;

static void add_input(tf_buffer *inputs, input added)
{
    for (size_t i = 0; i < TF_LENGTH(inputs, input); i++)
        if (TF_ITEMS(inputs, input)[i].cell == added.cell)
            return;
    TF_PUSH(inputs, added);
}

static tiffin_status add_request_inputs(tf_compiler *c, const char *owner, const char *name,
                                        tf_buffer *inputs)
{
    json_t *source;
    tf_feature *fields;
    TF_TRY(tf_objects_need(c->plan->catalog->objects, TF_SOURCES, name, &source, c->error));
    json_t *schema = json_object_get(source, "schema");
    if (schema == NULL)
        return tf_invalid(c->error, "'%s' is not a request source", name);
    TF_TRY(tf_features_parse(schema, &c->plan->arena, &fields, c->error));
    for (size_t i = 0; i < json_array_size(schema); i++) {
        size_t cell;
        TF_TRY(
            tf_given_cell(c, (tf_cell){TF_CELL_REQUEST, fields[i].name, &fields[i], owner}, &cell));
        add_input(inputs, (input){cell, fields[i].name});
    }
    return TIFFIN_OK;
}

/* A source that says nothing of its keys is the view as a tree joins it, if one does, and only
 * once. */
static tiffin_status use_source(tf_compiler *c, json_t *projection, tf_use *out)
{
    size_t matches = 0;
    bool plain =
        !json_object_get(projection, "join_key_map") && !json_object_get(projection, "filter");
    for (size_t i = 0; plain && i < TF_LENGTH(&c->tree_uses, tf_use); i++) {
        const tf_use *use = &TF_ITEMS(&c->tree_uses, tf_use)[i];
        if (tf_same(use->view->name, tf_json_string(projection, "view")) &&
            (matches == 0 || use->join != out->join)) {
            *out = *use;
            matches++;
        }
    }
    return matches == 1 ? TIFFIN_OK : tf_use_view(c, projection, NULL, false, out);
}

static tiffin_status add_view_inputs(tf_compiler *c, json_t *projection, tf_buffer *inputs)
{
    tf_use use;
    size_t count, cell;
    const tf_feature **picked;
    TF_TRY(use_source(c, projection, &use));
    const tf_feature *all = tf_selectable(use.view, &count);
    TF_TRY(tf_pick(c, projection, all, count, &picked, &count));
    for (size_t i = 0; i < count; i++) {
        TF_TRY(tf_use_column(c, &use, picked[i], TF_CELL_OPTIONAL, &cell));
        add_input(inputs, (input){cell, picked[i]->name, tf_label_of(projection)});
    }
    for (size_t i = 0; i < use.view->key_count; i++) {
        if (use.join == TF_NO_JOIN)
            TF_TRY(tf_use_column(c, &use, &use.view->keys[i], TF_CELL_OPTIONAL, &cell));
        else
            cell = tf_join_at(c, use.join)->key_cells[i];
        const tf_cell *key = tf_cell_at(c, cell);
        add_input(inputs,
                  (input){cell, key->role == TF_CELL_STORED ? use.view->keys[i].name : key->name});
    }
    return TIFFIN_OK;
}

/* An input has its bare name. Where several have one name, a feature is view__feature, and a column
 * that the caller gives is passed once. */
static tiffin_status name_inputs(tf_compiler *c, const input *inputs, size_t count,
                                 tf_computation *computation, json_t *described)
{
    tf_arena *arena = &c->plan->arena;
    computation->inputs = TF_NEW(arena, tf_field, count);
    computation->input_cells = TF_NEW(arena, size_t, count);
    if (computation->inputs == NULL || computation->input_cells == NULL)
        return tf_no_memory(c->error);
    for (size_t i = 0; i < count; i++) {
        bool clashes = false, repeats = false;
        for (size_t j = 0; j < count; j++) {
            bool namesake = j != i && strcmp(inputs[j].name, inputs[i].name) == 0;
            clashes |= namesake && inputs[i].label != NULL;
            repeats |= namesake && j < i && inputs[i].label == NULL && inputs[j].label == NULL;
        }
        if (repeats)
            continue;
        const tf_feature *feature = tf_cell_at(c, inputs[i].cell)->feature;
        const char *name = clashes
                               ? tf_arena_printf(arena, "%s__%s", inputs[i].label, inputs[i].name)
                               : inputs[i].name;
        TF_TRY(tf_json_append(described,
                              json_pack("{s:s,s:s,s:s*}", "name", name, "dtype", feature->dtype,
                                        "view", inputs[i].label),
                              c->error));
        computation->inputs[computation->input_count] = (tf_field){name, feature->type};
        computation->input_cells[computation->input_count++] = inputs[i].cell;
    }
    return TIFFIN_OK;
}

static tiffin_status take_inputs(tf_compiler *c, tf_computation *computation)
{
    const tf_on_demand_view *view = computation->view;
    tf_buffer inputs = {0};
    tiffin_status status = TIFFIN_OK;
    json_t *sources = json_object_get(view->definition, "sources");
    for (size_t i = 0; i < json_array_size(sources) && status == TIFFIN_OK; i++) {
        const char *request = tf_json_string(json_array_get(sources, i), "request_source");
        status = request ? add_request_inputs(c, view->name, request, &inputs)
                         : add_view_inputs(c, json_array_get(sources, i), &inputs);
    }
    json_auto_t *function =
        json_pack("{s:s,s:s,s:b,s:O?,s:[],s:O}", "name", view->name, "mode", view->mode,
                  "singleton", json_is_true(json_object_get(view->definition, "singleton")),
                  "function", json_object_get(view->definition, "function"), "inputs", "outputs",
                  json_object_get(view->definition, "schema"));
    if (status == TIFFIN_OK)
        status = tf_buffer_status(&inputs, c->error);
    if (status == TIFFIN_OK)
        status = name_inputs(c, TF_ITEMS(&inputs, input), TF_LENGTH(&inputs, input), computation,
                             json_object_get(function, "inputs"));
    tf_buffer_free(&inputs);
    if (status != TIFFIN_OK)
        return tf_fail_at(c->error, "on-demand view '%s'", view->name);
    if (!tf_same(view->mode, "sql") &&
        !(computation->function = tf_json_text(function, &c->plan->arena)))
        return tf_no_memory(c->error);
    return TIFFIN_OK;
}

tiffin_status tf_find_computation(tf_compiler *c, const tf_on_demand_view *view, size_t *first_cell)
{
    for (size_t i = 0; i < TF_LENGTH(&c->computations, tf_computation); i++) {
        *first_cell = TF_ITEMS(&c->computations, tf_computation)[i].first_cell;
        if (TF_ITEMS(&c->computations, tf_computation)[i].view == view)
            return TIFFIN_OK;
    }
    tf_computation computation = {.view = view};
    TF_TRY(take_inputs(c, &computation));
    *first_cell = computation.first_cell = TF_LENGTH(&c->cells, tf_cell);
    for (size_t i = 0, cell; i < view->feature_count; i++)
        TF_TRY(tf_add_cell(
            c, (tf_cell){TF_CELL_COMPUTED, view->features[i].name, &view->features[i], view->name},
            &cell));
    TF_PUSH(&c->computations, computation);
    return tf_buffer_status(&c->computations, c->error);
}
