/* Finding a view's event time where its definition names none. Taking a timed table for a static
 * one, or the wrong column for its time, would leak the future into training rows. So where there
 * is doubt, the user is asked. */
#ifndef TF_OPS_DEFINITIONS_EVENT_TIME_H
#define TF_OPS_DEFINITIONS_EVENT_TIME_H

#include "offline/sources/source.h"

/* The likeliest so far of the columns that could be the event time. Zeroed, it has seen none. */
typedef struct {
    const char *best, *rival;
    int likeness;
    const char *named;  /* One that is called so, whatever its type. */
    const char *unread; /* One that is text, but looks like dates. */
    const char *period; /* One with a name such as month. */
} tf_time_choice;

void tf_time_consider(tf_time_choice *choice, const char *name, tf_inferred inferred);
/* Whether one column has a time's type, and nothing speaks against it. */
bool tf_time_is_plain(const tf_time_choice *choice);
/* Sets the view's timestamp_field, unless no column could be it. */
tiffin_status tf_time_choose(const tf_time_choice *choice, json_t *view, tiffin_error *error);

/* For a source in which no time was found. Keys that repeat may show that it has a history. */
tiffin_status tf_refuse_repeated_keys(tf_source *source, const json_t *keys, tf_arena *arena,
                                      tiffin_error *error);

#endif
