/* Pushed rows go online without their view's lease, so an erase, a revert or a purge may pass them
 * on the way. Each of those changes the registry before the online store. So a writer that looks at
 * the registry after its write either sees the change, or was in time for the clean-up. */
#ifndef TF_OPS_LOADING_OVERTAKEN_H
#define TF_OPS_LOADING_OVERTAKEN_H

#include "online/online.h"
#include "registry/registry.h"

/* Leaves a note of a late write for each view that was given rows which have since left history.
 * `catalog` is the one by which the entries were written. */
tiffin_status tf_note_if_overtaken(tf_registry *registry, const tf_catalog *catalog,
                                   const tf_tail_entry *entries, size_t count, tiffin_error *error);
/* The same for online-only writes, which only an erase takes back. It does not wait for a shared
 * registry, since they go on while that is down. */
tiffin_status tf_note_if_erased(tf_registry *registry, const tf_catalog *catalog,
                                const tf_write *writes, size_t count, tiffin_error *error);

#endif
