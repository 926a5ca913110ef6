#include "ops/datasets/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "model/manifest.h"
#include "offline/storage.h"
#include "ops/datasets/bucket.h"
#include "registry/ledger.h"

enum { HASH_BLOCK = 1 << 16 }; /* Stored fingerprints depend on it. */

enum { FETCH_SIZE = 256 * HASH_BLOCK };

static uint64_t add_block(uint64_t hash, const char *block, size_t size)
{
    uint64_t parts[] = {hash, tf_hash(block, size)};
    return tf_hash(parts, sizeof parts);
}

static tiffin_status spell_hash(uint64_t hash, json_t **out, tiffin_error *error)
{
    return (*out = json_sprintf("%016" PRIx64, hash)) ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tf_content_fingerprint(const char *path, tf_task *task, json_t **out,
                                     tiffin_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return tf_fail_errno(error, "cannot read %s", path);
    uint64_t hash = 0;
    char block[HASH_BLOCK];
    tiffin_status status = TIFFIN_OK;
    while (status == TIFFIN_OK && !feof(file)) {
        hash = add_block(hash, block, fread(block, 1, sizeof block, file));
        status = ferror(file) ? tf_fail_errno(error, "cannot read %s", path)
                              : tf_task_check(task, error);
    }
    fclose(file);
    return status == TIFFIN_OK ? spell_hash(hash, out, error) : status;
}

tiffin_status tf_place_fingerprint(const tf_place *place, const char *path, json_t **out,
                                   tiffin_error *error)
{
    if (!tf_is_s3(path))
        return tf_content_fingerprint(path, place->task, out, error);
    tf_s3 s3 = {&place->store->config.s3, place->task};
    tf_object object;
    tf_buffer bytes = {0};
    uint64_t hash = 0;
    tiffin_status status = tf_s3_describe(s3, path, place->arena, &object, error);
    /* As for a local file, the last block is short, even if that makes it empty. */
    for (uint64_t at = 0; status == TIFFIN_OK && at <= object.size; at += HASH_BLOCK) {
        uint64_t left = object.size - at;
        if (at % FETCH_SIZE == 0 && left > 0) {
            tf_buffer_clear(&bytes);
            status = tf_s3_get_range(s3, &object, at, TF_MIN(left, FETCH_SIZE), &bytes, error);
        }
        if (status == TIFFIN_OK)
            hash =
                add_block(hash, left ? bytes.data + at % FETCH_SIZE : "", TF_MIN(left, HASH_BLOCK));
    }
    tf_buffer_free(&bytes);
    return status == TIFFIN_OK ? spell_hash(hash, out, error) : status;
}

tiffin_status tf_place_find(tiffin_store *store, tf_task *task, tf_arena *arena,
                            const char *location, tf_place *out, tiffin_error *error)
{
    const char *whole = tf_path_join(arena, store->config.repo_path, location);
    if (whole == NULL)
        return tf_no_memory(error);
    TF_TRY(tf_check_location(location, error));
    /* It is what a link leads to that gets replaced, and not the link. */
    bool is_one_file = tf_ends_with(whole, ".parquet");
    if ((whole = tf_path_real(arena, whole)) == NULL)
        return tf_no_memory(error);
    const char *name = strrchr(whole, '/') + 1;
    int parent = (int)(name - whole);
    *out = (tf_place){store,
                      task,
                      arena,
                      whole,
                      is_one_file,
                      is_one_file ? tf_arena_printf(arena, "%.*s_%s.tiffin", parent, whole, name)
                                  : whole,
                      tf_arena_printf(arena, "%.*s.%s.tiffin-draft", parent, whole, name)};
    return out->folder && out->draft ? TIFFIN_OK : tf_no_memory(error);
}

static bool draft_has(const tf_place *place, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", place->draft, name);
    return tf_file_exists(path);
}

/* One file is published by moving it out of a finished draft. Until the rest has followed, the
 * draft is where its manifest is. */
static bool is_half_moved(const tf_place *place)
{
    return place->is_one_file && !tf_is_s3(place->location) && draft_has(place, TF_MANIFEST_NAME) &&
           !draft_has(place, TF_DATA_NAME);
}

const char *tf_place_file(const tf_place *place, const char *name)
{
    if (place->is_one_file && !tf_same(name, TF_MANIFEST_NAME) && !tf_same(name, TF_LABELS_NAME) &&
        !tf_starts_with(name, TF_BUILD_PREFIX))
        return place->location;
    return tf_path_join(place->arena, is_half_moved(place) ? place->draft : place->folder, name);
}

tiffin_status tf_manifest_read(const tf_place *place, const char *path, json_t **out,
                               tiffin_error *error)
{
    tf_arena arena = {0};
    tiffin_text text;
    tiffin_status status =
        tf_storage_read(&place->store->config, path, TF_MANIFEST_SIZE_MAX, &arena, &text, error);
    if (status == TIFFIN_OK && tf_manifest_parse(text, out, error) != TIFFIN_OK)
        status = tf_fail_at(error, "%s", path);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_place_manifest(const tf_place *place, json_t **out, tiffin_error *error)
{
    const char *path = tf_place_file(place, TF_MANIFEST_NAME);
    bool exists;
    *out = NULL;
    if (tf_is_s3(place->location))
        TF_TRY(tf_bucket_next_manifest(place, out, error));
    if (*out != NULL)
        return TIFFIN_OK;
    TF_TRY(path ? tf_storage_exists(&place->store->config, path, &exists, error)
                : tf_no_memory(error));
    return exists ? tf_manifest_read(place, path, out, error) : TIFFIN_OK;
}

/* ---- Making sure that nothing of the user's is lost ---- */

tiffin_status tf_place_check_is_ours(const tf_place *place, const char *path, const json_t *entry,
                                     tiffin_error *error)
{
    json_auto_t *fingerprint = NULL;
    if (entry != NULL && (tf_is_s3(path) || tf_is_regular_file(path)))
        TF_TRY(tf_place_fingerprint(place, path, &fingerprint, error));
    if (json_equal(fingerprint, json_object_get(entry, "fingerprint")))
        return TIFFIN_OK;
    return tf_invalid(error,
                      "%s %s, and Tiffin replaces only its own files; move it away, or choose "
                      "another location",
                      path, entry ? "has been changed since it was built" : "is in the way");
}

static const json_t *entry_named(const json_t *manifest, const char *name)
{
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "files"), i, entry)
        if (tf_same(tf_json_string(entry, "name"), name))
            return entry;
    return tf_same(name, TF_LABELS_NAME) ? json_object_get(manifest, "labels") : NULL;
}

