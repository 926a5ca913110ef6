#include "offline/kernels/windows.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/text.h"

enum { BLOCK_BYTES = 16 << 10, SLAB_BYTES = 4 << 20, AHEAD = 16 };

/* An event, as words: its group's first stop with a bit for each measure that it has, its time, a
 * word for each measure, and if the order of simultaneous events matters, the rest of its rank. */
enum { GROUP_WORD, TIME_WORD, MEASURE_WORDS };

typedef struct block {
    struct block *older;
    size_t used; /* In words. */
    int64_t words[];
} block;

/* The times of a group's first and last stops. */
typedef struct {
    tiffin_time first, last;
} period;

/* What one thread has put by. */
typedef struct {
    _Alignas(64) block **blocks; /* For each partition. */
    tf_buffer slabs;
    size_t slab_left;
    tf_arena texts;
} collector;

typedef struct {
    const tf_asof *join;
    const tf_spine *spine;
    const tf_windows *windows;
    const tf_repeats *repeats;
    const tf_feature *const *outputs;
    const tf_measure *measures[TF_MEASURES_MAX]; /* Those that are needed. */
    size_t measure_count, stride;
    bool ordered;
    int64_t longest;
    period *periods; /* For each place in the table of groups. They lie closer than the stops do. */
    collector *collectors;
    size_t threads;
    tf_spending spent;

    tf_shape shape; /* Of the outputs, as is the next. */
    tf_layout layout;
    char *rows;
    size_t row_stride;
    tf_arena *kept_rows; /* For each partition. */
    uint32_t *matches;
} kernel;

static const tf_aggregate *aggregate_of(const tf_windows *windows, const tf_feature *output)
{
    return &windows->aggregates[output - windows->outputs];
}

static const tf_measure *measure_of(const tf_windows *windows, const tf_feature *output)
{
    return &windows->measures[windows->frames[aggregate_of(windows, output)->frame].measure];
}

/* Whether a column may be what shows an event to be erased from the view below. */
static bool has_tombstones(const tf_view *view, const char *column)
{
    bool found = false;
    for (size_t i = 0; view->over && view->tombstones && i < view->tombstones->count; i++) {
        const tf_graves *graves = &view->tombstones->lists[i];
        found |= tf_name_index(column, graves->names, graves->name_count) < graves->name_count;
    }
    return found;
}

tiffin_status tf_windows_inputs(const tf_view *view, const tf_feature *const *outputs, size_t count,
                                tf_arena *arena, const tf_feature ***out, size_t *out_count,
                                tiffin_error *error)
{
    if ((*out = TF_NEW(arena, const tf_feature *, view->feature_count)) == NULL)
        return tf_no_memory(error);
    *out_count = 0;
    for (const tf_feature *feature = view->features; feature < view->features + view->feature_count;
         feature++) {
        bool needed =
            tf_same(feature->name, view->windows->event_id) || has_tombstones(view, feature->name);
        for (size_t i = 0; i < count; i++) {
            const tf_measure *m = measure_of(view->windows, outputs[i]);
            needed |= tf_same(feature->name, m->column.name) ||
                      (m->where && tf_name_index(feature->name, m->where->names,
                                                 m->where->name_count) < m->where->name_count);
        }
        if (needed)
            (*out)[(*out_count)++] = feature;
    }
    return TIFFIN_OK;
}

/* ---- Putting events by ---- */

static tiffin_status note_periods(void *context, size_t partition, tiffin_error *error)
{
    (void)error;
    kernel *k = context;
    const tf_spine *spine = k->spine;
    for (size_t at = partition << spine->place_bits; at < (partition + 1) << spine->place_bits;
         at++) {
        const tf_group *group = &spine->groups[at];
        if (group->count > 0)
            k->periods[at] = (period){spine->stops[group->first].time,
                                      spine->stops[group->first + group->count - 1].time};
    }
    return TIFFIN_OK;
}

static int64_t *room_for_event(kernel *k, collector *c, size_t partition)
{
    block *b = c->blocks[partition];
    if (b == NULL || sizeof *b + (b->used + k->stride) * sizeof(int64_t) > BLOCK_BYTES) {
        char *slab = c->slab_left > 0
                         ? TF_ITEMS(&c->slabs, char *)[TF_LENGTH(&c->slabs, char *) - 1]
                     : tf_buffer_reserve(&c->slabs, sizeof slab) ? tf_pages_alloc(SLAB_BYTES)
                                                                 : NULL;
        if (slab == NULL)
            return NULL;
        if (c->slab_left == 0) {
            tf_buffer_add(&c->slabs, (const void *)&slab, sizeof slab);
            c->slab_left = SLAB_BYTES;
        }
        b = (block *)(slab + (c->slab_left -= BLOCK_BYTES));
        *b = (block){c->blocks[partition]};
        c->blocks[partition] = b;
    }
    b->used += k->stride;
    /* Each partition is a stream of its own, and there are more than the processor follows. */
    __builtin_prefetch(b->words + b->used + 8, 1);
    return b->words + b->used - k->stride;
}

