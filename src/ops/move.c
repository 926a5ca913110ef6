/* Moving a project from its local registry to a shared one. Nothing of it stays behind, where an
 * erase would not reach. */
#include "registry/move.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "model/definition.h"
#include "offline/commits/seal.h"
#include "offline/commits/segment.h"
#include "offline/scratch.h"
#include "offline/storage.h"
#include "ops/history/reading.h"
#include "ops/holdings.h"
#include "ops/sharing.h"

enum { TOKENS_SIZE_MAX = 64 << 20 };

typedef struct {
    tiffin_store *store;
    tf_task task;
    tf_config old;
    tf_registry *from;
    uint64_t identity, rows, files;
    tf_arena arena;
} moving;

/* One may be there already: from an earlier try, or if the project has had this `history_path` all
 * along. It must be whole, since the old one is to go. */
static tiffin_status copy_file(void *context, const json_t *file, tiffin_error *error)
{
    moving *m = context;
    const tf_config *config = &m->store->config;
    bool is_there;
    TF_TRY(tf_task_check(&m->task, error));
    if (m->files++ == 0)
        TF_TRY(tf_check_history_is_shared(m->store, true, error));
    tf_task_advance(&m->task, 1);
    const char *from = tf_history_file_path(&m->old, m->identity, file, &m->arena),
               *to = tf_history_file_path(config, m->identity, file, &m->arena),
               *folder = to ? tf_path_parent(&m->arena, to) : NULL;
    TF_TRY(from && folder ? tf_storage_exists(config, to, &is_there, error) : tf_no_memory(error));
    if (is_there)
        return tf_file_exists(from)
                   ? tf_seal_audit(config, &m->task, to, NULL, &(uint64_t){0}, error)
                   : TIFFIN_OK;
    TF_TRY(tf_storage_prepare(folder, error));
    return tf_storage_copy(config, &m->task, from, to, error);
}

static tiffin_status read_tokens(moving *m, json_t *facts, tiffin_error *error)
{
    const char *path = tf_path_join(&m->arena, m->old.state_path, "tokens.json");
    tiffin_text text;
    json_t *tokens;
    if (path == NULL || !tf_file_exists(path))
        return path ? TIFFIN_OK : tf_no_memory(error);
    TF_TRY(tf_file_read(path, TOKENS_SIZE_MAX, &m->arena, &text, error));
    if (tf_json_parse(text, &tokens, error) != TIFFIN_OK)
        return tf_fail_at(error, "%s", path);
    return tf_json_set(facts, TF_TOKENS_FACT, tokens, error);
}

static tiffin_status remove_folder(const char *path, tiffin_error *error)
{
    TF_TRY(path ? tf_folder_sweep(path, NULL, NULL, &(uint64_t){0}, &(uint64_t){0}, error)
                : tf_no_memory(error));
    rmdir(path);
    return TIFFIN_OK;
}

static tiffin_status remove_old_history(moving *m, tiffin_error *error)
{
    tf_arena *arena = &m->arena;
    json_auto_t *views = NULL;
    TF_TRY(tf_registry_identity(m->store->registry, &m->identity, error));
    TF_TRY(tf_ledger_views(m->store->registry, &views, error));
    for (size_t i = 0; i < json_array_size(views); i++) {
        const char *view = json_string_value(json_array_get(views, i)),
                   *old = tf_shelf_folder(&m->old, view, arena),
                   *new = tf_shelf_home(&m->store->config, m->identity, view, arena);
        if (old == NULL || new == NULL)
            return tf_no_memory(error);
        if (!tf_is_same_file(old, new)) /* One may be a link to the other. */
            TF_TRY(remove_folder(old, error));
        TF_TRY(remove_folder(tf_derived_folder(&m->old, view, arena), error));
    }
    tf_scratch_sweep(m->old.state_path, &(uint64_t){0}, &(uint64_t){0});
    return TIFFIN_OK;
}

static tiffin_status count_online_only(void *context, tiffin_text key, const tf_stamp *stamp,
                                       bool *enough, tiffin_error *error)
{
    (void)key, (void)error;
    *(size_t *)context += stamp->origin == TF_FROM_ONLINE;
    *enough = false;
    return TIFFIN_OK;
}

