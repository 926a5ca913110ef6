/* Changing keys' trees, for write.c. */
#ifndef TF_ONLINE_WINDOWS_TREE_H
#define TF_ONLINE_WINDOWS_TREE_H

#include "online/windows/node.h"

/* Set the first three members and zero the rest. */
typedef struct {
    tf_online *online;
    const tf_view *view;
    tiffin_time complete_from; /* Events from before this are let go of as they are met. */
    tf_arena arena;
    tf_buffer writes; /* In an order in which no root ever names a node that is not there. */
    tf_buffer bytes;  /* Of the row being made. */
} tf_grower;

/* Adds a write of `bytes`, which is emptied, under `key`. */
tiffin_status tf_grower_put(tf_grower *grower, tiffin_text key, tiffin_time newest,
                            tiffin_error *error);
/* Starts `bytes` with the format's version. */
void tf_grower_start(tf_grower *grower);

/* Applies one key's changes, which are in order of rank, to the tree whose root was `found`. */
tiffin_status tf_tree_change(tf_grower *grower, const tf_compartment *found,
                             const tf_event *changes, size_t count, tiffin_error *error);

#endif
