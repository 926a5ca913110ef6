#include "server/breaker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* How long requests wait to hear whether a suspicion was right. */
#define VERDICT_WAIT (50 * TF_MILLISECOND)
#define RETRY_PAUSE (100 * TF_MILLISECOND)

struct tf_breaker {
    tiffin_store *store;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool tripped; /* Changed only under the lock. */
    int64_t tripped_at;
    tiffin_error cause;
    bool stopping;
};

/* False once the deadline has passed. */
static bool wait_until(tf_breaker *breaker, int64_t deadline)
{
    struct timespec time = {.tv_sec = deadline / TF_SECOND, .tv_nsec = deadline % TF_SECOND};
    return tf_ticks() < deadline &&
           pthread_cond_clockwait(&breaker->changed, &breaker->lock, CLOCK_MONOTONIC, &time) == 0;
}

/* Asks the store, with the lock released meanwhile. Any other failure is an answer too. */
static bool store_answers(tf_breaker *breaker)
{
    tiffin_error error;
    pthread_mutex_unlock(&breaker->lock);
    tiffin_status status = tiffin_health(breaker->store, &error);
    pthread_mutex_lock(&breaker->lock);
    if (status == TIFFIN_UNAVAILABLE)
        breaker->cause = error;
    return status != TIFFIN_UNAVAILABLE;
}

/* An outage may have left pushes in history that the online store has not had. */
static void catch_up(tf_breaker *breaker)
{
    tiffin_error error;
    pthread_mutex_unlock(&breaker->lock);
    tf_server_log("the store answers again");
    if (tiffin_recover(breaker->store, &error) != TIFFIN_OK)
        tf_server_log("warning: cannot finish the writes that were cut short: %s", error.message);
    pthread_mutex_lock(&breaker->lock);
}

static void *watch(void *context)
{
    tf_breaker *breaker = context;
    bool announced = false;
    pthread_mutex_lock(&breaker->lock);
    while (!breaker->stopping) {
        if (!breaker->tripped) {
            pthread_cond_wait(&breaker->changed, &breaker->lock);
        } else if (store_answers(breaker)) {
            breaker->tripped = false;
            pthread_cond_broadcast(&breaker->changed);
            if (announced)
                catch_up(breaker);
            announced = false;
        } else {
            if (!announced)
                tf_server_log("error: answering 503 until the store is back: %s",
                              breaker->cause.message);
            announced = true;
            wait_until(breaker, tf_ticks() + RETRY_PAUSE);
        }
    }
    pthread_mutex_unlock(&breaker->lock);
    return NULL;
}

tiffin_status tf_breaker_start(tiffin_store *store, tf_breaker **out, tiffin_error *error)
{
    tf_breaker *breaker = malloc(sizeof *breaker);
    if (!breaker)
        return tf_server_no_memory(error);
    *breaker = (tf_breaker){
        .store = store, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int code = pthread_create(&breaker->thread, NULL, watch, breaker);
    if (code != 0) {
        free(breaker);
        return tf_server_fail(error, TIFFIN_IO, "cannot start a thread: %s", strerror(code));
    }
    pthread_setname_np(breaker->thread, "tiffin-breaker");
    *out = breaker;
    return TIFFIN_OK;
}

tiffin_status tf_breaker_note(tf_breaker *breaker, tiffin_status status, const tiffin_error *error)
{
    if (status != TIFFIN_UNAVAILABLE)
        return status;
    pthread_mutex_lock(&breaker->lock);
    if (!breaker->tripped) {
        breaker->cause = *error;
        breaker->tripped_at = tf_ticks();
        breaker->tripped = true;
        pthread_cond_broadcast(&breaker->changed);
    }
    pthread_mutex_unlock(&breaker->lock);
    return status;
}

tiffin_status tf_breaker_check(tf_breaker *breaker, tiffin_error *error)
{
    if (!breaker->tripped)
        return TIFFIN_OK;
    pthread_mutex_lock(&breaker->lock);
    while (breaker->tripped && wait_until(breaker, breaker->tripped_at + VERDICT_WAIT))
        continue;
    bool down = breaker->tripped;
    if (down)
        *error = breaker->cause;
    pthread_mutex_unlock(&breaker->lock);
    return down ? TIFFIN_UNAVAILABLE : TIFFIN_OK;
}

bool tf_breaker_tripped(const tf_breaker *breaker)
{
    return breaker->tripped;
}

void tf_breaker_free(tf_breaker *breaker)
{
    if (!breaker)
        return;
    pthread_mutex_lock(&breaker->lock);
    breaker->stopping = true;
    pthread_cond_broadcast(&breaker->changed);
    pthread_mutex_unlock(&breaker->lock);
    pthread_join(breaker->thread, NULL);
    free(breaker);
}
