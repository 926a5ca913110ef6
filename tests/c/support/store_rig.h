/* An online store with three views, for the tests of stores. It is the embedded one, unless
 * $TIFFIN_TEST_ONLINE_STORE holds the JSON of other `online_store` settings. */
#ifndef TESTS_STORE_RIG_H
#define TESTS_STORE_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/types.h>

#include "base/text.h"
#include "online/online.h"

#define RIG_GENERATION 1000

typedef struct {
    tf_arena arena;
    tf_config config;
    tf_online *store;
    /* Each has the features n (Int64) and text (String). The first two have the key id (Int64), and
     * the third has name (String). */
    tf_view views[3];
    tf_catalog catalog;
    tf_task task;
    tiffin_error error;
} store_rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

#define assert_done(rig, call)                                                                     \
    do {                                                                                           \
        if ((call) != TIFFIN_OK)                                                                   \
            fail_msg("%s", (rig)->error.message);                                                  \
    } while (0)

#define assert_refused(rig, call, status, words)                                                   \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (strstr((rig)->error.message, words) == NULL)                                           \
            fail_msg("no '%s' in: %s", words, (rig)->error.message);                               \
    } while (0)

/* `keys` and `features` are names and types in turn, and end with NULL. */
tf_view rig_view(tf_arena *arena, const char *name, const char *const *keys,
                 const char *const *features);
/* Another handle on the same store. */
tf_online *rig_open(store_rig *rig);
/* Opens the store again with one setting changed. */
void rig_set(store_rig *rig, const char *key, const char *value);

tiffin_text rig_id(tf_arena *arena, int64_t id);
/* A source's row, whose features both follow from `n`. */
tf_write rig_write(tf_arena *arena, const tf_view *view, tiffin_text key, tiffin_time event,
                   int64_t n);
/* Returns whether it was applied. */
bool rig_apply(store_rig *rig, tf_write write);
bool rig_put(store_rig *rig, const tf_view *view, int64_t id, tiffin_time event, int64_t n);
/* Puts n = id for each id below `count`. */
tiffin_status rig_fill(store_rig *rig, const tf_view *view, size_t count, tiffin_time event);

enum { RIG_MISSING = -1, RIG_TORN = -2, RIG_FAILED = -3 };

/* These assert nothing, so they may be used in threads and children. */
tf_read rig_read(tf_arena *arena, const tf_view *view, const tiffin_text *keys, size_t rows);
int64_t rig_n(const tf_view *view, const tf_compartment *found);
int64_t rig_get_key(tf_online *store, const tf_view *view, tiffin_text key);
int64_t rig_get(tf_online *store, const tf_view *view, int64_t id);
/* Writes n to the first two views of one record, in one call. */
bool rig_put_pair(tf_online *store, const tf_view *views, int64_t id, int64_t n);
/* Reads them in one call; RIG_TORN unless they agree. */
int64_t rig_get_pair(tf_online *store, const tf_view *views, int64_t id);

uint64_t rig_identity(store_rig *rig);
/* Runs `work` in a child, which ends with the parent. */
pid_t rig_fork(store_rig *rig, bool (*work)(store_rig *rig));
void rig_wait(pid_t child); /* Asserts that the work returned true. */
void rig_kill(pid_t child); /* Asserts that it was still running. */
void rig_remove_folder(const char *path);

#endif
