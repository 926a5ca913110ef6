/* Turning the winners of a join, which are rows, into Arrow columns in the entity rows' order. */
#include <stdlib.h>

#include "model/arrow.h"
#include "offline/asof.h"

enum { BLOCK = 128, ALIGNMENT = 64 };

/* All the plain columns of one join, in one piece, since huge pages cost far less to fill. */
typedef struct {
    tf_share share;
    char *pages;
    size_t size;
} plain_memory;

typedef struct {
    const tf_matches *matches;
    const tf_morsel *morsels;
    plain_memory *memory;
    size_t *offsets;  /* Of each morsel's part of that memory. */
    const char *none; /* A row of nulls. */
    struct ArrowArray *out;
} gatherer;

static void destroy_memory(tf_share *share)
{
    plain_memory *memory = (plain_memory *)share;
    tf_pages_free(memory->pages, memory->size);
    free(memory);
}

/* Arrow lays these out as rows do. Its booleans are bits. */
static size_t plain_width(const tf_slot *slot)
{
    return slot->kind == TIFFIN_BOOL ? 0 : tf_kind_width(slot->kind);
}

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
}

static tiffin_text row_of(const gatherer *g, size_t entity_row)
{
    const tf_matches *m = g->matches;
    if (m->matches[entity_row] == 0)
        return (tiffin_text){g->none, m->layout->fixed_size};
    const char *row = m->rows + (m->matches[entity_row] - 1) * m->stride;
    if (!m->layout->varies)
        return (tiffin_text){row, m->layout->fixed_size};
    return (tiffin_text){((const tf_kept_row *)row)->data, ((const tf_kept_row *)row)->size};
}

static void copy_slot(const char *const *rows, size_t count, const tf_layout *layout,
                      const tf_slot *slot, size_t first, struct ArrowArray *out)
{
    size_t at = tf_row_header_size(layout->count) + slot->offset, width = plain_width(slot);
    size_t bit_at = 2 + slot->index / 8, present = 0;
    unsigned shift = slot->index % 8;
    char *values = (char *)out->buffers[1] + first * width;
    uint8_t *validity = (uint8_t *)out->buffers[0] + first / 8;
    for (size_t i = 0; i < count; i += 8) {
        unsigned bits = 0;
        for (size_t j = 0; j < 8 && i + j < count; j++) {
            unsigned bit = ((uint8_t)rows[i + j][bit_at] >> shift) & 1;
            bits |= bit << j;
            present += bit;
            if (width == 8)
                memcpy(values + (i + j) * 8, rows[i + j] + at, 8);
            else
                memcpy(values + (i + j) * 4, rows[i + j] + at, 4);
        }
        validity[i / 8] = (uint8_t)bits;
    }
    out->null_count += (int64_t)(count - present);
}

static void gather_plain(const gatherer *g, const tf_morsel *morsel, struct ArrowArray *out)
{
    const tf_layout *layout = g->matches->layout;
    for (size_t first = 0; first < morsel->rows; first += BLOCK) {
        const char *rows[BLOCK];
        size_t count = TF_MIN(morsel->rows - first, BLOCK);
        for (size_t i = 0; i < count; i++) {
            rows[i] = row_of(g, morsel->first_row + first + i).data;
            __builtin_prefetch(rows[i]);
            __builtin_prefetch(rows[i] + layout->fixed_size / 2);
            __builtin_prefetch(rows[i] + layout->fixed_size - 1);
        }
        for (size_t i = 0; i < layout->count; i++)
            if (plain_width(&layout->slots[i]) != 0)
                copy_slot(rows, count, layout, &layout->slots[i], first, &out[i]);
    }
}

static tiffin_status gather_values(const gatherer *g, const tf_morsel *morsel, size_t feature,
                                   tf_arena *scratch, struct ArrowArray *out, tiffin_error *error)
{
    const tf_shape *shape = g->matches->shape;
    tiffin_value *values = TF_UNSET(scratch, tiffin_value, morsel->rows);
    if (values == NULL)
        return tf_no_memory(error);
    for (size_t row = 0; row < morsel->rows; row++)
        TF_TRY(tf_row_get(row_of(g, morsel->first_row + row), &g->matches->layout->slots[feature],
                          scratch, &values[row], error));
    return tf_array_of_values(values, morsel->rows,
                              shape->fields[shape->first_feature + feature].type, out, error);
}

static tiffin_status gather_morsel(void *context, size_t index, tiffin_error *error)
{
    const gatherer *g = context;
    const tf_layout *layout = g->matches->layout;
    const tf_morsel *morsel = &g->morsels[index];
    struct ArrowArray *out = g->out + index * layout->count;
    char *next = g->memory->pages + g->offsets[index];
    for (size_t i = 0; i < layout->count; i++) {
        if (plain_width(&layout->slots[i]) == 0)
            continue;
        TF_TRY(tf_array_new(morsel->rows, 2, 0, &g->memory->share, &out[i], error));
        out[i].buffers[0] = next;
        out[i].buffers[1] = next += aligned(morsel->rows / 8);
        next += aligned(morsel->rows * plain_width(&layout->slots[i]));
    }
    gather_plain(g, morsel, out);

    tf_arena scratch = {0};
    tiffin_status status = TIFFIN_OK;
    for (size_t i = 0; i < layout->count && status == TIFFIN_OK; i++) {
        tf_arena_reset(&scratch);
        if (plain_width(&layout->slots[i]) == 0)
            status = gather_values(g, morsel, i, &scratch, &out[i], error);
    }
    tf_arena_free(&scratch);
    return status;
}

tiffin_status tf_gather(const tf_matches *matches, const tf_morsel *morsels, size_t count,
                        size_t threads, struct ArrowArray *out, tiffin_error *error)
{
    const tf_layout *layout = matches->layout;
    plain_memory *memory = calloc(1, sizeof *memory);
    if (memory == NULL)
        return tf_no_memory(error);
    memory->share = (tf_share){1, destroy_memory};
    tf_arena arena = {0};
    char *none = tf_arena_alloc(&arena, layout->fixed_size);
    const tf_vector *no_values = TF_NEW(&arena, tf_vector, layout->count);
    gatherer g = {matches, morsels, memory, TF_NEW(&arena, size_t, count), none, out};
    for (size_t i = 0; g.offsets != NULL && i < count; i++) {
        g.offsets[i] = memory->size;
        for (size_t j = 0; j < layout->count; j++)
            if (plain_width(&layout->slots[j]) != 0)
                memory->size += aligned(morsels[i].rows / 8) +
                                aligned(morsels[i].rows * plain_width(&layout->slots[j]));
    }
    memory->pages = tf_pages_alloc(memory->size);
    tiffin_status status =
        none && no_values && g.offsets && memory->pages ? TIFFIN_OK : tf_no_memory(error);
    if (status == TIFFIN_OK) {
        tf_row_encode(layout, no_values, 0, none);
        status = tf_parallel(threads, count, gather_morsel, &g, error);
    }
    tf_share_release(&memory->share);
    tf_arena_free(&arena);
    return status;
}
