/* One repository shared by threads, by stores, and by the children of a fork. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/api_rig.h"

enum { ROUNDS = 25, WRITERS = 3, FIRST_ID = 100, BOTH = TIFFIN_TO_ONLINE | TIFFIN_TO_OFFLINE };

typedef struct {
    tiffin_store *store;
    atomic_int next_id;
    atomic_bool done;
    atomic_int faults;
} crowd;

static void *write_and_read_back(void *argument)
{
    crowd *c = argument;
    int64_t id = c->next_id++;
    tiffin_lookup *lookup = api_lookup(c->store, id % 2 ? "twice:doubled" : "stats:trips");
    for (int64_t trips = 1; trips <= ROUNDS; trips++)
        c->faults +=
            !api_put(c->store, BOTH, id, trips) || api_get(lookup, id) != trips * (1 + id % 2);
    tiffin_lookup_free(lookup);
    return NULL;
}

static void *keep_reading(void *argument)
{
    crowd *c = argument;
    while (!c->done) {
        tiffin_lookup *lookup = api_lookup(c->store, "stats:trips");
        for (int i = 0; i < 20; i++)
            c->faults += api_get(lookup, 1) != 11;
        tiffin_lookup_free(lookup);
        usleep(100);
    }
    return NULL;
}

/* Each round changes the definitions under the readers, and replaces the file that they read. */
static void *keep_house(void *argument)
{
    crowd *c = argument;
    static const char *const changes[] = {
        "{\"entities\": [{\"name\": \"shop\"}]}",
        "{\"delete\": [{\"kind\": \"entities\", \"name\": \"shop\"}]}"};
    for (int round = 0; !c->done; round++) {
        char *applied = NULL, *compacted = NULL;
        tiffin_error error;
        tiffin_apply_options options = {changes[round % 2]};
        c->faults +=
            tiffin_apply(c->store, &options, &applied, &error) != TIFFIN_OK ||
            !api_materialize(c->store) ||
            tiffin_compact(c->store, (tiffin_progress){0}, &compacted, &error) != TIFFIN_OK;
        tiffin_free(applied);
        tiffin_free(compacted);
    }
    return NULL;
}

/* A rebuild shows that history, too, has each writer's last row. */
static void expect_last_rows(api_rig *rig)
{
    char *report;
    tiffin_materialize_options rebuild = {.rebuild = true};
    assert_done(rig, tiffin_materialize(rig->store, &rebuild, &report, &rig->error));
    api_expect(report, tf_arena_printf(&rig->arena, "\"rows_read\":%d,", 3 + WRITERS * ROUNDS));
    tiffin_lookup *lookup = api_lookup(rig->store, "stats:trips");
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(api_get(lookup, FIRST_ID + i), ROUNDS);
    tiffin_lookup_free(lookup);
}

static void threads_share_a_store(void **state)
{
    api_rig *rig = *state;
    crowd c = {rig->store, FIRST_ID};
    pthread_t writers[WRITERS], reader, keeper;
    pthread_create(&reader, NULL, keep_reading, &c);
    pthread_create(&keeper, NULL, keep_house, &c);
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_and_read_back, &c);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    c.done = true;
    pthread_join(reader, NULL);
    pthread_join(keeper, NULL);
    assert_int_equal(c.faults, 0);
    expect_last_rows(rig);
}

static void a_store_opened_twice_is_one_store(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup = api_lookup(rig->store, "stats:trips");
    for (int trips = 20; trips < 23; trips++) {
        tiffin_store *second = api_open(rig);
        assert_true(api_put(second, BOTH, 1, trips));
        assert_int_equal(api_get(lookup, 1), trips);
        tiffin_store_close(second);
        assert_int_equal(api_get(lookup, 1), trips);
    }
    tiffin_store *second = api_open(rig);
    assert_done(rig, tiffin_teardown(second, (tiffin_progress){0}, &rig->error));
    tiffin_store_close(second);
    assert_int_equal(api_get(lookup, 1), RIG_FAILED);
    tiffin_lookup_free(lookup);
}

static bool work_in_child(tiffin_store *store, tiffin_lookup *inherited, int id)
{
    crowd c = {store, id};
    write_and_read_back(&c);
    bool sound = c.faults == 0 && api_get(inherited, id) == 2L * ROUNDS && api_materialize(store);
    tiffin_lookup_free(inherited);
    tiffin_store_close(store);
    return sound;
}

static void children_use_what_they_inherit(void **state)
{
    api_rig *rig = *state;
    tiffin_lookup *lookup = api_lookup(rig->store, "twice:doubled");
    assert_int_equal(api_get(lookup, 1), 22);
    pid_t children[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        if ((children[i] = fork()) == 0) {
            alarm(120);
            _exit(!work_in_child(rig->store, lookup, FIRST_ID + i));
        }
    }
    for (int i = 0; i < WRITERS; i++)
        rig_wait(children[i]);
    assert_int_equal(api_get(lookup, FIRST_ID), 2 * ROUNDS);
    tiffin_lookup_free(lookup);
    expect_last_rows(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        API_TEST(threads_share_a_store),
        API_TEST(a_store_opened_twice_is_one_store),
        API_TEST(children_use_what_they_inherit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
