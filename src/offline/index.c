#include "offline/index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/sort.h"

/* The file is this, then the entries. */
typedef struct {
    uint64_t version, row_bytes;
} header;

enum { FORMAT_VERSION = 1, BUCKET_BITS = 10, BUCKETS = 1 << BUCKET_BITS, FINE_BITS = 12 };

/* ---- Hashing ---- */

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word ^ UINT64_C(0x2D358DCCAA6C78A5)) *
                                UINT64_C(0x8BB84B93962EACC9);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Returns the bytes that the values take. */
static size_t mix_vector(const tf_vector *vector, size_t rows, uint64_t *hashes)
{
    size_t width = tf_kind_width(vector->kind), bytes = rows * 8;
    for (size_t row = 0; row < rows; row++) {
        uint64_t word = UINT64_C(0x9E3779B97F4A7C15);
        if (tf_vector_has(vector, row) && width == 0) {
            tiffin_text text = ((const tiffin_text *)vector->data)[row];
            word = tf_hash(text.data, text.size);
            bytes += text.size;
        } else if (tf_vector_has(vector, row)) {
            const char *value = (const char *)vector->data + row * width;
            word = width == 8   ? tf_load_u64(value)
                   : width == 4 ? tf_load_u32(value)
                                : (uint8_t)*value;
        }
        hashes[row] = mix(hashes[row], word);
    }
    return bytes;
}

typedef struct {
    const tf_shape *shape;
    uint64_t *hashes; /* For each row. */
    size_t count;
    atomic_size_t bytes, rows;
    tf_chunk_sink also;
    void *context;
} hashing;

static tiffin_status hash_chunk(void *context, tf_chunk *chunk, size_t worker, tf_arena *scratch,
                                tiffin_error *error)
{
    hashing *h = context;
    uint64_t *group = TF_NEW(scratch, uint64_t, chunk->rows),
             *rest = TF_NEW(scratch, uint64_t, chunk->rows);
    if (group == NULL || rest == NULL)
        return tf_no_memory(error);
    size_t bytes = 0;
    for (size_t i = 0; i < h->shape->count; i++)
        bytes += mix_vector(&chunk->vectors[i], chunk->rows,
                            i < tf_shape_group_size(h->shape) ? group : rest);
    for (size_t row = 0; row < chunk->rows && (size_t)chunk->row_numbers[row] < h->count; row++) {
        uint64_t whole = mix(group[row], rest[row]);
        h->hashes[chunk->row_numbers[row]] = mix(group[row], 0) << 32 | (uint32_t)whole;
    }
    h->bytes += bytes;
    h->rows += chunk->rows;
    return h->also ? h->also(h->context, chunk, worker, scratch, error) : TIFFIN_OK;
}

/* ---- Sorting: into buckets by the top bits, then each bucket within the cache ---- */

typedef struct {
    tf_index_entry *entries;
    size_t starts[BUCKETS + 1];
} sorting;

static size_t fine_bucket(uint64_t hash)
{
    return (hash >> (64 - BUCKET_BITS - FINE_BITS)) & ((1 << FINE_BITS) - 1);
}

static tiffin_status sort_bucket(void *context, size_t bucket, tiffin_error *error)
{
    sorting *s = context;
    tf_index_entry *entries = s->entries + s->starts[bucket];
    size_t count = s->starts[bucket + 1] - s->starts[bucket];
    bool fine = count > 256;
    tf_pair *pairs = malloc((count + count / 2 + 1) * sizeof *pairs);
    uint32_t *ends = calloc(fine ? (1 << FINE_BITS) + 1 : 2, sizeof *ends);
    bool whole = pairs != NULL && ends != NULL;
    for (size_t i = 0; whole && i < count; i++)
        ends[(fine ? fine_bucket(entries[i].hash) : 0) + 1]++;
    for (size_t i = 1; whole && fine && i < 1 << FINE_BITS; i++)
        ends[i] += ends[i - 1];
    /* A bucket's hashes share their sign, so they sort alike as signed numbers. */
    for (size_t i = 0; whole && i < count; i++)
        pairs[ends[fine ? fine_bucket(entries[i].hash) : 0]++] =
            (tf_pair){(int64_t)entries[i].hash, entries[i].row};
    for (size_t i = 0, start = 0; whole && start < count; start = ends[i++])
        if (ends[i] - start > 1)
            tf_sort_pairs(pairs + start, ends[i] - start, pairs + count);
    for (size_t i = 0; whole && i < count; i++)
        entries[i] = (tf_index_entry){(uint64_t)pairs[i].key, (uint32_t)pairs[i].value};
    free(pairs);
    free(ends);
    return whole ? TIFFIN_OK : tf_no_memory(error);
}

static tiffin_status sort_hashes(const hashing *h, tf_index_entry *entries, size_t threads,
                                 tiffin_error *error)
{
    sorting s = {entries};
    size_t next[BUCKETS];
    for (size_t row = 0; row < h->count; row++)
        s.starts[(h->hashes[row] >> (64 - BUCKET_BITS)) + 1]++;
    for (size_t i = 0; i < BUCKETS; i++) {
        next[i] = s.starts[i];
        s.starts[i + 1] += s.starts[i];
    }
    for (size_t row = 0; row < h->count; row++)
        entries[next[h->hashes[row] >> (64 - BUCKET_BITS)]++] =
            (tf_index_entry){h->hashes[row], (uint32_t)row};
    return tf_parallel(threads, BUCKETS, sort_bucket, &s, error);
}