static bool put_by(kernel *k, collector *c, const tf_group *group, const tf_rank *rank,
                   const tf_vector *vectors, size_t row)
{
    int64_t *event = room_for_event(k, c, tf_spine_partition(k->spine, group->key.hash));
    uint64_t has = 0;
    for (size_t i = 0; event != NULL && i < k->measure_count; i++) {
        size_t width = tf_kind_width(vectors[i].kind);
        if (!tf_vector_has(&vectors[i], row))
            continue;
        has |= UINT64_C(1) << i;
        if (width != 0) {
            event[MEASURE_WORDS + i] =
                tf_fixed_load(vectors[i].kind, (const char *)vectors[i].data + row * width).integer;
            continue;
        }
        tiffin_text text = ((const tiffin_text *)vectors[i].data)[row],
                    *copy = tf_arena_alloc(&c->texts, sizeof text + text.size);
        if (copy == NULL)
            return false;
        *copy = (tiffin_text){memcpy(copy + 1, text.data, text.size), text.size};
        event[MEASURE_WORDS + i] = (int64_t)(intptr_t)copy;
    }
    if (event == NULL)
        return false;
    event[GROUP_WORD] = (int64_t)(has << 32 | group->first);
    event[TIME_WORD] = rank->event;
    if (k->ordered)
        memcpy(&event[k->stride - 2], &rank->created, 2 * sizeof(int64_t));
    return true;
}

static tiffin_status collect(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                             tiffin_error *error)
{
    kernel *k = context;
    collector *c = &k->collectors[worker];
    const tf_spine *spine = k->spine;
    tf_vector vectors[TF_MEASURES_MAX];
    tf_spine_key *keys = TF_UNSET(scratch, tf_spine_key, chunk->rows);
    size_t held = c->texts.held, kept = 0;
    if (keys == NULL)
        return tf_no_memory(error);
    for (size_t i = 0; i < k->measure_count; i++)
        TF_TRY(tf_measure_vector(k->measures[i], &k->join->history->shape, chunk, scratch,
                                 &vectors[i], error));
    for (size_t row = 0; row < chunk->rows; row++)
        keys[row] = tf_spine_key_of(chunk->keys[row]);
    for (size_t row = 0; row < chunk->rows; row++) {
        size_t coming = tf_spine_home(spine, keys[TF_MIN(row + AHEAD, chunk->rows - 1)].hash);
        __builtin_prefetch(&spine->groups[coming]);
        __builtin_prefetch(&k->periods[coming]);
        const tf_rank *rank = &chunk->ranks[row];
        const tf_group *group = tf_spine_find(spine, &keys[row]);
        const period *seen = &k->periods[group - spine->groups];
        if (group->count == 0 || !tf_chunk_row_counts(chunk, row) || rank->event > seen->last ||
            tf_expired(rank->event, k->longest, seen->first) ||
            tf_repeats_hold(k->repeats, rank->sequence))
            continue;
        if (!put_by(k, c, group, rank, vectors, row))
            return tf_no_memory(error);
        kept++;
    }
    return tf_spend(k->join, &k->spent, kept * k->stride * sizeof(int64_t) + c->texts.held - held,
                    error);
}

/* ---- One partition ---- */

enum { ROWS_AT_ONCE = 64 };

typedef struct {
    kernel *kernel;
    size_t start, stop_count; /* In the spine's stops. */
    tf_pair *events;          /* Each with its time and its address, by group. */
    size_t *ends;             /* In those, for each stop that starts a group. */
    size_t event_count, charged;
    tf_slide *slides;   /* For each frame. */
    tf_vector *vectors; /* For each output. */
    tf_arena arena, scratch;
} partition;

static const int64_t *event_at(const tf_pair *pair)
{
    const int64_t *event;
    memcpy((void *)&event, &pair->value, sizeof event);
    return event;
}

