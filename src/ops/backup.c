/* Copying a state folder that is in use.
 *
 * The registry and the embedded stores are taken at one instant, so the copy is what a crash at
 * that instant would have left, which is a state that Tiffin recovers from. Commits never change,
 * and pins keep those that the copy names until they have been copied too.
 *
 * The copy of a shared registry is a local one, which move-registry can take back. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "offline/commits/seal.h"
#include "ops/holdings.h"
#include "ops/sharing.h"
#include "registry/upkeep.h"

enum { TRIES = 5 };

/* One of those that share the registry. */
typedef struct {
    tf_config config;
    tf_registry *registry;
    tf_pin pin;
    tf_online *online, *snapshot;
} project;

typedef struct {
    tiffin_store *store;
    tf_task task;
    tf_arena arena;
    char *path;
    const char *draft;
    json_t *names;
    project *projects;
    size_t count;
    tf_holdings copied;
} backup;

/* Only the caller's own settings are known, so another project is taken to have an embedded store,
 * which is empty if it has not. */
static tiffin_status open_project(backup *b, const char *name, project *out, tiffin_error *error)
{
    out->config = b->store->config;
    if (!tf_same(name, out->config.project)) {
        out->config.project = name;
        out->config.online_type = NULL;
        out->config.online_store = NULL;
    }
    TF_TRY(tf_registry_open(&out->config, &out->registry, error));
    tf_pin_take(out->registry, &out->pin);
    return tf_online_open(&out->config, &out->online, error);
}

static void drop_snapshot(project *p)
{
    if (p->snapshot != NULL)
        p->snapshot->ops->close(p->snapshot);
    p->snapshot = NULL;
}

static void close_projects(backup *b)
{
    for (project *p = b->projects; b->count > 0; p++, b->count--) {
        drop_snapshot(p);
        if (p->online != NULL)
            p->online->ops->close(p->online);
        if (p->registry != NULL)
            tf_pin_release(p->registry, &p->pin);
        tf_registry_close(p->registry);
    }
}

static tiffin_status take_snapshots(void *context, tiffin_error *error)
{
    backup *b = context;
    for (project *p = b->projects; p < b->projects + b->count; p++) {
        tf_online *snapshot = NULL;
        if (p->online->ops->snapshot != NULL)
            TF_TRY(p->online->ops->snapshot(p->online, &b->arena, &snapshot, error));
        p->snapshot = snapshot;
    }
    return TIFFIN_OK;
}

static tiffin_status copy_online(backup *b, project *p, tiffin_error *error)
{
    uint64_t records = 0;
    const char *folder = tf_online_folder(&b->arena, b->draft, p->config.project);
    if (p->snapshot != NULL && p->snapshot->ops->inspect != NULL)
        TF_TRY(folder ? p->snapshot->ops->inspect(p->snapshot, folder, &b->task, &records, error)
                      : tf_no_memory(error));
    b->copied.records += records;
    drop_snapshot(p);
    return TIFFIN_OK;
}

static tiffin_status copy_file(backup *b, const tf_config *from, const tf_config *to,
                               uint64_t identity, const json_t *file, tiffin_error *error)
{
    const char *source = tf_history_file_path(from, identity, file, &b->arena),
               *copy = tf_history_file_path(to, identity, file, &b->arena),
               *folder = copy ? tf_path_parent(&b->arena, copy) : NULL;
    TF_TRY(source && folder ? tf_make_folders(folder, error) : tf_no_memory(error));
    TF_TRY(tf_seal_audit(from, &b->task, source, copy, &b->copied.bytes, error));
    b->copied.files++;
    tf_task_advance(&b->task, 1);
    return tf_file_sync(folder, error);
}

static tiffin_status copy_files(backup *b, const tf_config *from, const tf_config *to,
                                tf_registry *copy, tiffin_error *error)
{
    json_auto_t *names = NULL, *files = NULL;
    uint64_t identity;
    TF_TRY(tf_registry_projects(copy, &names, error));
    if (!json_equal(names, b->names))
        return tf_fail(error, TIFFIN_NOT_FOUND, "the registry keeps gaining projects; try again");
    TF_TRY(tf_registry_identity(copy, &identity, error));
    TF_TRY(tf_registry_files(copy, &files, error));
    tf_task_stage(&b->task, json_array_size(files), "Copying the history of %s", from->project);
    for (size_t i = 0; i < json_array_size(files); i++)
        TF_TRY(copy_file(b, from, to, identity, json_array_get(files, i), error));
    return TIFFIN_OK;
}

/* Where there is no shared registry any more, the commits need no place of their own. */
static tf_config config_of_copy(const backup *b, const project *p)
{
    tf_config out = p->config;
    out.state_path = b->draft;
    if (out.registry_url != NULL)
        out.registry_url = out.history_path = NULL;
    return out;
}

static tiffin_status copy_registry(backup *b, tiffin_error *error)
{
    tf_registry *from = b->store->registry, *copy = NULL;
    tf_task_stage(&b->task, 0, "Copying the registry");
    if (!tiffin_store_is_shared(b->store)) {
        const char *path = tf_path_join(&b->arena, b->draft, "registry.sqlite");
        return path ? tf_registry_copy(from, path, take_snapshots, b, error) : tf_no_memory(error);
    }
    tf_config to = config_of_copy(b, b->projects);
    tiffin_status status = tf_registry_open(&to, &copy, error);
    if (status == TIFFIN_OK)
        status = tf_registry_copy_shared(from, copy, take_snapshots, b, error);
    tf_registry_close(copy);
    return status;
}

