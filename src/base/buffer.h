/* Growing bytes. A zeroed buffer is empty. When memory runs out the buffer ignores what follows
 * and remembers, so that its user checks once, at the end. */
#ifndef TF_BASE_BUFFER_H
#define TF_BASE_BUFFER_H

#include <string.h>

#include "base/arena.h"

typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} tf_buffer;

bool tf_buffer_grow(tf_buffer *buffer, size_t more);

/* Makes room for `more` bytes and returns where they go, or NULL. The size does not change. */
static inline char *tf_buffer_reserve(tf_buffer *buffer, size_t more)
{
    if (more >= buffer->capacity - buffer->size && !tf_buffer_grow(buffer, more))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void tf_buffer_add(tf_buffer *buffer, const void *data, size_t size)
{
    char *place = tf_buffer_reserve(buffer, size);
    if (place != NULL && size > 0) {
        memcpy(place, data, size);
        buffer->size += size;
    }
}

static inline void tf_buffer_char(tf_buffer *buffer, char c)
{
    tf_buffer_add(buffer, &c, 1);
}

static inline void tf_buffer_text(tf_buffer *buffer, const char *text)
{
    tf_buffer_add(buffer, text, strlen(text));
}

static inline void tf_buffer_u32(tf_buffer *buffer, uint32_t number)
{
    tf_buffer_add(buffer, &number, sizeof number);
}

static inline tiffin_status tf_buffer_status(const tf_buffer *buffer, tiffin_error *error)
{
    return buffer->failed ? tf_no_memory(error) : TIFFIN_OK;
}

/* Empties the buffer, and keeps its memory. */
static inline void tf_buffer_clear(tf_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void tf_buffer_printf(tf_buffer *buffer, const char *format, ...) TF_PRINTF(2);

/* The contents with a terminating zero, lent; NULL if memory ran out. */
const char *tf_buffer_string(tf_buffer *buffer);
/* Each frees the buffer, and gives its contents with a terminating zero. */
tiffin_status tf_buffer_take(tf_buffer *buffer, char **out, tiffin_error *error);
char *tf_buffer_to_arena(tf_buffer *buffer, tf_arena *arena);

void tf_buffer_free(tf_buffer *buffer);

/* A buffer also serves as a growing array. */
#define TF_PUSH(buffer, item) tf_buffer_add(buffer, &(item), sizeof(item))
#define TF_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define TF_LENGTH(buffer, type) ((buffer)->size / sizeof(type))

/* Stored numbers are little-endian and need not be aligned. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Tiffin needs a little-endian machine");

static inline uint32_t tf_load_u32(const void *from)
{
    uint32_t number;
    memcpy(&number, from, sizeof number);
    return number;
}

static inline uint64_t tf_load_u64(const void *from)
{
    uint64_t number;
    memcpy(&number, from, sizeof number);
    return number;
}

#endif