/* History can fill the new online store with all but those. */
static tiffin_status check_no_value_is_lost(moving *m, const char *old_store, tiffin_error *error)
{
    tf_config config = m->old;
    tf_online *online;
    tf_catalog *catalog = NULL;
    size_t count = 0;
    config.online_type = "lmdb";
    config.online_store = NULL;
    TF_TRY(tf_online_open(&config, &online, error));
    tiffin_status status = tf_registry_catalog(m->from, &catalog, error);
    for (size_t i = 0; status == TIFFIN_OK && i < catalog->view_count; i++) {
        const tf_view *view = &catalog->views[i];
        if (view->online && view->windows == NULL)
            status = online->ops->scan(online, view, &m->task, count_online_only, &count, error);
        if (status == TIFFIN_OK && count > 0)
            status = tf_invalid(error,
                                "view '%s' has online-only values for %zu of its keys, which "
                                "another online store would lack; move with the embedded store, "
                                "or give them up by removing %s",
                                view->name, count, old_store);
    }
    tf_catalog_release(catalog);
    online->ops->close(online);
    return status;
}

/* An embedded store that the new settings have no use for goes. */
static tiffin_status move_store(moving *m, const char *old, tiffin_error *error)
{
    const tf_config *config = &m->store->config;
    if (!tf_is_folder(old))
        return TIFFIN_OK;
    if (!tf_needs_home(config))
        return remove_folder(old, error);
    const char *new = tf_online_folder(&m->arena, config->state_path, config->project);
    if (new == NULL)
        return tf_no_memory(error);
    return rename(old, new) == 0
               ? tf_make_home_here(m->store, error)
               : tf_fail_errno(
                     error,
                     "cannot move the online store %s to %s; remove the one that is not needed",
                     old, new);
}

static tiffin_status move_rows(moving *m, const char *old_store, tiffin_error *error)
{
    json_auto_t *facts = json_object();
    bool has_store = tf_is_folder(old_store);
    if (has_store && !tf_needs_home(&m->store->config))
        TF_TRY(check_no_value_is_lost(m, old_store, error));
    TF_TRY(tf_registry_identity(m->from, &m->identity, error));
    TF_TRY(read_tokens(m, facts, error));
    return tf_registry_move(m->from, m->store->registry,
                            &(tf_move){copy_file, m, facts, .stops_readers = has_store}, &m->rows,
                            error);
}

static tiffin_status move(void *context, tiffin_error *error)
{
    moving *m = context;
    TF_TRY(tf_find_state(&m->old, &m->arena, error));
    TF_TRY(tf_registry_open(&m->old, &m->from, error));
    const char *old_store = tf_online_folder(&m->arena, m->old.state_path, m->old.project);
    if (old_store == NULL)
        return tf_no_memory(error);
    tf_task_stage(&m->task, 0, "Moving %s", m->old.project);
    if (!tf_registry_has_moved(m->from, m->store->registry))
        TF_TRY(move_rows(m, old_store, error));
    if (move_store(m, old_store, error) == TIFFIN_OK && remove_old_history(m, error) == TIFFIN_OK)
        return TIFFIN_OK;
    return tf_fail_at(error, "the project has moved, but run this again to clear its old place");
}

tiffin_status tiffin_move_registry(tiffin_store *store, const char *from, tiffin_progress progress,
                                   char **report, tiffin_error *error)
{
    if (store->config.registry_url == NULL)
        return tf_invalid(error, "first name the new registry in feature_store.yaml, as 'registry: "
                                 "{registry_type: sql, path: postgresql://...}'");
    if (from != NULL && strstr(from, "://") != NULL)
        return tf_invalid(error, "a project moves only from a local registry; give its path");
    moving m = {store, {progress}, store->config};
    m.old.registry_url = m.old.history_path = NULL;
    m.old.registry_path = from;
    tiffin_status status = tf_task_run(&m.task, move, &m, error);
    if (status == TIFFIN_OK)
        status = tf_json_take_text(json_pack("{s:s,s:I,s:I}", "from", m.old.state_path, "rows",
                                             (json_int_t)m.rows, "files", (json_int_t)m.files),
                                   report, error);
    tf_registry_close(m.from);
    tf_arena_free(&m.arena);
    return status;
}

tiffin_status tf_check_nothing_is_left_behind(const tiffin_store *store, const json_t *objects,
                                              tiffin_error *error)
{
    if (!tiffin_store_is_shared(store) || json_object_size(tf_objects_of(objects, TF_VIEWS)) > 0)
        return TIFFIN_OK;
    tf_arena arena = {0};
    tf_registry *local = NULL;
    tf_config old = store->config;
    old.registry_url = old.registry_path = NULL;
    tiffin_status status = tf_find_state(&old, &arena, error);
    if (status == TIFFIN_OK)
        status = tf_registry_open(&old, &local, error);
    if (status == TIFFIN_OK && tf_registry_has_history(local))
        status = tf_invalid(error,
                            "the project's ingested and pushed rows are still in %s; bring them "
                            "along with 'tiffin move-registry', or to start without them, apply "
                            "from a copy of the repository that lacks that folder",
                            old.state_path);
    tf_registry_close(local);
    tf_arena_free(&arena);
    return status;
}