static tiffin_status copy_history(backup *b, const project *p, tiffin_error *error)
{
    tf_config to = config_of_copy(b, p);
    if (to.history_path != NULL &&
        (to.history_path = tf_path_join(&b->arena, b->draft, "history.path")) == NULL)
        return tf_no_memory(error);
    tf_registry *copy = NULL;
    tiffin_status status = tf_registry_open(&to, &copy, error);
    if (status == TIFFIN_OK)
        status = tf_registry_make_folder(copy, error);
    if (status == TIFFIN_OK)
        status = copy_files(b, &p->config, &to, copy, error);
    tf_registry_close(copy);
    return status;
}

static tiffin_status read_tokens(backup *b, tiffin_text *out, tiffin_error *error)
{
    if (!tiffin_store_is_shared(b->store))
        return tf_tokens_audit(&b->store->config, &b->arena, out, error);
    json_auto_t *tokens = NULL;
    TF_TRY(
        tf_registry_fact(b->store->registry, TF_TOKENS_FACT, true, &tokens, &(uint64_t){0}, error));
    const char *text = tokens ? tf_json_text(tokens, &b->arena) : NULL;
    *out = text ? tf_text(text) : (tiffin_text){0};
    return text || !tokens ? TIFFIN_OK : tf_no_memory(error);
}

static tiffin_status copy_tokens(backup *b, tiffin_error *error)
{
    tiffin_text tokens;
    const char *path = tf_path_join(&b->arena, b->draft, "tokens.json");
    TF_TRY(path ? read_tokens(b, &tokens, error) : tf_no_memory(error));
    if (tokens.data == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_file_write(path, tokens, error));
    return chmod(path, 0600) == 0 ? TIFFIN_OK : tf_fail_errno(error, "cannot write %s", path);
}

static tiffin_status fill_draft(backup *b, tiffin_error *error)
{
    json_decref(b->names);
    b->names = NULL;
    TF_TRY(tf_registry_projects(b->store->registry, &b->names, error));
    if (json_array_size(b->names) == 0)
        return tf_invalid(error, "%s holds no project to back up; run 'tiffin apply' first",
                          tiffin_store_is_shared(b->store) ? "the registry"
                                                           : b->store->config.state_path);
    TF_TRY(tf_check_history_is_shared(b->store, false, error));
    /* Away from its home, an embedded store would look empty. */
    if (tf_needs_home(&b->store->config))
        TF_TRY(b->store->online->ops->ping(b->store->online, error));
    if (!(b->projects = TF_NEW(&b->arena, project, json_array_size(b->names))))
        return tf_no_memory(error);
    for (size_t i = 0; i < json_array_size(b->names); i++)
        TF_TRY(open_project(b, json_string_value(json_array_get(b->names, i)),
                            &b->projects[b->count++], error));
    TF_TRY(tf_make_folders(b->draft, error));
    TF_TRY(copy_registry(b, error));
    /* These go first, as a store cannot reuse the pages of a snapshot. */
    for (size_t i = 0; i < b->count; i++)
        TF_TRY(copy_online(b, &b->projects[i], error));
    for (size_t i = 0; i < b->count; i++)
        TF_TRY(copy_history(b, &b->projects[i], error));
    TF_TRY(copy_tokens(b, error));
    return tf_file_publish(b->draft, b->path, error);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

/* Pins do not stop a purge, an erase or a lazy ingest from removing a file, which is
 * TIFFIN_NOT_FOUND. */
static tiffin_status back_up(void *context, tiffin_error *error)
{
    backup *b = context;
    tiffin_status status = TIFFIN_NOT_FOUND;
    for (int tries = 0; tries < TRIES && status == TIFFIN_NOT_FOUND; tries++) {
        b->copied = (tf_holdings){0};
        status = fill_draft(b, error);
        close_projects(b);
        if (status != TIFFIN_OK)
            nftw(b->draft, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    }
    return status == TIFFIN_OK ? TIFFIN_OK : tf_fail_at(error, "no backup was made");
}

static tiffin_status choose_place(backup *b, const char *folder, tiffin_error *error)
{
    if (strstr(folder, "://") != NULL)
        return tf_invalid(error, "a backup goes to a local folder; upload it from there");
    TF_TRY(tf_path_absolute(&b->arena, folder, &b->path, error));
    if (tf_file_exists(b->path))
        return tf_invalid(error, "%s exists already; name a new folder", b->path);
    b->draft = tf_arena_printf(&b->arena, "%s.%llx.unfinished", b->path,
                               (unsigned long long)tf_unique_now());
    return b->draft ? TIFFIN_OK : tf_no_memory(error);
}

tiffin_status tiffin_backup(tiffin_store *store, const char *folder, tiffin_progress progress,
                            char **report, tiffin_error *error)
{
    backup b = {store, {progress}};
    tiffin_status status = choose_place(&b, folder, error);
    if (status == TIFFIN_OK)
        status = tf_task_run(&b.task, back_up, &b, error);
    if (status == TIFFIN_OK)
        status = tf_json_take_text(
            json_pack("{s:o,s:O,s:I,s:I,s:I}", "path", json_string_nocheck(b.path), "projects",
                      b.names, "files", (json_int_t)b.copied.files, "bytes",
                      (json_int_t)b.copied.bytes, "records", (json_int_t)b.copied.records),
            report, error);
    json_decref(b.names);
    tf_arena_free(&b.arena);
    return status;
}
