/* Each verb of the public API, from C, on its way to success and on its ways to failure. Under the
 * sanitizers these also show that none of those ways leaks. */
#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "model/arrow.h"
#include "support/api_rig.h"

/* ---- An Arrow stream that repeats one batch ---- */

typedef struct {
    tf_field fields[4];
    tiffin_rows rows;
    size_t batches_left;
    bool breaks; /* After its batches. */
    bool released;
} feed;

static int feed_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const feed *f = stream->private_data;
    tiffin_error error;
    return tf_schema_of_fields(f->fields, f->rows.column_count, out, &error) ? ENOMEM : 0;
}

static int feed_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    feed *f = stream->private_data;
    tiffin_error error;
    out->release = NULL;
    if (f->batches_left == 0)
        return f->breaks ? EIO : 0;
    f->batches_left--;
    return tf_batch_of_rows(f->fields, &f->rows, out, &error) ? ENOMEM : 0;
}

static const char *feed_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "the feed broke";
}

static void feed_release(struct ArrowArrayStream *stream)
{
    ((feed *)stream->private_data)->released = true;
    stream->release = NULL;
}

static struct ArrowArrayStream stream_of(feed *f)
{
    for (size_t i = 0; i < f->rows.column_count; i++)
        f->fields[i] =
            (tf_field){f->rows.columns[i].name, tf_type_of(f->rows.columns[i].values[0].kind)};
    return (struct ArrowArrayStream){feed_schema, feed_next, feed_error, feed_release, f};
}

static const tiffin_value ids[] = {
    {TIFFIN_INT64, .integer = 1}, {TIFFIN_INT64, .integer = 1}, {TIFFIN_INT64, .integer = 3}};
static const tiffin_value times[] = {{TIFFIN_TIMESTAMP, .integer = API_NINE},
                                     {TIFFIN_TIMESTAMP, .integer = API_NINE - 1},
                                     {TIFFIN_TIMESTAMP, .integer = API_NINE}};
static const tiffin_column label_columns[] = {{"id", ids}, {"at", times}};
static const tiffin_rows labels = {label_columns, 2, 3};

static tiffin_training *train(api_rig *rig, feed *f, tiffin_progress progress)
{
    struct ArrowArrayStream stream = stream_of(f);
    tiffin_training_options options = {{.service = "model"}, &stream, .progress = progress};
    tiffin_training *training;
    assert_done(rig, tiffin_training_new(rig->store, &options, &training, &rig->error));
    assert_null(stream.release);
    return training;
}

/* Checks one column of a batch, as JSON. */
static void expect_column(api_rig *rig, const struct ArrowSchema *schema,
                          const struct ArrowArray *batch, size_t index, const char *expected)
{
    tf_column column;
    tiffin_value *values = TF_NEW(&rig->arena, tiffin_value, (size_t)batch->length);
    assert_done(rig,
                tf_arrow_batch_column(schema, batch, index, &rig->arena, &column, &rig->error));
    for (size_t row = 0; row < (size_t)batch->length; row++)
        assert_done(rig, tf_column_get(&column, row, &rig->arena, &values[row], &rig->error));
    char *json;
    tiffin_value list = tf_list_value(TIFFIN_LIST, values, (size_t)batch->length);
    assert_done(rig, tiffin_value_json(&list, &json, &rig->error));
    api_expect(json, expected);
}

/* ---- Definitions ---- */

static void definitions_are_planned_applied_listed_and_removed(void **state)
{
    api_rig *rig = *state;
    char *json;
    tiffin_apply_options options = {"{\"entities\": [{\"name\": \"shop\"}]}", .dry_run = true};
    assert_done(rig, tiffin_apply(rig->store, &options, &json, &rig->error));
    api_expect(json, "shop");
    assert_refused(rig, tiffin_describe(rig->store, "entities", "shop", &json, &rig->error),
                   TIFFIN_NOT_FOUND, "shop");
    options.dry_run = false;
    assert_done(rig, tiffin_apply(rig->store, &options, &json, &rig->error));
    api_expect(json, "created");
    assert_done(rig, tiffin_list(rig->store, "entities", &json, &rig->error));
    api_expect(json, "shop");
    assert_done(rig, tiffin_describe(rig->store, "features", "stats:trips", &json, &rig->error));
    api_expect(json, "Int64");
    assert_done(rig, tiffin_compact(rig->store, (tiffin_progress){0}, &json, &rig->error));
    api_expect(json, "bytes_after");
    assert_done(rig, tiffin_teardown(rig->store, (tiffin_progress){0}, &rig->error));
    assert_done(rig, tiffin_list(rig->store, "feature_views", &json, &rig->error));
    api_expect(json, "[]");
}

