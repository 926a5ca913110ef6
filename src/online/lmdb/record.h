/* The bytes of the embedded store.
 *
 *   key         = u64 keyspace, the join keys
 *   record      = compartment...
 *   compartment = head, row
 *
 * A key that LMDB has no room for is cut short and ends with a hash of the whole. Only such keys
 * have LMDB's greatest length, and their records start with a u32 size and the whole key. */
#ifndef TF_ONLINE_LMDB_RECORD_H
#define TF_ONLINE_LMDB_RECORD_H

#include <lmdb.h>

#include "base/hash.h"
#include "online/backend.h"

enum { TF_LMDB_KEY_MAX = 511, TF_KEYSPACE_SIZE = sizeof(uint64_t) };

typedef struct __attribute__((packed, may_alias)) {
    uint32_t checksum; /* Of the rest of the compartment. LMDB has none of its own. */
    uint32_t row_size;
    uint64_t view_id;
    uint64_t generation;
    int64_t event;
    int64_t created;
    uint64_t sequence;
    uint8_t origin;
} tf_head;

static inline size_t tf_compartment_size(const tf_head *head)
{
    return sizeof *head + head->row_size;
}

static inline tiffin_text tf_head_row(const tf_head *head)
{
    return (tiffin_text){(const char *)(head + 1), head->row_size};
}

static inline tf_stamp tf_head_stamp(const tf_head *head)
{
    return (tf_stamp){{head->event, head->created, head->sequence}, head->origin, head->generation};
}

static inline uint32_t tf_head_checksum(const tf_head *head)
{
    return (uint32_t)tf_hash((const char *)head + sizeof head->checksum,
                             tf_compartment_size(head) - sizeof head->checksum);
}

/* Takes the first of `compartments`, which must not be empty. NULL if it does not fit in them. */
static inline const tf_head *tf_record_next(tiffin_text *compartments)
{
    const tf_head *head = (const tf_head *)compartments->data;
    if (compartments->size < sizeof *head || compartments->size < tf_compartment_size(head))
        return NULL;
    compartments->data += tf_compartment_size(head);
    compartments->size -= tf_compartment_size(head);
    return head;
}

/* Sets `out` to the view's compartment, of any generation, or to NULL. False if there is damage. */
static inline bool tf_record_find(tiffin_text compartments, uint64_t view_id, const tf_head **out)
{
    while (compartments.size > 0) {
        *out = tf_record_next(&compartments);
        if (*out == NULL)
            return false;
        if ((*out)->view_id == view_id)
            return (*out)->checksum == tf_head_checksum(*out);
    }
    *out = NULL;
    return true;
}

/* LMDB's key for a record, made in `space`. */
MDB_val tf_record_key(uint64_t keyspace, tiffin_text key, char space[TF_LMDB_KEY_MAX]);

/* Splits one of LMDB's entries into the join keys and the compartments. False if it is damaged. */
static inline bool tf_record_split(MDB_val stored_key, MDB_val record, tiffin_text *key,
                                   tiffin_text *compartments)
{
    const char *bytes = record.mv_data;
    if (stored_key.mv_size < TF_LMDB_KEY_MAX) {
        *key = (tiffin_text){(const char *)stored_key.mv_data + TF_KEYSPACE_SIZE,
                             stored_key.mv_size - TF_KEYSPACE_SIZE};
        *compartments = (tiffin_text){bytes, record.mv_size};
        return stored_key.mv_size >= TF_KEYSPACE_SIZE;
    }
    if (record.mv_size < 4 || record.mv_size - 4 < tf_load_u32(bytes))
        return false;
    *key = (tiffin_text){bytes + 4, tf_load_u32(bytes)};
    *compartments = (tiffin_text){key->data + key->size, record.mv_size - 4 - key->size};
    return true;
}

/* Empties `record`, and writes what comes before its compartments. */
void tf_record_start(tf_buffer *record, tiffin_text key);
void tf_record_add(tf_buffer *record, uint64_t view_id, const tf_stamp *stamp, tiffin_text row);

#endif
