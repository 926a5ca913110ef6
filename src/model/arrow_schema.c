#include <stdlib.h>

#include "base/text.h"
#include "model/arrow.h"

/* Each schema has an arena of its own, since a consumer may move a child out of its parent. */
static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        TF_RELEASE(schema->children[i]);
    if (schema->dictionary != NULL)
        TF_RELEASE(schema->dictionary);
    tf_arena_free(schema->private_data);
    free(schema->private_data);
    schema->release = NULL;
}

tiffin_status tf_schema_new(const char *format, const char *name, size_t child_count,
                            struct ArrowSchema *out, tiffin_error *error)
{
    tf_arena *arena = calloc(1, sizeof *arena);
    *out = (struct ArrowSchema){.flags = ARROW_FLAG_NULLABLE, .private_data = arena};
    if (arena == NULL)
        return tf_no_memory(error);
    out->release = release_schema;
    out->format = tf_arena_string(arena, format);
    out->name = tf_arena_string(arena, name ? name : "");
    out->children = TF_NEW(arena, struct ArrowSchema *, child_count);
    struct ArrowSchema *children = TF_NEW(arena, struct ArrowSchema, child_count);
    if (out->format == NULL || out->name == NULL || out->children == NULL || children == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < child_count; i++)
        out->children[out->n_children++] = &children[i];
    return TIFFIN_OK;
}

/* Metadata is a count of pairs, then each key and value after its size. */
static size_t metadata_size(const char *metadata)
{
    size_t size = 4;
    for (uint32_t i = 0; i < 2 * tf_load_u32(metadata); i++)
        size += 4 + tf_load_u32(metadata + size);
    return size;
}

tiffin_text tf_schema_extension(const struct ArrowSchema *schema)
{
    const char *at = schema->metadata;
    uint32_t count = at != NULL ? tf_load_u32(at) : 0;
    for (size_t next = 4; count-- > 0;) {
        tiffin_text key = {at + next + 4, tf_load_u32(at + next)};
        tiffin_text value = {key.data + key.size + 4, tf_load_u32(key.data + key.size)};
        if (tf_text_equal(key, tf_text("ARROW:extension:name")))
            return value;
        next += 8 + key.size + value.size;
    }
    return tf_text("");
}

tiffin_status tf_schema_copy(const struct ArrowSchema *from, struct ArrowSchema *out,
                             tiffin_error *error)
{
    TF_TRY(tf_schema_new(from->format, from->name, (size_t)from->n_children, out, error));
    tf_arena *arena = out->private_data;
    out->flags = from->flags;
    if (from->metadata != NULL &&
        !(out->metadata = tf_arena_copy(arena, from->metadata, metadata_size(from->metadata))))
        return tf_no_memory(error);
    for (int64_t i = 0; i < from->n_children; i++)
        TF_TRY(tf_schema_copy(from->children[i], out->children[i], error));
    if (from->dictionary == NULL)
        return TIFFIN_OK;
    out->dictionary = TF_NEW(arena, struct ArrowSchema, 1);
    return out->dictionary ? tf_schema_copy(from->dictionary, out->dictionary, error)
                           : tf_no_memory(error);
}

static tiffin_status schema_of(const char *name, const tf_type *type, struct ArrowSchema *out,
                               tiffin_error *error)
{
    static const char *const formats[] = {"n",   "b", "i", "l", "f", "g",  "tsn:UTC",
                                          "tdD", "u", "z", "d", "u", "+l", "u"};
    TF_TRY(tf_schema_new(type->members ? "+s" : formats[type->kind], name,
                         type->element ? 1 : type->member_count, out, error));
    if (type->kind == TIFFIN_DECIMAL &&
        !(out->format =
              tf_arena_printf(out->private_data, "d:%d,%d", type->precision, type->scale)))
        return tf_no_memory(error);
    if (type->element != NULL)
        return schema_of("item", type->element, out->children[0], error);
    for (size_t i = 0; type->members != NULL && i < type->member_count; i++)
        TF_TRY(schema_of(type->members[i].name, type->members[i].type, out->children[i], error));
    return TIFFIN_OK;
}

tiffin_status tf_schema_of_type(const char *name, const tf_type *type, struct ArrowSchema *out,
                                tiffin_error *error)
{
    TF_TRY(schema_of(name, type, out, error));
    const char *pair[] = {"tiffin.dtype", tf_type_name(type, out->private_data)};
    if (pair[1] == NULL)
        return tf_no_memory(error);
    tf_buffer metadata = {0};
    tf_buffer_u32(&metadata, 1);
    for (size_t i = 0; i < TF_COUNT(pair); i++) {
        tf_buffer_u32(&metadata, (uint32_t)strlen(pair[i]));
        tf_buffer_text(&metadata, pair[i]);
    }
    out->metadata = tf_buffer_to_arena(&metadata, out->private_data);
    return out->metadata ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_schema_of_fields(const tf_field *fields, size_t count, struct ArrowSchema *out,
                                  tiffin_error *error)
{
    TF_TRY(tf_schema_new("+s", "", count, out, error));
    for (size_t i = 0; i < count; i++)
        TF_TRY(tf_schema_of_type(fields[i].name, fields[i].type, out->children[i], error));
    return TIFFIN_OK;
}