static void bad_definitions_are_refused(void **state)
{
    api_rig *rig = *state;
    static const char *const cases[][2] = {
        {"{", "line 1"},
        {"{\"entitys\": []}", "entities"},
        {"{\"feature_services\": [{\"name\": \"s\", \"features\": [\"stats:trip\"]}]}", "trips"},
        {"{\"feature_views\": [{\"name\": \"v\", \"source\": {\"path\": \"stats.csv\"}, "
         "\"schema\": [{\"name\": \"x\"}]}]}",
         "no column 'x'"},
        {"{\"delete\": [{\"kind\": \"entities\", \"name\": \"id\"}]}", "'id'"},
    };
    for (size_t i = 0; i < TF_COUNT(cases); i++) {
        char *json;
        tiffin_apply_options options = {cases[i][0]};
        assert_int_not_equal(tiffin_apply(rig->store, &options, &json, &rig->error), TIFFIN_OK);
        if (strstr(rig->error.message, cases[i][1]) == NULL)
            fail_msg("%s", rig->error.message);
    }
}

/* ---- Training ---- */

static void a_batch_outlives_its_training_set_and_its_store(void **state)
{
    api_rig *rig = *state;
    feed f = {.rows = labels, .batches_left = 2};
    tiffin_training *training = train(rig, &f, (tiffin_progress){0});
    struct ArrowSchema schema;
    struct ArrowArray batch;
    assert_done(rig, tiffin_training_schema(training, &schema, &rig->error));
    assert_done(rig, tiffin_training_next(training, &batch, &rig->error));
    tiffin_training_free(training);
    tiffin_store_close(rig->store);
    rig->store = NULL;
    assert_true(f.released);

    assert_int_equal(schema.n_children, 5);
    assert_string_equal(schema.children[4]->name, "doubled");
    expect_column(rig, &schema, &batch, 0, "[1,1,3]");
    expect_column(rig, &schema, &batch, 2, "[11,10,null]");
    expect_column(rig, &schema, &batch, 3, "[[\"new\"],[],null]");
    expect_column(rig, &schema, &batch, 4, "[22,20,null]");
    batch.release(&batch);
    schema.release(&schema);
}

/* Reads a file back by joining one more feature to it. */
static void expect_file(api_rig *rig, const char *name, const char *words)
{
    const char *feature = "stats:trips";
    tiffin_training_options options = {{&feature, 1, .full_feature_names = true},
                                       .entity_file = api_path(rig, name)};
    tiffin_training *training;
    char *json;
    assert_done(rig, tiffin_training_new(rig->store, &options, &training, &rig->error));
    assert_done(rig, tiffin_training_json(training, 10, &json, &rig->error));
    tiffin_training_free(training);
    api_expect(json, words);
}

static void a_training_set_goes_to_a_file(void **state)
{
    api_rig *rig = *state;
    static const char *const names[] = {"out.parquet", "out.csv", "out.jsonl"};
    for (size_t i = 0; i < TF_COUNT(names); i++) {
        feed f = {.rows = labels, .batches_left = 10};
        tiffin_training *training = train(rig, &f, (tiffin_progress){0});
        uint64_t count;
        assert_done(rig,
                    tiffin_training_write(training, api_path(rig, names[i]), &count, &rig->error));
        tiffin_training_free(training);
        assert_int_equal(count, 30);
        expect_file(rig, names[i], "20,10],[3,\"2024-05-01T09:00:00Z\",null,null,null,null]");
    }
}

static void a_stream_that_breaks_leaves_no_file(void **state)
{
    api_rig *rig = *state;
    feed f = {.rows = labels, .batches_left = 2, .breaks = true};
    tiffin_training *training = train(rig, &f, (tiffin_progress){0});
    const char *path = api_path(rig, "out.parquet");
    assert_int_not_equal(tiffin_training_write(training, path, NULL, &rig->error), TIFFIN_OK);
    assert_non_null(strstr(rig->error.message, "the feed broke"));
    tiffin_training_free(training);
    assert_false(tf_file_exists(path));
    assert_true(f.released);
}

