/* What a tiffin_lookup holds. */
#ifndef TF_OPS_LOOKUP_H
#define TF_OPS_LOOKUP_H

#include "ops/compute.h"
#include "ops/store.h"

struct tiffin_lookup {
    tiffin_store *store;
    tiffin_selection selection;
    tf_arena own; /* Holds the selection. */

    /* What follows from the plan, and lives in its arena. */
    tf_plan *plan; /* NULL if the newest definitions could not be compiled. */
    tf_computer computer;
    tf_read *reads;     /* One for each join, those that share keys side by side. */
    size_t *read_joins; /* Which join each of those is. */
    tiffin_output *outputs;
    size_t *output_cells;
    bool has_ttl;
    const char *log_layout; /* NULL unless the service logs. */
    double sample_rate;

    /* The last run's. Each array has an entry for each cell. */
    tf_arena run;
    const tiffin_value **values;
    const uint8_t **presence;
    const tiffin_time **event_times;
    tiffin_vectors result;
    tf_buffer text;
};

/* Sets `log_layout` and `sample_rate`. */
tiffin_status tf_lookup_plan_log(tiffin_lookup *lookup, tiffin_error *error);
/* Queues the last result to be logged, unless sampling passes it over. */
void tf_lookup_log(tiffin_lookup *lookup);

extern const char *const tf_presence_names[];

#endif