/* First counts each group's events, then places them. */
static void place_events(partition *p, size_t index, bool counting)
{
    const kernel *k = p->kernel;
    for (size_t worker = 0; worker < k->threads; worker++) {
        for (const block *b = k->collectors[worker].blocks[index]; b != NULL; b = b->older) {
            for (const int64_t *event = b->words; event < b->words + b->used; event += k->stride) {
                size_t at = p->ends[(uint32_t)event[GROUP_WORD] - p->start]++;
                if (!counting)
                    p->events[at] = (tf_pair){event[TIME_WORD], (int64_t)(intptr_t)event};
            }
        }
    }
}

static int by_rest_of_rank(const void *left, const void *right, void *stride)
{
    const int64_t *a = event_at(left) + *(size_t *)stride - 2,
                  *b = event_at(right) + *(size_t *)stride - 2;
    return tf_rank_compare(&(tf_rank){0, a[0], (uint64_t)a[1]},
                           &(tf_rank){0, b[0], (uint64_t)b[1]});
}

static tiffin_status slide_group(partition *p, size_t stop, size_t stop_count, tf_pair *events,
                                 size_t count, tiffin_error *error)
{
    kernel *k = p->kernel;
    tf_sort_pairs(events, count, p->events + p->event_count);
    for (size_t first = 0, end = 0; k->ordered && first < count; first = end) {
        while (end < count && events[end].key == events[first].key)
            end++;
        if (end - first > 1)
            qsort_r(events + first, end - first, sizeof *events, by_rest_of_rank, &k->stride);
    }
    for (size_t m = 0; m < k->measure_count; m++) {
        tf_arena_reset(&p->scratch);
        tiffin_time *times = TF_UNSET(&p->scratch, tiffin_time, count + TF_SERIES_PADDING);
        int64_t *words = TF_UNSET(&p->scratch, int64_t, count);
        tf_series series = {k->measures[m]->column.type->kind, times, words};
        if (times == NULL || words == NULL)
            return tf_no_memory(error);
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(event_at(&events[TF_MIN(i + 24, count - 1)]));
            times[series.count] = events[i].key;
            words[series.count] = event_at(&events[i])[MEASURE_WORDS + m];
            series.count += (uint64_t)event_at(&events[i])[GROUP_WORD] >> (32 + m) & 1;
        }
        for (size_t i = 0; i < TF_SERIES_PADDING; i++)
            times[series.count + i] = INT64_MAX;
        for (const tf_slide *slide = p->slides; slide < p->slides + k->windows->frame_count;
             slide++)
            if (slide->functions != 0 &&
                &k->windows->measures[slide->frame->measure] == k->measures[m])
                TF_TRY(tf_slide_over(slide, &series, k->spine->stops + p->start + stop, stop_count,
                                     stop, &p->scratch, error));
    }
    return TIFFIN_OK;
}

/* Outputs that differ only in name share a vector. */
static bool make_slides(partition *p)
{
    const kernel *k = p->kernel;
    for (size_t i = 0; i < k->layout.count; i++) {
        const tf_aggregate *aggregate = aggregate_of(k->windows, k->outputs[i]);
        tf_slide *slide = &p->slides[aggregate->frame];
        tiffin_kind kind = k->outputs[i]->type->kind;
        if (slide->vectors[aggregate->function] != NULL) {
            p->vectors[i] = *slide->vectors[aggregate->function];
            continue;
        }
        p->vectors[i] =
            (tf_vector){kind,
                        TF_NEW(&p->arena, char,
                               p->stop_count *(tf_kind_width(kind) ? tf_kind_width(kind)
                                                                   : sizeof(tiffin_text))),
                        TF_NEW(&p->arena, uint8_t, p->stop_count / 8 + 1)};
        if (p->vectors[i].data == NULL || p->vectors[i].validity == NULL)
            return false;
        slide->frame = &k->windows->frames[aggregate->frame];
        slide->texts = &p->arena;
        slide->functions |= 1U << aggregate->function;
        slide->outputs[aggregate->function] = k->outputs[i];
        slide->vectors[aggregate->function] = &p->vectors[i];
    }
    return true;
}

