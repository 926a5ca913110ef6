#include "offline/kernels/asof.h"

#include <sched.h>

/* A stop's `best` is the event time of its winner so far, and doubles as the lock on its seat. */
#define LOCKED INT64_MAX

/* Rows go through each stage a block at a time. A stage prefetches for the row that is AHEAD of the
 * one that it works on, so that its cache misses overlap with each other and with its work. */
enum { BLOCK = 512, SMALL_GROUP = 16 };
#define AHEAD ((size_t)16)

/* The rest of a stop's winner. */
typedef struct {
    tiffin_time created;
    uint64_t sequence;
    char row[]; /* The row, or a tf_kept_row if the layout varies. */
} seat;

typedef struct {
    const tf_asof *join;
    const tf_spine *spine;
    int64_t ttl;
    tf_layout layout;
    char *seats;
    size_t stride;
    tf_arena *kept_rows; /* One for each worker. */
    uint32_t *matches;
    tf_spending spent;
} kernel;

static seat *seat_of(const kernel *k, size_t stop)
{
    return (seat *)(k->seats + stop * k->stride);
}

/* ---- Competing ---- */

/* A row of history in search of its stop, which is among the `count` from `first`, or just after.
 */
typedef struct {
    tiffin_time visible;
    uint32_t row;
    uint32_t first, count, end;
} candidate;

static size_t find_groups(const kernel *k, const tf_chunk *chunk, size_t from, size_t to,
                          candidate *out)
{
    const tf_spine *spine = k->spine;
    tf_spine_key keys[BLOCK];
    uint32_t rows[BLOCK];
    size_t key_count = 0, count = 0;
    for (size_t row = from; row < to; row++) {
        if (!tf_chunk_row_counts(chunk, row))
            continue;
        keys[key_count] = tf_spine_key_of(chunk->keys[row]);
        rows[key_count++] = (uint32_t)row;
    }
    for (size_t ahead = 0; ahead < key_count + 2 * AHEAD; ahead++) {
        if (ahead < key_count) {
            const tf_group *home = &spine->groups[tf_spine_home(spine, keys[ahead].hash)];
            __builtin_prefetch(home);
            __builtin_prefetch(home + 1);
        }
        if (ahead - AHEAD < key_count && keys[ahead - AHEAD].size > TF_SHORT_KEY)
            tf_spine_prefetch_match(spine, &keys[ahead - AHEAD]);
        size_t i = ahead - 2 * AHEAD;
        if (i >= key_count)
            continue;
        const tf_group *group = tf_spine_find(spine, &keys[i]);
        const tf_rank *rank = &chunk->ranks[rows[i]];
        tiffin_time visible =
            k->join->filter_by_created ? TF_MAX(rank->event, rank->created) : rank->event;
        out[count] =
            (candidate){visible, rows[i], group->first, group->count, group->first + group->count};
        count += group->count != 0;
    }
    return count;
}

/* One step of a binary search. With one stop left, it moves nowhere. */
static inline void halve(const tf_stop *stops, candidate *c)
{
    uint32_t half = c->count / 2;
    c->first += half & -(uint32_t)(stops[c->first + half].time < c->visible);
    c->count -= half;
}

/* Searches take turns, a step each, so that their cache misses overlap. */
static void narrow_large_groups(const tf_stop *stops, candidate *candidates, size_t count)
{
    candidate *large[BLOCK];
    size_t large_count = 0;
    for (size_t i = 0; i < count; i++) {
        large[large_count] = &candidates[i];
        large_count += candidates[i].count > SMALL_GROUP;
    }
    while (large_count > 0) {
        size_t left = 0;
        for (size_t i = 0; i < large_count; i++) {
            candidate *c = large[i];
            halve(stops, c);
            __builtin_prefetch(&stops[c->first + c->count / 2]);
            large[left] = c;
            left += c->count > SMALL_GROUP;
        }
        large_count = left;
    }
}

/* Leaves each candidate's stop in `first`, and keeps those that may win there. */
static size_t find_stops(const kernel *k, const tf_chunk *chunk, candidate *candidates,
                         size_t count)
{
    const tf_stop *stops = k->spine->stops;
    size_t kept = 0;
    narrow_large_groups(stops, candidates, count);
    for (size_t ahead = 0; ahead < count + AHEAD; ahead++) {
        if (ahead < count) {
            const tf_stop *first = &stops[candidates[ahead].first];
            size_t last = candidates[ahead].count - 1;
            __builtin_prefetch(first);
            __builtin_prefetch(first + TF_MIN(4, last));
            __builtin_prefetch(first + TF_MIN(8, last));
            __builtin_prefetch(first + last);
        }
        if (ahead < AHEAD)
            continue;
        candidate c = candidates[ahead - AHEAD];
        /* A fixed number of steps leaves no branch to mispredict. */
        for (size_t left = SMALL_GROUP; left > 1; left /= 2)
            halve(stops, &c);
        uint32_t past = stops[c.first].time < c.visible;
        bool seen = c.first + past < c.end;
        c.first += past & seen;
        tiffin_time event = chunk->ranks[c.row].event;
        tiffin_time best = atomic_load_explicit(&stops[c.first].best, memory_order_relaxed);
        candidates[kept] = c;
        kept += seen & ((event >= best) | (best == LOCKED)) &
                !tf_expired(event, k->ttl, stops[c.first].time);
    }
    return kept;
}

