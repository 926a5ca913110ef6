#include "plan/plan.h"

#include <stdlib.h>

#include "base/text.h"

enum { OUTPUTS_MAX = 100000 };

typedef struct {
    tf_plan *plan;
    bool full_names;
    tf_buffer cells, joins, computations, outputs;
    json_t *output_views; /* Each output's name to its view. */
    tiffin_error *error;
} compiler;

static tf_cell *cell_at(const compiler *c, size_t index)
{
    return &TF_ITEMS(&c->cells, tf_cell)[index];
}

static tiffin_status add_cell(compiler *c, tf_cell cell, size_t *out)
{
    *out = TF_LENGTH(&c->cells, tf_cell);
    TF_PUSH(&c->cells, cell);
    return tf_buffer_status(&c->cells, c->error);
}

/* Views that take one column as one type share its cell. */
static tiffin_status given_cell(compiler *c, tf_cell cell, size_t *out)
{
    for (*out = 0; *out < TF_LENGTH(&c->cells, tf_cell); ++*out) {
        const tf_cell *other = cell_at(c, *out);
        if (other->role == cell.role && tf_same(other->name, cell.name) &&
            tf_same(other->feature->dtype, cell.feature->dtype))
            return TIFFIN_OK;
    }
    return add_cell(c, cell, out);
}

bool tf_joins_share_keys(const tf_join *a, const tf_join *b)
{
    return a->view->key_count == b->view->key_count &&
           memcmp(a->key_cells, b->key_cells, sizeof a->key_cells) == 0;
}

static tiffin_status map_keys(compiler *c, json_t *key_map, tf_join *join)
{
    const tf_view *view = join->view;
    const char *names[TF_KEYS_MAX], *mapped;
    for (size_t i = 0; i < view->key_count; i++) {
        const tf_feature *key = &view->keys[i];
        names[i] = key->name;
        mapped = tf_json_string(key_map, key->name);
        tf_cell cell = {TF_CELL_KEY, mapped ? mapped : key->name, key, view->name,
                        mapped ? NULL : key->entity};
        TF_TRY(given_cell(c, cell, &join->key_cells[i]));
    }
    json_t *column;
    json_object_foreach (key_map, mapped, column) {
        if (tf_name_index(mapped, names, view->key_count) == view->key_count) {
            tf_error_set(c->error, TIFFIN_INVALID,
                         "join_key_map names '%s', which is not a key of view '%s'", mapped,
                         view->name);
            tf_suggest(c->error, mapped, names, view->key_count);
            return TIFFIN_INVALID;
        }
    }
    return TIFFIN_OK;
}

static tiffin_status find_join(compiler *c, const tf_view *view, json_t *key_map, size_t *out)
{
    tf_join join = {.view = view};
    if (view->keyless)
        return tf_invalid(
            c->error,
            "view '%s' has no primary key, so it can only be ingested into and retrieved; "
            "give it one in a new version",
            view->name);
    TF_TRY(map_keys(c, key_map, &join));
    for (*out = 0; *out < TF_LENGTH(&c->joins, tf_join); ++*out) {
        const tf_join *other = &TF_ITEMS(&c->joins, tf_join)[*out];
        if (other->view == view && tf_joins_share_keys(other, &join))
            return TIFFIN_OK;
    }
    join.features = TF_NEW(&c->plan->arena, const tf_feature *, view->feature_count);
    join.cells = TF_NEW(&c->plan->arena, size_t, view->feature_count);
    TF_PUSH(&c->joins, join);
    c->joins.failed |= join.features == NULL || join.cells == NULL;
    return tf_buffer_status(&c->joins, c->error);
}

static tiffin_status stored_cell(compiler *c, size_t join_index, const tf_feature *feature,
                                 size_t *out)
{
    tf_join *join = &TF_ITEMS(&c->joins, tf_join)[join_index];
    for (size_t i = 0; i < join->feature_count; i++) {
        if (join->features[i] == feature) {
            *out = join->cells[i];
            return TIFFIN_OK;
        }
    }
    TF_TRY(add_cell(
        c, (tf_cell){TF_CELL_STORED, feature->name, feature, join->view->name, .join = join_index},
        out));
    join->features[join->feature_count] = feature;
    join->cells[join->feature_count++] = *out;
    return TIFFIN_OK;
}

/* The features that a projection picks from a view's: those it lists, or all. */
typedef struct {
    const char *view;
    json_t *names;
    const tf_feature *all;
    size_t all_count;
} picking;

static size_t picked_count(const picking *p)
{
    return p->names ? json_array_size(p->names) : p->all_count;
}