static tiffin_status check_contents(const tf_place *place, const json_t *manifest,
                                    tiffin_error *error)
{
    if (place->is_one_file && tf_file_exists(place->location))
        TF_TRY(tf_place_check_is_ours(
            place, place->location, json_array_get(json_object_get(manifest, "files"), 0), error));
    DIR *folder = opendir(place->folder);
    if (folder == NULL)
        return errno == ENOENT    ? TIFFIN_OK
               : errno == ENOTDIR ? tf_place_check_is_ours(place, place->folder, NULL, error)
                                  : tf_fail_errno(error, "cannot read %s", place->folder);
    tiffin_status status = TIFFIN_OK;
    for (struct dirent *found; status == TIFFIN_OK && (found = readdir(folder)) != NULL;) {
        const char *name = found->d_name, *path = tf_path_join(place->arena, place->folder, name);
        if (!tf_same(name, ".") && !tf_same(name, "..") &&
            !(manifest != NULL && tf_same(name, TF_MANIFEST_NAME)))
            status = path ? tf_place_check_is_ours(place, path, entry_named(manifest, name), error)
                          : tf_no_memory(error);
    }
    closedir(folder);
    return status;
}

static tiffin_status check_owner(const tf_place *place, const char *dataset, json_t **manifest,
                                 tiffin_error *error)
{
    TF_TRY(tf_place_manifest(place, manifest, error));
    const char *owner = tf_json_string(*manifest, "dataset"),
               *project = tf_json_string(*manifest, "project");
    if (*manifest != NULL &&
        !(tf_same(owner, dataset) && tf_same(project, place->store->config.project)))
        return tf_invalid(error,
                          "%s holds dataset '%s' of project '%s'; remove it, or choose another "
                          "location",
                          place->location, owner, project);
    return (tf_is_s3(place->location) ? tf_bucket_check : check_contents)(place, *manifest, error);
}