static tiffin_time lock(tf_stop *stop)
{
    tiffin_time best;
    while ((best = atomic_exchange_explicit(&stop->best, LOCKED, memory_order_acquire)) == LOCKED)
        sched_yield();
    return best;
}

/* A seat keeps its room, and doubles it when that is too small, so that rows which only win for a
 * while leave little behind. */
static char *room_for_row(tf_kept_row *kept, size_t size, tf_arena *arena)
{

    if (size > kept->capacity) {
        kept->capacity = (uint32_t)TF_MAX(size, 2 * (size_t)kept->capacity);
        kept->data = tf_arena_alloc(arena, kept->capacity);
        kept->capacity = kept->data ? kept->capacity : 0;
    }
    kept->size = (uint32_t)size;
    return kept->data;
}

static tiffin_status keep_row(const tf_layout *layout, const tf_chunk *chunk, size_t row,
                              char *place, tf_arena *arena, tiffin_error *error)
{
    if (layout->varies) {
        size_t size = tf_row_size(layout, chunk->features, row);
        TF_TRY(tf_row_fits(size, error));
        if ((place = room_for_row((tf_kept_row *)place, size, arena)) == NULL)
            return tf_no_memory(error);
    }
    tf_row_encode(layout, chunk->features, row, place);
    return TIFFIN_OK;
}

static tiffin_status take_seats(kernel *k, const tf_chunk *chunk, const candidate *candidates,
                                size_t count, bool dense, tf_arena *arena, tiffin_error *error)
{
    tiffin_status status = TIFFIN_OK;
    for (size_t ahead = 0; ahead < count + AHEAD && status == TIFFIN_OK; ahead++) {
        if (ahead < count) {
            const char *bytes = (const char *)seat_of(k, candidates[ahead].first);
            __builtin_prefetch(bytes, 1);
            __builtin_prefetch(bytes + k->stride / 2, 1);
            __builtin_prefetch(bytes + k->stride - 1, 1);
        }
        if (ahead < AHEAD)
            continue;
        const candidate *c = &candidates[ahead - AHEAD];
        tf_stop *stop = &k->spine->stops[c->first];
        seat *taken = seat_of(k, c->first);
        const tf_rank *rank = &chunk->ranks[c->row];
        tiffin_time best = lock(stop);
        if (rank->event > best ||
            tf_rank_compare(rank, &(tf_rank){best, taken->created, taken->sequence}) > 0) {
            if (dense)
                tf_row_encode_dense(&k->layout, chunk->features, c->row, taken->row);
            else
                status = keep_row(&k->layout, chunk, c->row, taken->row, arena, error);
            best = rank->event;
            taken->created = rank->created;
            taken->sequence = rank->sequence;
        }
        atomic_store_explicit(&stop->best, best, memory_order_release);
    }
    return status;
}

static tiffin_status compete(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                             tiffin_error *error)
{
    (void)scratch;
    kernel *k = context;
    tf_arena arena = k->kept_rows[worker]; /* A copy, as its neighbours share its cache line. */
    size_t held = arena.held;
    tiffin_status status = TIFFIN_OK;
    bool dense = tf_rows_are_dense(&k->layout, chunk->features, chunk->rows);
    for (size_t from = 0; from < chunk->rows && status == TIFFIN_OK; from += BLOCK) {
        candidate candidates[BLOCK];
        size_t count = find_groups(k, chunk, from, TF_MIN(from + BLOCK, chunk->rows), candidates);
        count = find_stops(k, chunk, candidates, count);
        status = take_seats(k, chunk, candidates, count, dense, &arena, error);
    }
    k->kept_rows[worker] = arena;
    TF_TRY(status);
    return tf_spend(k->join, &k->spent, arena.held - held, error);
}

/* ---- Carrying winners forward ---- */

static tf_rank rank_at(const kernel *k, size_t stop, tiffin_time event)
{
    return (tf_rank){event, seat_of(k, stop)->created, seat_of(k, stop)->sequence};
}

