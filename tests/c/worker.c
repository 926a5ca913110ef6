/* The pool of workers. This program stands in for Python: started with -c, it is a worker. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/task.h"
#include "base/text.h"
#include "model/value.h"
#include "ops/worker.h"

enum { ROWS = 50000 }; /* More than a socket holds at once. */

/* Gives its first input back, and its process id. */
static tiffin_status obey(void *context, const char *function, const tiffin_rows *inputs,
                          tiffin_reply *reply, tiffin_error *error)
{
    (void)context;
    if (tf_same(function, "fail"))
        return tf_fail(error, TIFFIN_FUNCTION, "it failed");
    if (tf_same(function, "exit"))
        _exit(7);
    if (tf_same(function, "hang"))
        pause();
    tiffin_value *ids = TF_NEW(reply->arena, tiffin_value, inputs->row_count);
    if (ids == NULL)
        return tf_no_memory(error);
    ids[0] = tf_integer_value(TIFFIN_INT64, getpid());
    tiffin_column columns[] = {inputs->columns[0], {"pid", ids}};
    return tiffin_reply_set(reply, &(tiffin_rows){columns, 2, inputs->row_count}, error);
}

/* The id of the worker that answered rightly; 0 after an error, and -1 after a wrong answer. */
static int64_t call(tf_workers *workers, const char *function, size_t rows, int64_t first,
                    tiffin_error *error)
{
    tf_arena arena = {0};
    tiffin_value *values = TF_NEW(&arena, tiffin_value, rows);
    for (size_t i = 0; i < rows; i++)
        values[i] = tf_integer_value(TIFFIN_INT64, first + (int64_t)i);
    tiffin_rows inputs = {&(tiffin_column){"n", values}, 1, rows};
    tiffin_reply reply = {&arena};
    tiffin_runner runner = tf_workers_runner(workers);
    int64_t pid = 0;
    if (runner.call(runner.context, function, &inputs, &reply, error) == TIFFIN_OK)
        pid = reply.rows.row_count == rows ? reply.rows.columns[1].values[0].integer : -1;
    for (size_t i = 0; pid > 0 && i < rows; i++) {
        if (reply.rows.columns[0].values[i].integer != values[i].integer)
            pid = -1;
    }
    tf_arena_free(&arena);
    return pid;
}

static int start(void **state)
{
    *state = tf_workers_new("/proc/self/exe", "/");
    return *state == NULL;
}

/* Fails if any child is left, dead or alive. */
static int finish(void **state)
{
    tf_workers_free(*state);
    return waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD;
}

static void a_failure_keeps_the_worker_and_a_death_replaces_it(void **state)
{
    tiffin_error error;
    int64_t first = call(*state, "echo", ROWS, 0, &error);
    assert_true(first > 0);
    assert_int_equal(call(*state, "fail", 1, 0, &error), 0);
    assert_string_equal(error.message, "it failed");
    assert_int_equal(call(*state, "echo", 1, 0, &error), first);

    assert_int_equal(call(*state, "exit", 1, 0, &error), 0);
    assert_non_null(strstr(error.message, "exited with status 7"));
    for (int round = 0; round < 20; round++) {
        int64_t pid = call(*state, "echo", round % 2 ? ROWS : 1, round, &error);
        assert_true(pid > 0);
        kill((pid_t)pid, SIGKILL); /* The next call may find it dead, or only dying. */
    }
}

static void a_call_has_a_time_limit(void **state)
{
    tiffin_error error;
    setenv("TIFFIN_FUNCTION_TIMEOUT", "0.2", 1);
    assert_int_equal(call(*state, "hang", 1, 0, &error), 0);
    unsetenv("TIFFIN_FUNCTION_TIMEOUT");
    assert_non_null(strstr(error.message, "stopped after 0.2 seconds"));
    assert_true(call(*state, "echo", 1000, 0, &error) > 0);
}

static tiffin_status call_once(void *workers, size_t index, tiffin_error *error)
{
    return call(workers, "echo", 100, (int64_t)index, error) > 0 ? TIFFIN_OK : TIFFIN_INVALID;
}

static void threads_get_their_own_answers(void **state)
{
    tiffin_error error;
    size_t threads = 4 * tf_machine_cores() + 4; /* More than there are workers. */
    assert_int_equal(tf_parallel(threads, 2000, call_once, *state, &error), TIFFIN_OK);
}

static void the_child_of_a_fork_has_workers_of_its_own(void **state)
{
    tiffin_error error;
    int64_t parents = call(*state, "echo", 1, 0, &error);
    pid_t child = fork();
    if (child == 0) {
        int64_t own = call(*state, "echo", 1, 0, &error);
        tf_workers_free(*state);
        _exit(own > 0 && own != parents ? 0 : 1);
    }
    int ending = -1;
    waitpid(child, &ending, 0);
    assert_int_equal(ending, 0);
    assert_true(parents > 0);
    assert_int_equal(call(*state, "echo", 1, 0, &error), parents);
}

int main(int count, char **arguments)
{
    tiffin_error error;
    if (count > 1 && tf_same(arguments[1], "-c"))
        return (int)tiffin_worker_serve(3, (tiffin_runner){obey}, &error);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_failure_keeps_the_worker_and_a_death_replaces_it, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_call_has_a_time_limit, start, finish),
        cmocka_unit_test_setup_teardown(threads_get_their_own_answers, start, finish),
        cmocka_unit_test_setup_teardown(the_child_of_a_fork_has_workers_of_its_own, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