static tiffin_status pick(compiler *c, const picking *p, size_t index, const tf_feature **out)
{
    const char *name = json_string_value(json_array_get(p->names, index));
    for (size_t i = name ? 0 : index; i < p->all_count; i++) {
        *out = &p->all[i];
        if (name == NULL || strcmp(p->all[i].name, name) == 0)
            return TIFFIN_OK;
    }
    tf_nearest nearest = {.wanted = name};
    for (size_t i = 0; i < p->all_count; i++)
        tf_nearest_offer(&nearest, p->all[i].name);
    tf_error_set(c->error, TIFFIN_NOT_FOUND, "view '%s' has no feature '%s'", p->view, name);
    tf_nearest_tell(&nearest, c->error);
    return TIFFIN_NOT_FOUND;
}

static const char *label_of(const json_t *projection)
{
    const char *alias = tf_json_string(projection, "alias");
    return alias ? alias : tf_json_string(projection, "view");
}

/* ---- On-demand views ---- */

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

static tiffin_status add_request_inputs(compiler *c, const char *owner, const char *name,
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
        TF_TRY(given_cell(c, (tf_cell){TF_CELL_REQUEST, fields[i].name, &fields[i], owner}, &cell));
        add_input(inputs, (input){cell, fields[i].name});
    }
    return TIFFIN_OK;
}

static tiffin_status add_view_inputs(compiler *c, json_t *projection, tf_buffer *inputs)
{
    const tf_view *view;
    size_t join, cell;
    TF_TRY(tf_catalog_need_view(c->plan->catalog, tf_json_string(projection, "view"), &view,
                                c->error));
    TF_TRY(find_join(c, view, json_object_get(projection, "join_key_map"), &join));
    picking p = {view->name, json_object_get(projection, "features"), view->features,
                 view->feature_count};
    for (size_t i = 0; i < picked_count(&p); i++) {
        const tf_feature *feature;
        TF_TRY(pick(c, &p, i, &feature));
        TF_TRY(stored_cell(c, join, feature, &cell));
        add_input(inputs, (input){cell, feature->name, label_of(projection)});
    }
    for (size_t i = 0; i < view->key_count; i++) {
        cell = TF_ITEMS(&c->joins, tf_join)[join].key_cells[i];
        add_input(inputs, (input){cell, cell_at(c, cell)->name});
    }
    return TIFFIN_OK;
}

/* An input has its bare name. Where several have one name, a feature is view__feature, and a column
 * that the caller gives is passed once. */
static tiffin_status name_inputs(compiler *c, const input *inputs, size_t count,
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
        const tf_feature *feature = cell_at(c, inputs[i].cell)->feature;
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

static tiffin_status take_inputs(compiler *c, tf_computation *computation)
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

static tiffin_status find_computation(compiler *c, const tf_on_demand_view *view,
                                      size_t *first_cell)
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
        TF_TRY(add_cell(
            c, (tf_cell){TF_CELL_COMPUTED, view->features[i].name, &view->features[i], view->name},
            &cell));
    TF_PUSH(&c->computations, computation);
    return tf_buffer_status(&c->computations, c->error);
}

/* ---- Outputs ---- */

static tiffin_status add_output(compiler *c, const char *label, size_t cell)
{
    const char *feature = cell_at(c, cell)->name;
    tf_plan_output output = {
        c->full_names ? tf_arena_printf(&c->plan->arena, "%s__%s", label, feature) : feature, cell};
    if (output.name == NULL)
        return tf_no_memory(c->error);
    const char *other = tf_json_string(c->output_views, output.name);
    if (tf_same(other, label))
        return tf_invalid(c->error,
                          "'%s:%s' is asked for twice; remove one, or give the view an "
                          "alias with with_name",
                          label, feature);
    if (other != NULL)
        return tf_invalid(c->error, "the views '%s' and '%s' both give a feature named '%s'; %s",
                          other, label, output.name,
                          c->full_names ? "give one an alias with with_name"
                                        : "set full_feature_names to tell them apart");
    if (json_object_size(c->output_views) == OUTPUTS_MAX)
        return tf_invalid(c->error, "one request may ask for at most %d features", OUTPUTS_MAX);
    TF_TRY(tf_json_set(c->output_views, output.name, json_string(label), c->error));
    TF_PUSH(&c->outputs, output);
    return tf_buffer_status(&c->outputs, c->error);
}

static tiffin_status add_projection(compiler *c, json_t *projection)
{
    picking p = {tf_json_string(projection, "view"), json_object_get(projection, "features")};
    json_t *key_map = json_object_get(projection, "join_key_map");
    const tf_on_demand_view *computed = tf_catalog_on_demand_view(c->plan->catalog, p.view);
    const tf_view *stored = NULL;
    size_t place = 0;
    if (computed != NULL && key_map != NULL)
        return tf_invalid(c->error,
                          "on-demand view '%s' has no keys to map; put the join_key_map "
                          "on its sources",
                          p.view);
    if (computed != NULL) {
        TF_TRY(find_computation(c, computed, &place));
    } else {
        TF_TRY(tf_catalog_need_view(c->plan->catalog, p.view, &stored, c->error));
        TF_TRY(find_join(c, stored, key_map, &place));
    }
    p.all = computed ? computed->features : stored->features;
    p.all_count = computed ? computed->feature_count : stored->feature_count;
    for (size_t i = 0; i < picked_count(&p); i++) {
        const tf_feature *feature;
        TF_TRY(pick(c, &p, i, &feature));
        size_t cell = place + (size_t)(feature - p.all);
        if (computed == NULL)
            TF_TRY(stored_cell(c, place, feature, &cell));
        TF_TRY(add_output(c, label_of(projection), cell));
    }
    return TIFFIN_OK;
}