/* ---- Drafts ---- */

static tiffin_status empty_folder(const char *path, tiffin_error *error)
{
    return tf_folder_sweep(path, NULL, NULL, &(uint64_t){0}, &(uint64_t){0}, error);
}

static tiffin_status sync_parent(const tf_place *place, tiffin_error *error)
{
    const char *parent = tf_path_parent(place->arena, place->location);
    return parent ? tf_file_sync(parent, error) : tf_no_memory(error);
}

static tiffin_status finish_move(const tf_place *place, tiffin_error *error)
{
    TF_TRY(empty_folder(place->folder, error));
    return rename(place->draft, place->folder) == 0
               ? sync_parent(place, error)
               : tf_fail_errno(error, "cannot replace %s", place->folder);
}

static const char *aside_of(const tf_place *place)
{
    return tf_arena_printf(place->arena, "%s.old", place->draft);
}

/* An earlier build that was moved aside goes back, unless a new one has taken its place. */
static tiffin_status settle_aside(const tf_place *place, tiffin_error *error)
{
    const char *aside = aside_of(place);
    if (aside == NULL)
        return tf_no_memory(error);
    if (!tf_is_folder(aside) || rename(aside, place->folder) == 0)
        return TIFFIN_OK;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return tf_fail_errno(error, "cannot move %s back", aside);
    TF_TRY(empty_folder(aside, error));
    return rmdir(aside) == 0 ? TIFFIN_OK : tf_fail_errno(error, "cannot remove %s", aside);
}

/* The manifest goes first, so that what is left never looks like a half-moved build. */
static tiffin_status clear_draft(const tf_place *place, tiffin_error *error)
{
    TF_TRY(settle_aside(place, error));
    if (!tf_is_folder(place->draft))
        return TIFFIN_OK;
    if (is_half_moved(place))
        return finish_move(place, error);
    const char *manifest = tf_path_join(place->arena, place->draft, TF_MANIFEST_NAME);
    TF_TRY(manifest ? tf_storage_remove(&place->store->config, manifest, error)
                    : tf_no_memory(error));
    return empty_folder(place->draft, error);
}

tiffin_status tf_place_claim(tf_place *place, const char *dataset, json_t **earlier,
                             tiffin_error *error)
{
    const char *lease = tf_arena_printf(place->arena, "dataset:%s", place->location);
    json_auto_t *manifest = NULL;
    if (tf_path_within(place->location, place->store->config.state_path) != NULL)
        return tf_invalid(error, "%s is in Tiffin's state folder; choose another location",
                          place->location);
    TF_TRY(lease ? tf_lease_take(place->store->registry, lease, place->task, &place->lease, error)
                 : tf_no_memory(error));
    if (!tf_is_s3(place->location))
        TF_TRY(clear_draft(place, error));
    TF_TRY(check_owner(place, dataset, &manifest, error));
    *earlier = json_incref(manifest);
    place->is_claimed = true;
    if (!tf_is_s3(place->location))
        return tf_make_folders(place->draft, error);
    TF_TRY(tf_bucket_tidy(place, error));
    place->scratch.state_path = place->store->config.state_path;
    TF_TRY(tf_scratch_open(&place->scratch, error));
    place->draft = place->scratch.folder;
    return TIFFIN_OK;
}

