#include "model/tombstone.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/key.h"

bool tf_tombstone_of(const tf_graves *graves, const tiffin_value *values,
                     char out[TF_TOMBSTONE_SIZE])
{
    XXH128_hash_t hash = XXH3_128bits(graves->project, strlen(graves->project));
    tf_buffer spelled = {0};
    for (size_t i = 0; i < graves->name_count; i++) {
        tiffin_text text = values[i].text;
        if (values[i].kind != TIFFIN_STRING && values[i].kind != TIFFIN_BYTES) {
            spelled.size = 0;
            tf_value_write_json(&spelled, &values[i], TF_JSON_READABLE);
            text = (tiffin_text){spelled.data, spelled.size};
        }
        XXH128_hash_t parts[] = {hash, XXH3_128bits(graves->names[i], strlen(graves->names[i])),
                                 XXH3_128bits(text.data, text.size)};
        hash = XXH3_128bits(parts, sizeof parts);
    }
    for (unsigned i = 0; i < TF_TOMBSTONE_SIZE - 1; i++)
        out[i] = "0123456789abcdef"[((i < 16 ? hash.high64 : hash.low64) >> (4 * (i % 16))) & 15];
    out[TF_TOMBSTONE_SIZE - 1] = '\0';
    bool whole = !spelled.failed;
    tf_buffer_free(&spelled);
    return whole;
}

tiffin_status tf_graves_parse(json_t *stored, const char *project, tf_arena *arena, tf_graves **out,
                              size_t *count, tiffin_error *error)
{
    *count = 0;
    if ((*out = TF_NEW(arena, tf_graves, json_object_size(stored))) == NULL)
        return tf_no_memory(error);
    const char *joined;
    json_t *hashes;
    json_object_foreach (stored, joined, hashes) {
        tf_graves *graves = &(*out)[(*count)++];
        char *names = tf_arena_string(arena, joined);
        *graves =
            (tf_graves){tf_arena_string(arena, project), TF_NEW(arena, const char *, TF_KEYS_MAX),
                        0, tf_arena_zeroed(arena, json_array_size(hashes), TF_TOMBSTONE_SIZE),
                        json_array_size(hashes)};
        if (!names || !graves->project || !graves->names || !graves->hashes)
            return tf_no_memory(error);
        while (names != NULL && graves->name_count < TF_KEYS_MAX)
            graves->names[graves->name_count++] = strsep(&names, ":");
        for (size_t i = 0; i < graves->count; i++)
            strncpy(graves->hashes[i], json_string_value(json_array_get(hashes, i)),
                    TF_TOMBSTONE_SIZE - 1);
    }
    return TIFFIN_OK;
}

int tf_tombstone_compare(const void *a, const void *b)
{
    return memcmp(a, b, TF_TOMBSTONE_SIZE);
}

tiffin_status tf_graves_hold(const tf_graves *graves, const tiffin_value *values, bool *out,
                             tiffin_error *error)
{
    char hash[TF_TOMBSTONE_SIZE];
    *out = false;
    for (size_t i = 0; i < graves->name_count; i++)
        if (values[i].kind == TIFFIN_NULL)
            return TIFFIN_OK;
    if (!tf_tombstone_of(graves, values, hash))
        return tf_no_memory(error);
    *out = bsearch(hash, graves->hashes, graves->count, TF_TOMBSTONE_SIZE, tf_tombstone_compare) !=
           NULL;
    return TIFFIN_OK;
}

static bool find_keys(const tf_graves *graves, const tf_field *keys, size_t count,
                      size_t places[TF_KEYS_MAX])
{
    for (size_t i = 0; i < graves->name_count; i++) {
        places[i] = tf_field_index(keys, count, graves->names[i]);
        if (places[i] == count)
            return false;
    }
    return true;
}

bool tf_keys_may_be_erased(const tf_tombstones *tombstones, const tf_field *keys, size_t count)
{
    size_t places[TF_KEYS_MAX];
    for (size_t i = 0; tombstones != NULL && i < tombstones->count; i++)
        if (find_keys(&tombstones->lists[i], keys, count, places))
            return true;
    return false;
}

tiffin_status tf_key_is_erased(const tf_tombstones *tombstones, const tf_field *keys, size_t count,
                               tiffin_text key, bool *out, tiffin_error *error)
{
    tiffin_value parts[TF_KEYS_MAX], values[TF_KEYS_MAX];
    size_t places[TF_KEYS_MAX];
    *out = false;
    if (tombstones == NULL || !tf_key_decode(key, keys, count, parts))
        return TIFFIN_OK;
    for (size_t i = 0; i < tombstones->count && !*out; i++) {
        const tf_graves *graves = &tombstones->lists[i];
        if (!find_keys(graves, keys, count, places))
            continue;
        for (size_t j = 0; j < graves->name_count; j++)
            values[j] = parts[places[j]];
        TF_TRY(tf_graves_hold(graves, values, out, error));
    }
    return TIFFIN_OK;
}