static tiffin_status check_key_names(compiler *c)
{
    for (size_t i = 0; i < TF_LENGTH(&c->cells, tf_cell); i++) {
        const tf_cell *cell = cell_at(c, i);
        const char *view =
            cell->role == TF_CELL_KEY ? tf_json_string(c->output_views, cell->name) : NULL;
        if (view != NULL)
            return tf_invalid(c->error,
                              "the feature '%s' of '%s' has the name of a key of '%s'; set "
                              "full_feature_names to tell them apart",
                              cell->name, view, cell->view);
    }
    return TIFFIN_OK;
}

static tiffin_status compile(tf_catalog *catalog, json_t *projections, bool full_names,
                             tf_plan **out, tiffin_error *error)
{
    tf_plan *plan = calloc(1, sizeof *plan);
    *out = NULL;
    if (plan == NULL)
        return tf_no_memory(error);
    plan->catalog = tf_catalog_retain(catalog);
    json_auto_t *output_views = json_object();
    compiler c = {plan, full_names, .output_views = output_views, .error = error};
    tiffin_status status = TIFFIN_OK;
    for (size_t i = 0; i < json_array_size(projections) && status == TIFFIN_OK; i++)
        status = add_projection(&c, json_array_get(projections, i));
    if (status == TIFFIN_OK)
        status = check_key_names(&c);

    plan->cell_count = TF_LENGTH(&c.cells, tf_cell);
    plan->join_count = TF_LENGTH(&c.joins, tf_join);
    plan->computation_count = TF_LENGTH(&c.computations, tf_computation);
    plan->output_count = TF_LENGTH(&c.outputs, tf_plan_output);
    plan->cells = (void *)tf_buffer_to_arena(&c.cells, &plan->arena);
    plan->joins = (void *)tf_buffer_to_arena(&c.joins, &plan->arena);
    plan->computations = (void *)tf_buffer_to_arena(&c.computations, &plan->arena);
    plan->outputs = (void *)tf_buffer_to_arena(&c.outputs, &plan->arena);
    if (status == TIFFIN_OK &&
        (!plan->cells || !plan->joins || !plan->computations || !plan->outputs))
        status = tf_no_memory(error);
    if (status == TIFFIN_OK)
        *out = plan;
    else
        tf_plan_free(plan);
    return status;
}

tiffin_status tf_plan_of_service(tf_catalog *catalog, json_t *service, bool full_names,
                                 tf_plan **out, tiffin_error *error)
{
    if (compile(catalog, json_object_get(service, "features"), full_names, out, error) != TIFFIN_OK)
        return tf_fail_at(error, "feature service '%s'", tf_json_string(service, "name"));
    (*out)->service = json_incref(service);
    return TIFFIN_OK;
}

tiffin_status tf_plan_of_features(tf_catalog *catalog, const char *const *references, size_t count,
                                  bool full_names, tf_plan **out, tiffin_error *error)
{
    if (count == 0)
        return tf_invalid(error, "no features were asked for; list some as 'view:feature', or name "
                                 "a feature service");
    json_auto_t *projections = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *colon = strchr(references[i], ':');
        size_t size = strlen(references[i]);
        if (colon == NULL || tf_utf8_prefix(references[i], size) < size)
            return tf_invalid(error, "'%s' is not a feature reference; write it as 'view:feature'",
                              references[i]);
        TF_TRY(tf_json_append(projections,
                              json_pack("{s:s%,s:[s]}", "view", references[i],
                                        (size_t)(colon - references[i]), "features", colon + 1),
                              error));
    }
    return compile(catalog, projections, full_names, out, error);
}

void tf_plan_free(tf_plan *plan)
{
    if (plan == NULL)
        return;
    json_decref(plan->service);
    tf_catalog_release(plan->catalog);
    tf_arena_free(&plan->arena);
    free(plan);
}

tiffin_status tf_cell_find(const tf_cell *cell, const char *const *names, size_t count, size_t *out,
                           tiffin_error *error)
{
    *out = tf_column_index(cell->name, names, count);
    if (*out == count && cell->entity != NULL)
        *out = tf_name_index(cell->entity, names, count);
    if (*out < count)
        return TIFFIN_OK;
    tf_error_set(error, TIFFIN_INVALID, "the entity rows lack '%s', a %s of view '%s'", cell->name,
                 cell->role == TF_CELL_KEY ? "join key" : "request field", cell->view);
    tf_suggest(error, cell->name, names, count);
    return TIFFIN_INVALID;
}