/* A column at a time, so that no branch hangs on which values are null. The rows start as zeros. */
static void write_fixed_rows(const partition *p, size_t from, size_t to)
{
    const kernel *k = p->kernel;
    size_t stride = k->row_stride, header = tf_row_header_size(k->layout.count);
    char *first = k->rows + (p->start + from) * stride, *row = first;
    for (size_t i = from; i < to; i++, row += stride)
        memcpy(row, &(uint16_t){(uint16_t)k->layout.count}, sizeof(uint16_t));
    for (size_t slot = 0; slot < k->layout.count; slot++) {
        const tf_vector vector = p->vectors[slot];
        size_t width = tf_kind_width(vector.kind), at = header + k->layout.slots[slot].offset;
        row = first;
        for (size_t i = from; i < to; i++, row += stride) {
            ((uint8_t *)row)[2 + slot / 8] |= (uint8_t)(tf_bit(vector.validity, i) << slot % 8);
            if (width == 8)
                memcpy(row + at, (const char *)vector.data + i * 8, 8);
            else
                memcpy(row + at, (const char *)vector.data + i * width, width);
        }
    }
}

static tiffin_status write_rows(partition *p, tf_arena *kept_rows, tiffin_error *error)
{
    kernel *k = p->kernel;
    for (size_t i = 0; !k->layout.varies && i < p->stop_count; i += ROWS_AT_ONCE)
        write_fixed_rows(p, i, TF_MIN(i + ROWS_AT_ONCE, p->stop_count));
    for (size_t i = 0; i < p->stop_count; i++) {
        if (k->layout.varies) {
            size_t size = tf_row_size(&k->layout, p->vectors, i);
            tf_kept_row *kept = (tf_kept_row *)k->rows + p->start + i;
            *kept = (tf_kept_row){tf_arena_alloc(kept_rows, size), (uint32_t)size};
            if (kept->data == NULL)
                return tf_no_memory(error);
            tf_row_encode(&k->layout, p->vectors, i, kept->data);
        }
        k->matches[k->spine->rows[p->start + i] & ~TF_GROUP_START] = (uint32_t)(p->start + i + 1);
    }
    return TIFFIN_OK;
}

static tiffin_status slide_partition_in(partition *p, size_t index, tiffin_error *error)
{
    kernel *k = p->kernel;
    p->ends = TF_NEW(&p->arena, size_t, p->stop_count);
    p->slides = TF_NEW(&p->arena, tf_slide, k->windows->frame_count);
    p->vectors = TF_NEW(&p->arena, tf_vector, k->layout.count);
    if (p->ends == NULL || p->slides == NULL || p->vectors == NULL || !make_slides(p))
        return tf_no_memory(error);
    place_events(p, index, true);
    size_t largest = 0;
    for (size_t i = 0; i < p->stop_count; i++) {
        size_t count = p->ends[i];
        p->ends[i] = p->event_count;
        p->event_count += count;
        largest = TF_MAX(largest, count);
    }
    /* A key's events are also sorted, and copied into a series, which a hot key makes costly. */
    p->charged = (p->event_count + 2 * largest) * sizeof(tf_pair);
    TF_TRY(tf_spend(k->join, &k->spent, p->charged, error));
    if ((p->events = TF_UNSET(&p->arena, tf_pair, p->event_count + largest + 1)) == NULL)
        return tf_no_memory(error);
    place_events(p, index, false);
    for (size_t stop = 0, end = 0, first_event = 0; stop < p->stop_count;
         first_event = p->ends[stop], stop = end) {
        for (end++; end < p->stop_count && !(k->spine->rows[p->start + end] & TF_GROUP_START);)
            end++;
        TF_TRY(slide_group(p, stop, end - stop, p->events + first_event,
                           p->ends[stop] - first_event, error));
    }
    return write_rows(p, &k->kept_rows[index], error);
}

static tiffin_status slide_partition(void *context, size_t step, tiffin_error *error)
{
    kernel *k = context;
    size_t index = tf_spine_partition_at(k->spine, step);
    const size_t *starts = k->spine->partition_starts;
    partition p = {k, starts[index], starts[index + 1] - starts[index]};
    tiffin_status status = tf_task_check(tf_engine_task(k->join->history->engine), error);
    if (status == TIFFIN_OK)
        status = slide_partition_in(&p, index, error);
    tf_arena_free(&p.arena);
    tf_arena_free(&p.scratch);
    k->spent.bytes -= p.charged;
    return status;
}

/* ---- The join ---- */