/* The draft is left with the earlier build. */
static tiffin_status swap_folders(const tf_place *place, tiffin_error *error)
{
    if (rename(place->draft, place->folder) == 0 ||
        renameat2(AT_FDCWD, place->draft, AT_FDCWD, place->folder, RENAME_EXCHANGE) == 0)
        return sync_parent(place, error);
    if (errno != EINVAL)
        return tf_fail_errno(error, "cannot replace %s", place->folder);
    /* NFS cannot exchange two names, so there the location is empty for a moment. */
    const char *aside = aside_of(place);
    if (aside == NULL)
        return tf_no_memory(error);
    if (rename(place->folder, aside) != 0 || rename(place->draft, place->folder) != 0)
        return tf_fail_errno(error, "cannot replace %s", place->folder);
    return sync_parent(place, error);
}

/* So that an erase can name them. */
static tiffin_status note_files(const tf_place *place, const json_t *manifest, tiffin_error *error)
{
    json_t *files = json_object_get(manifest, "files");
    for (size_t i = 0; i <= json_array_size(files); i++) {
        json_t *entry = json_array_get(files, i);
        const char *name =
            tf_json_string(entry ? entry : json_object_get(manifest, "labels"), "name");
        const char *path = name ? tf_place_file(place, name) : NULL;
        if (name != NULL)
            TF_TRY(path ? tf_registry_note_export(place->store->registry, path, error)
                        : tf_no_memory(error));
    }
    return TIFFIN_OK;
}

static tiffin_status publish_to_bucket(tf_place *place, json_t *manifest, tiffin_error *error)
{
    json_auto_t *earlier = NULL;
    char *text;
    TF_TRY(tf_bucket_name_files(manifest, error));
    TF_TRY(note_files(place, manifest, error));
    TF_TRY(check_owner(place, tf_json_string(manifest, "dataset"), &earlier, error));
    TF_TRY(tf_task_check_guard(place->task, error));
    TF_TRY(tf_manifest_seal(manifest, &text, error));
    tiffin_status status = tf_bucket_publish(place, manifest, text, earlier, error);
    free(text);
    return status;
}

tiffin_status tf_place_publish(tf_place *place, json_t *manifest, tiffin_error *error)
{
    const char *path = tf_path_join(place->arena, place->draft, TF_MANIFEST_NAME),
               *data = tf_path_join(place->arena, place->draft, TF_DATA_NAME);
    json_auto_t *earlier = NULL;
    char *text;
    if (tf_is_s3(place->location))
        return publish_to_bucket(place, manifest, error);
    TF_TRY(path && data ? note_files(place, manifest, error) : tf_no_memory(error));
    TF_TRY(tf_manifest_seal(manifest, &text, error));
    tiffin_status status = tf_file_write(path, tf_text(text), error);
    free(text);
    TF_TRY(status);
    /* A build can be long, and someone may have put a file there meanwhile. */
    TF_TRY(check_owner(place, tf_json_string(manifest, "dataset"), &earlier, error));
    TF_TRY(tf_task_check_guard(place->task, error));
    if (!place->is_one_file)
        return swap_folders(place, error);
    TF_TRY(tf_file_publish(data, place->location, error));
    return finish_move(place, error);
}

void tf_place_leave(tf_place *place)
{
    tiffin_error ignored;
    /* Once the lease is lost, what lies there may be its next holder's build. */
    bool is_own = place->lease.held && tf_task_check_guard(place->task, &ignored) == TIFFIN_OK;
    if (tf_is_s3(place->location) && place->is_claimed && is_own)
        tf_bucket_tidy(place, &ignored);
    if (!tf_is_s3(place->location) && is_own && clear_draft(place, &ignored) == TIFFIN_OK)
        rmdir(place->draft);
    tf_scratch_close(&place->scratch);
    tf_lease_release(&place->lease);
}
