/* The interface of online stores.
 *
 * A record is one project's values for one set of join keys, and has a compartment for each view
 * with those keys. A compartment is a stamp and a row (model/row.h). Keys are in the form of
 * model/key.h. Every call is batched, and may be made from any thread and in the child of a fork.
 */
#ifndef TF_ONLINE_ONLINE_H
#define TF_ONLINE_ONLINE_H

#include "base/task.h"
#include "model/catalog.h"
#include "model/config.h"
#include "model/stamp.h"

typedef struct {
    tiffin_text row; /* `data` is NULL if there is none, or none of the view's generation. */
    tf_stamp stamp;
    /* For a store that keeps features apart: a set bit for each slot of `row` that was never
     * stored, and so is missing rather than null. May be NULL. */
    const uint8_t *absent;
    /* Another registry wrote it, under a definition by which it may mean something else. It may be
     * replaced or deleted, but a lookup must neither serve it nor call it missing. */
    bool is_foreign;
} tf_compartment;

/* One view's part in a read. */
typedef struct {
    const tf_view *view;
    const tf_feature *const *features; /* Those wanted. A store may leave the other slots null. */
    size_t feature_count;
    /* One for each row of the request; `data` is NULL for a null key, which finds nothing.
     * Neighbouring reads with the same `keys` pointer want the same records. */
    const tiffin_text *keys;
    tf_compartment *found; /* Filled with one for each row. */
} tf_read;

/* Where a branch of a tree gets one of its keys. */
typedef struct {
    size_t branch;            /* An earlier one. */
    const tf_feature *column; /* One of its read's features, or of its view's keys. */
} tf_link;

/* One view's part in the read of a tree. Roots come first, have no links, and share their keys. */
typedef struct {
    tf_read read;
    const tf_link *links; /* One for each of the view's keys. */
    /* With links, these are the read's keys, and the store fills them: for each row the key that
     * it looked up, or a null one if it cannot say. */
    tiffin_text *followed;
} tf_branch;

enum { TF_BRANCHES_MAX = 60 };

typedef enum {
    /* Unless the stored compartment is of a later generation, or of the same one and
     * tf_stamp_replaces says no. */
    TF_PUT_IF_NEWER,
    TF_REPLACE_IF, /* If the stored stamp is still `expected`. */
    TF_DELETE_IF,  /* Likewise. A record goes with its last compartment. */
} tf_write_mode;

typedef struct {
    tf_write_mode mode;
    const tf_view *view;
    tiffin_text key;
    tiffin_text row;
    tf_stamp stamp;
    const tf_stamp *expected;
    bool applied;  /* Set by the store. Writing what is there already is not applying. */
    uint8_t stage; /* It must not take effect before an earlier write of a lower stage. */
} tf_write;

/* Sees a compartment's key and stamp, both lent. Setting `*enough` ends the scan. It must not call
 * the store. */
typedef tiffin_status (*tf_visit)(void *context, tiffin_text key, const tf_stamp *stamp,
                                  bool *enough, tiffin_error *error);

typedef struct tf_online tf_online;

typedef struct {
    /* Rows are copied into `arena`. Each record is read whole or not at all, and a store that is
     * down is TIFFIN_UNAVAILABLE, never a missing key. */
    tiffin_status (*read)(tf_online *self, const tf_read *reads, size_t read_count, size_t rows,
                          tf_arena *arena, tiffin_error *error);

    /* Reads the roots, and follows their stored foreign keys whatever their age. NULL in a store
     * that cannot. */
    tiffin_status (*read_tree)(tf_online *self, tf_branch *branches, size_t count, size_t rows,
                               tf_arena *arena, tiffin_error *error);

    /* Gives a store, living in `arena`, that can only be read and closed. All its reads see one
     * snapshot, and lend their rows until it is closed. NULL in a store that has no snapshots. */
    tiffin_status (*snapshot)(tf_online *self, tf_arena *arena, tf_online **out,
                              tiffin_error *error);

    /* Writes to one record take effect in order, and neighbouring ones atomically. Among records,
     * only stages set an order, and a record's writes never go down in stage. Durable on return.
     * Batches in key order are fastest. */
    tiffin_status (*write)(tf_online *self, tf_write *writes, size_t count, tiffin_error *error);

    /* Visits each compartment of the view that `read` would find, at least once. */
    tiffin_status (*scan)(tf_online *self, const tf_view *view, tf_task *task, tf_visit visit,
                          void *context, tiffin_error *error);

    /* A random number kept among the project's data, and made if there is none. It changes when
     * the store is emptied or swapped, which tells materialize to load everything again. 0 means
     * that the store drops values by itself, so nothing may be assumed to be there. */
    tiffin_status (*identity)(tf_online *self, uint64_t *out, tiffin_error *error);

    /* Removes every compartment that Tiffin wrote for the project, and the identity. */
    tiffin_status (*clear)(tf_online *self, const tf_catalog *catalog, tf_task *task,
                           tiffin_error *error);

    /* Gives back free space, and drops compartments of generations up to `as_of` that are not in
     * the catalog. NULL in a store that looks after its own space. */
    tiffin_status (*compact)(tf_online *self, const tf_catalog *catalog, uint64_t as_of,
                             tf_task *task, uint64_t *bytes_before, uint64_t *bytes_after,
                             tiffin_error *error);

    /* Of a snapshot of a store that is Tiffin's own files: reads all of it, and fails at damage.
     * With a `copy_folder`, also writes there a store that holds the same. */
    tiffin_status (*inspect)(tf_online *self, const char *copy_folder, tf_task *task,
                             uint64_t *records, tiffin_error *error);

    tiffin_status (*ping)(tf_online *self, tiffin_error *error);
    void (*close)(tf_online *self);
} tf_online_ops;

/* Each back end has this as its first member. */
struct tf_online {
    const tf_online_ops *ops;
    bool forgets; /* It is set up to drop values after a time. */
};

/* Whether that failure is damage to the embedded store, which `clear` does away with. */
bool tf_online_was_damaged(const tiffin_error *error);

/* Checks the settings of the configured store, and connects to nothing and writes nothing until a
 * call needs it. `config` must outlive the store. */
tiffin_status tf_online_open(const tf_config *config, tf_online **out, tiffin_error *error);
bool tf_online_is_embedded(const tf_config *config);
/* Where a project's embedded store is within a state folder. NULL if memory runs out. */
char *tf_online_folder(tf_arena *arena, const char *state_path, const char *project);

#endif