static tiffin_status sweep_partition(void *context, size_t partition, tiffin_error *error)
{
    kernel *k = context;
    const tf_spine *spine = k->spine;
    size_t winner = 0, result_bytes = 0;
    tiffin_time event = TIFFIN_NO_TIME;
    for (size_t at = spine->partition_starts[partition];
         at < spine->partition_starts[partition + 1]; at++) {
        tf_stop *stop = &spine->stops[at];
        tiffin_time own = atomic_load_explicit(&stop->best, memory_order_relaxed);
        atomic_store_explicit(&stop->best, TIFFIN_NO_TIME, memory_order_relaxed);
        event = spine->rows[at] & TF_GROUP_START ? TIFFIN_NO_TIME : event;
        /* A row that was created late is seen late, and so may lose to the one before it. */
        bool wins = own > event;
        if (own == event && own != TIFFIN_NO_TIME) {
            tf_rank late = rank_at(k, at, own), early = rank_at(k, winner, event);
            wins = tf_rank_compare(&late, &early) > 0;
        }
        winner = wins ? at : winner;
        event = wins ? own : event;
        bool matches = event != TIFFIN_NO_TIME && !tf_expired(event, k->ttl, stop->time);
        k->matches[spine->rows[at] & ~TF_GROUP_START] = matches ? (uint32_t)winner + 1 : 0;
        if (k->layout.varies && matches)
            result_bytes += ((const tf_kept_row *)seat_of(k, winner)->row)->size;
    }
    return tf_spend(k->join, &k->spent, result_bytes, error);
}

/* ---- The join ---- */

static size_t stride_of(const tf_layout *layout)
{
    return sizeof(seat) + (layout->varies ? sizeof(tf_kept_row) : (layout->fixed_size + 7) / 8 * 8);
}

size_t tf_asof_bytes_per_row(const tf_shape *shape)
{
    size_t bytes = sizeof(seat) + sizeof(tf_kept_row) + sizeof(uint32_t);
    for (size_t i = shape->first_feature; i < shape->count; i++)
        bytes += 2 * TF_MAX(tf_kind_width(shape->fields[i].type->kind), 4) + 1;
    return bytes;
}

static tiffin_status run(kernel *k, size_t threads, struct ArrowArray *out, tiffin_error *error)
{
    const tf_asof *join = k->join;
    tf_bounds space[TF_KEYS_MAX + 1];
    tf_history_part part = {.backdate = true,
                            .bounds = tf_asof_bounds(join, join->history->shape.view->ttl, space)};
    TF_TRY(tf_history_scan(join->history, part, compete, k, error));
    TF_TRY(tf_parallel(threads, (size_t)1 << k->spine->partition_bits, sweep_partition, k, error));
    tf_matches matches = {&join->history->shape, &k->layout, k->matches, k->seats + sizeof(seat),
                          k->stride};
    return tf_gather(&matches, join->morsels, k->spine->morsel_count, threads, out, error);
}

tiffin_status tf_asof_join(const tf_asof *join, struct ArrowArray *out, bool *gave_up,
                           tiffin_error *error)
{
    const tf_shape *shape = &join->history->shape;
    const tf_morsel *last = &join->morsels[join->spine->morsel_count - 1];
    size_t threads = tf_engine_allowance(join->history->engine).threads;
    tf_arena arena = {0};
    kernel k = {.join = join,
                .spine = join->spine,
                .ttl = shape->view->ttl,
                .layout.slots = TF_NEW(&arena, tf_slot, shape->count),
                .kept_rows = TF_NEW(&arena, tf_arena, threads)};
    for (size_t i = shape->first_feature; k.layout.slots != NULL && i < shape->count; i++)
        tf_layout_add(&k.layout, shape->fields[i].type->kind);
    k.stride = stride_of(&k.layout);
    size_t seats_size = k.spine->stop_count * k.stride;
    size_t matches_size = (last->first_row + last->rows) * sizeof *k.matches;
    k.seats = tf_pages_alloc(seats_size);
    k.matches = tf_pages_alloc(matches_size);

    tiffin_status status = k.layout.slots && k.kept_rows && k.seats && k.matches
                               ? run(&k, threads, out, error)
                               : tf_no_memory(error);
    for (size_t i = 0; k.kept_rows != NULL && i < threads; i++)
        tf_arena_free(&k.kept_rows[i]);
    tf_pages_free(k.seats, seats_size);
    tf_pages_free(k.matches, matches_size);
    tf_arena_free(&arena);
    *gave_up = k.spent.gave_up;
    return k.spent.gave_up ? TIFFIN_OK : status;
}