tiffin_status tf_index_build(const tf_shelf *shelf, const tf_segment *segment, tf_chunk_sink also,
                             void *context, tf_index *out, tiffin_error *error)
{
    size_t count = segment->row_count, size = sizeof(header) + count * sizeof(tf_index_entry);
    hashing h = {shelf->shape, tf_pages_alloc(count * sizeof(uint64_t)), count, .also = also,
                 .context = context};
    *out = (tf_index){.count = count, .memory = tf_pages_alloc(size), .memory_size = size};
    tiffin_status status = h.hashes && out->memory ? TIFFIN_OK : tf_no_memory(error);
    if (status == TIFFIN_OK)
        status = tf_segments_scan(shelf, segment, 1, NULL, NULL, hash_chunk, &h, error);
    if (status == TIFFIN_OK && h.rows != count)
        status = tf_fail(error, TIFFIN_CORRUPT,
                         "the history file %s/%s has %zu rows, not %zu; restore it", shelf->folder,
                         segment->name, (size_t)h.rows, count);
    if (status == TIFFIN_OK) {
        tf_index_entry *entries = (tf_index_entry *)((header *)out->memory + 1);
        out->entries = entries;
        out->row_bytes = h.bytes / TF_MAX(count, 1);
        *(header *)out->memory = (header){FORMAT_VERSION, out->row_bytes};
        status = sort_hashes(&h, entries, tf_engine_allowance(shelf->engine).threads, error);
    }
    tf_pages_free(h.hashes, count * sizeof(uint64_t));
    return status;
}

tiffin_status tf_index_drop(tf_index *index, const uint8_t *dropped, tiffin_error *error)
{
    size_t size = index->count * sizeof(uint32_t), kept = 0;
    uint32_t *numbers = tf_pages_alloc(size);
    if (numbers == NULL)
        return tf_no_memory(error);
    for (uint32_t row = 0, next = 0; row < index->count; row++) {
        numbers[row] = next;
        next += !tf_bit(dropped, row);
    }
    tf_index_entry *entries = (tf_index_entry *)index->entries;
    for (size_t i = 0; i < index->count; i++)
        if (!tf_bit(dropped, entries[i].row))
            entries[kept++] = (tf_index_entry){entries[i].hash, numbers[entries[i].row]};
    index->count = kept;
    tf_pages_free(numbers, size);
    return TIFFIN_OK;
}

/* ---- Files ---- */

const char *tf_index_ending(const tf_shape *shape, tf_arena *arena)
{
    uint64_t hash = mix(FORMAT_VERSION, tf_shape_group_size(shape));
    for (size_t i = 0; i < shape->count; i++) {
        const char *dtype = tf_type_name(shape->fields[i].type, arena),
                   *name = shape->fields[i].name;
        if (dtype == NULL)
            return NULL;
        hash = mix(mix(hash, tf_hash(name, strlen(name))), tf_hash(dtype, strlen(dtype)));
    }
    return tf_arena_printf(arena, ".%016" PRIx64 ".index", hash);
}

static const char *index_path(const tf_shelf *shelf, const tf_segment *segment, tf_arena *arena)
{
    const char *ending = tf_index_ending(shelf->shape, arena);
    return ending ? tf_arena_printf(arena, "%s/%s%s", shelf->folder, segment->name, ending) : NULL;
}

tiffin_status tf_index_save(const tf_shelf *shelf, const tf_segment *segment, const tf_index *index,
                            tiffin_error *error)
{
    tf_arena arena = {0};
    const char *path = index_path(shelf, segment, &arena);
    tiffin_text bytes = {index->memory, sizeof(header) + index->count * sizeof(tf_index_entry)};
    tiffin_status status = path ? tf_file_write(path, bytes, error) : tf_no_memory(error);
    tf_arena_free(&arena);
    return status;
}

static bool map_index(const char *path, size_t count, tf_index *out)
{
    size_t size = sizeof(header) + count * sizeof(tf_index_entry);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat info;
    header *mapped = file >= 0 && fstat(file, &info) == 0 && (size_t)info.st_size == size
                         ? mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0)
                         : MAP_FAILED;
    if (file >= 0)
        close(file);
    if (mapped != MAP_FAILED)
        *out = (tf_index){
            (const tf_index_entry *)(mapped + 1), count, mapped->row_bytes, mapped, size, true};
    return mapped != MAP_FAILED;
}

tiffin_status tf_index_open(const tf_shelf *shelf, const tf_segment *segment, tf_index *out,
                            tiffin_error *error)
{
    tf_arena arena = {0};
    const char *path = index_path(shelf, segment, &arena);
    tiffin_status status = TIFFIN_OK;
    if (!map_index(path, segment->row_count, out)) {
        status = tf_index_build(shelf, segment, NULL, NULL, out, error);
        if (status == TIFFIN_OK)
            status = tf_index_save(shelf, segment, out, error);
        tf_index_close(out);
        if (status == TIFFIN_OK && !map_index(path, segment->row_count, out))
            status = tf_fail_errno(error, "cannot map the index of %s", segment->name);
    }
    tf_arena_free(&arena);
    return status;
}

void tf_index_close(tf_index *index)
{
    if (index->mapped)
        munmap(index->memory, index->memory_size);
    else
        tf_pages_free(index->memory, index->memory_size);
    *index = (tf_index){0};
}

size_t tf_index_seek(const tf_index *index, size_t from, uint64_t hash)
{
    size_t step = 1;
    for (; from + step <= index->count && index->entries[from + step - 1].hash < hash; step *= 2)
        from += step;
    for (step /= 2; step > 0; step /= 2)
        if (from + step <= index->count && index->entries[from + step - 1].hash < hash)
            from += step;
    return from;
}