static void plan(kernel *k, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const tf_aggregate *aggregate = aggregate_of(k->windows, k->outputs[i]);
        const tf_measure *measure = measure_of(k->windows, k->outputs[i]);
        size_t at = 0;
        while (at < k->measure_count && k->measures[at] != measure)
            at++;
        k->measures[at] = measure;
        k->measure_count += at == k->measure_count;
        k->ordered |= (1 << aggregate->function & TF_NEEDS_ENDS) != 0;
        k->longest = TF_MAX(k->longest, k->windows->frames[aggregate->frame].width);
        k->shape.fields[k->shape.count++] = (tf_field){k->outputs[i]->name, k->outputs[i]->type};
        tf_layout_add(&k->layout, k->outputs[i]->type->kind);
    }
    k->stride = MEASURE_WORDS + k->measure_count + (k->ordered ? 2 : 0);
    k->row_stride = k->layout.varies ? sizeof(tf_kept_row) : k->layout.fixed_size;
}

static void free_collectors(kernel *k)
{
    for (collector *c = k->collectors; c != NULL && c < k->collectors + k->threads; c++) {
        for (size_t i = 0; i < TF_LENGTH(&c->slabs, char *); i++)
            tf_pages_free(TF_ITEMS(&c->slabs, char *)[i], SLAB_BYTES);
        tf_buffer_free(&c->slabs);
        tf_arena_free(&c->texts);
    }
    free(k->collectors);
    k->collectors = NULL;
}

static tiffin_status run(kernel *k, size_t partitions, tf_arena *arena, struct ArrowArray *out,
                         tiffin_error *error)
{
    const tf_asof *join = k->join;
    if ((k->collectors = aligned_alloc(_Alignof(collector), k->threads * sizeof(collector))) ==
        NULL)
        return tf_no_memory(error);
    memset(k->collectors, 0, k->threads * sizeof(collector));
    for (size_t i = 0; i < k->threads; i++)
        if ((k->collectors[i].blocks = TF_NEW(arena, block *, partitions)) == NULL)
            return tf_no_memory(error);
    TF_TRY(tf_parallel(k->threads, partitions, note_periods, k, error));
    tf_bounds space[TF_KEYS_MAX + 1];
    tf_history_part part = {.bounds = tf_asof_bounds(join, k->longest, space)};
    TF_TRY(tf_history_scan(join->history, part, collect, k, error));
    TF_TRY(tf_parallel(k->threads, partitions, slide_partition, k, error));
    free_collectors(k);
    tf_matches matches = {&k->shape, &k->layout, k->matches, k->rows, k->row_stride};
    return tf_gather(&matches, join->morsels, k->spine->morsel_count, k->threads, out, error);
}

tiffin_status tf_windows_join(const tf_asof *join, const tf_feature *const *outputs, size_t count,
                              tf_repeats *repeats, struct ArrowArray *out, bool *gave_up,
                              tiffin_error *error)
{
    const tf_view *view = join->history->shape.view;
    if (join->filter_by_created && view->created_field != NULL)
        return tf_fail(error, TIFFIN_UNSUPPORTED,
                       "filter_by_created_timestamp does not apply to windows; ask for them apart");
    TF_TRY(tf_repeats_find(join->history, repeats, error));
    const tf_morsel *last = &join->morsels[join->spine->morsel_count - 1];
    size_t partitions = (size_t)1 << join->spine->partition_bits;
    tf_arena arena = {0};
    kernel k = {join,
                join->spine,
                view->windows,
                repeats,
                outputs,
                .threads = tf_engine_allowance(join->history->engine).threads,
                .shape = {view, TF_NEW(&arena, tf_field, count)},
                .layout.slots = TF_NEW(&arena, tf_slot, count),
                .kept_rows = TF_NEW(&arena, tf_arena, partitions)};
    bool whole = k.shape.fields && k.layout.slots && k.kept_rows;
    if (whole)
        plan(&k, count);
    size_t periods_size = (partitions << k.spine->place_bits) * sizeof(period),
           rows_size = k.spine->stop_count * k.row_stride,
           matches_size = (last->first_row + last->rows) * sizeof(uint32_t);
    k.periods = tf_pages_alloc(periods_size);
    k.rows = tf_pages_alloc(rows_size);
    k.matches = tf_pages_alloc(matches_size);
    tiffin_status status = whole && k.periods && k.rows && k.matches
                               ? run(&k, partitions, &arena, out, error)
                               : tf_no_memory(error);
    free_collectors(&k);
    for (size_t i = 0; k.kept_rows != NULL && i < partitions; i++)
        tf_arena_free(&k.kept_rows[i]);
    tf_pages_free(k.periods, periods_size);
    tf_pages_free(k.rows, rows_size);
    tf_pages_free(k.matches, matches_size);
    tf_arena_free(&arena);
    *gave_up = k.spent.gave_up;
    return k.spent.gave_up ? TIFFIN_OK : status;
}