static void a_refused_request_releases_its_stream(void **state)
{
    api_rig *rig = *state;
    static const char *const services[] = {"modle", "model"};
    for (size_t i = 0; i < TF_COUNT(services); i++) {
        feed f = {.rows = {label_columns + 1, 1, 3}};
        struct ArrowArrayStream stream = stream_of(&f);
        tiffin_training_options options = {{.service = services[i]}, &stream};
        tiffin_training *training;
        assert_refused(rig, tiffin_training_new(rig->store, &options, &training, &rig->error),
                       i == 0 ? TIFFIN_NOT_FOUND : TIFFIN_INVALID, i == 0 ? "'model'" : "'id'");
        assert_null(training);
        assert_true(f.released);
    }
}

static bool go_on(void *stop, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    return !*(const bool *)stop;
}

static void endless_work_stops_when_progress_says_so(void **state)
{
    api_rig *rig = *state;
    bool stop = false;
    feed f = {.rows = labels, .batches_left = SIZE_MAX};
    tiffin_training *training = train(rig, &f, (tiffin_progress){go_on, &stop});
    const char *path = api_path(rig, "out.parquet");
    stop = true;
    assert_int_equal(tiffin_training_write(training, path, NULL, &rig->error), TIFFIN_CANCELLED);
    tiffin_training_free(training);
    assert_false(tf_file_exists(path));

    tiffin_training_options options = {
        {.service = "model"},
        .entity_sql = "SELECT max(hash(range)) % 2 AS id, now() AS t FROM range(1000000000000)",
        .progress = {go_on, &stop}};
    char *json;
    tiffin_status status = tiffin_training_new(rig->store, &options, &training, &rig->error);
    if (status == TIFFIN_OK)
        status = tiffin_training_json(training, 1, &json, &rig->error);
    tiffin_training_free(training);
    assert_int_equal(status, TIFFIN_CANCELLED);
}

/* ---- Online ---- */

static void a_result_comes_as_values_json_and_arrow(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup;
    const tiffin_vectors *found;
    tiffin_selection model = {.service = "model"};
    assert_done(rig, tiffin_lookup_new(rig->store, &model, &lookup, &rig->error));
    assert_done(rig, tiffin_lookup_run(lookup, &labels, NULL, &found, &rig->error));
    const tiffin_output *trips = &found->columns[found->key_count];
    assert_int_equal(trips->values[1].integer, 11);
    assert_int_equal(trips->event_times[1], API_NINE);
    assert_int_equal(trips->presence[2], TIFFIN_MISSING);

    tiffin_text json;
    assert_done(rig, tiffin_lookup_json(lookup, false, &json, &rig->error));
    assert_non_null(strstr(tf_arena_copy(&rig->arena, json.data, json.size), "[22,22,null]"));
    struct ArrowSchema schema;
    struct ArrowArray batch;
    assert_done(rig, tiffin_lookup_arrow(lookup, &schema, &batch, &rig->error));
    tiffin_lookup_free(lookup);
    expect_column(rig, &schema, &batch, 2, "[[\"new\"],[\"new\"],null]");
    batch.release(&batch);
    schema.release(&schema);
}

static void served_vectors_are_logged(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup;
    tiffin_selection model = {.service = "model"};
    assert_done(rig, tiffin_lookup_new(rig->store, &model, &lookup, &rig->error));
    assert_int_equal(api_get(lookup, 1), 22);
    assert_done(rig, tiffin_store_flush(rig->store, &rig->error));
    assert_int_equal(api_get(lookup, 2), RIG_MISSING);
    tiffin_lookup_free(lookup);
    tiffin_store_close(rig->store);
    rig->store = api_open(rig);

    const char *feature = "twice:doubled";
    tiffin_training_options options = {
        {&feature, 1},
        .entity_sql = tf_arena_printf(&rig->arena,
                                      "SELECT 1 AS id, now(), list(twice__doubled ORDER BY id) "
                                      "FROM '%s/logs/*.parquet'",
                                      rig->folder)};
    tiffin_training *training;
    char *json;
    assert_done(rig, tiffin_training_new(rig->store, &options, &training, &rig->error));
    assert_done(rig, tiffin_training_json(training, 1, &json, &rig->error));
    tiffin_training_free(training);
    api_expect(json, "[22,null]");
}

static void a_lookup_works_on_after_a_failure(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup = api_lookup(rig->store, "twice:doubled");
    const tiffin_vectors *found;
    tiffin_value key = tf_real_value(TIFFIN_FLOAT64, 1.9);
    tiffin_rows entities = {&(tiffin_column){"id", &key}, 1, 1};
    assert_refused(rig, tiffin_lookup_run(lookup, &entities, NULL, &found, &rig->error),
                   TIFFIN_INVALID, "1.9");

    const tiffin_value row[] = {ids[2], times[0], {TIFFIN_INT64, .integer = INT64_MAX}, {0}};
    const tiffin_column columns[] = {
        {"id", &row[0]}, {"at", &row[1]}, {"trips", &row[2]}, {"tags", &row[3]}};
    tiffin_write_options options = {.view = "stats", .rows = &(tiffin_rows){columns, 4, 1}};
    assert_done(rig, tiffin_write(rig->store, &options, &rig->error));
    assert_refused(rig, tiffin_lookup_run(lookup, &labels, NULL, &found, &rig->error),
                   TIFFIN_FUNCTION, "twice");
    assert_int_equal(api_get(lookup, 1), 22);
    tiffin_lookup_free(lookup);
}

static void writes_go_where_they_are_sent(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup = api_lookup(rig->store, "stats:trips");
    assert_true(api_put(rig->store, TIFFIN_TO_ONLINE, 5, 50));
    assert_true(api_put(rig->store, TIFFIN_TO_OFFLINE, 6, 60));
    assert_true(api_put(rig->store, TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE, 7, 70));
    assert_int_equal(api_get(lookup, 5), 50);
    assert_int_equal(api_get(lookup, 6), RIG_MISSING);
    assert_int_equal(api_get(lookup, 7), 70);

    char *report;
    tiffin_materialize_options rebuild = {.rebuild = true};
    assert_done(rig, tiffin_materialize(rig->store, &rebuild, &report, &rig->error));
    api_expect(report, "stats");
    assert_int_equal(api_get(lookup, 5), RIG_MISSING);
    assert_int_equal(api_get(lookup, 6), 60);
    assert_int_equal(api_get(lookup, 7), 70);
    tiffin_lookup_free(lookup);
}

static void a_stream_is_written_whole_or_not_at_all(void **state)
{
    api_rig *rig = *state;
    static const tiffin_value tags = {TIFFIN_STRING, .text = {"[]", 2}};
    const tiffin_column columns[] = {
        {"id", ids + 2}, {"at", times}, {"trips", ids}, {"tags", &tags}};
    tiffin_lookup *lookup = api_lookup(rig->store, "stats:trips");
    for (int breaks = 1; breaks >= 0; breaks--) {
        feed f = {.rows = {columns, 4, 1}, .batches_left = 2, .breaks = breaks};
        struct ArrowArrayStream stream = stream_of(&f);
        tiffin_write_options options = {.view = "stats", .stream = &stream};
        assert_int_equal(tiffin_write(rig->store, &options, &rig->error) != TIFFIN_OK, breaks);
        assert_true(f.released);
        assert_int_equal(api_get(lookup, 3), breaks ? RIG_MISSING : 1);
    }
    tiffin_lookup_free(lookup);
}

static void a_bad_source_fails_a_materialize(void **state)
{
    api_rig *rig = *state;
    static const char *const cases[][2] = {{"id,at,trips,tags\n1,2024-05-02,1.5,\n", "row 1"},
                                           {"id,at,trips,tags\n1,2024-05-02\n", "Line: 2"},
                                           {"id,at,tags\n", "'trips'"}};
    for (size_t i = 0; i < TF_COUNT(cases); i++) {
        char *report;
        tiffin_materialize_options options = {0};
        api_write_file(rig, "stats.csv", cases[i][0]);
        assert_refused(rig, tiffin_materialize(rig->store, &options, &report, &rig->error),
                       TIFFIN_INVALID, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        API_TEST(definitions_are_planned_applied_listed_and_removed),
        API_TEST(bad_definitions_are_refused),
        API_TEST(a_batch_outlives_its_training_set_and_its_store),
        API_TEST(a_training_set_goes_to_a_file),
        API_TEST(a_stream_that_breaks_leaves_no_file),
        API_TEST(a_refused_request_releases_its_stream),
        API_TEST(endless_work_stops_when_progress_says_so),
        API_TEST(a_result_comes_as_values_json_and_arrow),
        API_TEST(served_vectors_are_logged),
        API_TEST(a_lookup_works_on_after_a_failure),
        API_TEST(writes_go_where_they_are_sent),
        API_TEST(a_stream_is_written_whole_or_not_at_all),
        API_TEST(a_bad_source_fails_a_materialize),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
