#include "store_rig.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"

static size_t parse_features(tf_arena *arena, const char *const *words, tf_feature **out)
{
    size_t count = 0;
    while (words[2 * count] != NULL)
        count++;
    *out = TF_NEW(arena, tf_feature, count);
    for (size_t i = 0; i < count; i++) {
        tiffin_error error;
        (*out)[i] = (tf_feature){.name = words[2 * i], .dtype = words[2 * i + 1]};
        if (tf_type_parse(words[2 * i + 1], arena, &(*out)[i].type, &error) != TIFFIN_OK)
            fail_msg("%s", error.message);
    }
    return count;
}

tf_view rig_view(tf_arena *arena, const char *name, const char *const *keys,
                 const char *const *features)
{
    tf_view view = {.name = name,
                    .timestamp_field = "at",
                    .online = true,
                    .generation = RIG_GENERATION,
                    .id = tf_hash(name, strlen(name))};
    tf_feature *parsed;
    view.key_count = parse_features(arena, keys, &parsed);
    tf_field *fields = TF_NEW(arena, tf_field, view.key_count);
    for (size_t i = 0; i < view.key_count; i++) {
        fields[i] = (tf_field){parsed[i].name, parsed[i].type};
        view.keyspace = view.keyspace * 31 + tf_hash(parsed[i].name, strlen(parsed[i].name));
    }
    view.keys = parsed;
    view.key_fields = fields;

    view.feature_count = parse_features(arena, features, &parsed);
    view.features = parsed;
    view.layout.slots = TF_NEW(arena, tf_slot, view.feature_count);
    for (size_t i = 0; i < view.feature_count; i++) {
        tf_layout_add(&view.layout, parsed[i].type->kind);
        parsed[i].slot = view.layout.slots[i];
    }
    return view;
}

tf_online *rig_open(store_rig *rig)
{
    tf_online *store;
    assert_done(rig, tf_online_open(&rig->config, &store, &rig->error));
    return store;
}

void rig_set(store_rig *rig, const char *key, const char *value)
{
    rig->store->ops->close(rig->store);
    json_object_set_new(rig->config.online_store, key, json_string(value));
    rig->store = rig_open(rig);
}

int rig_setup(void **state)
{
    store_rig *rig = *state = calloc(1, sizeof *rig);
    tf_arena *arena = &rig->arena;
    char *folder = mkdtemp(tf_arena_string(arena, P_tmpdir "/tiffin_store_XXXXXX"));
    assert_non_null(folder);
    const char *settings = getenv("TIFFIN_TEST_ONLINE_STORE");
    json_t *online_store = json_loads(settings ? settings : "{\"type\": \"lmdb\"}", 0, NULL);
    const char *key_version = getenv("TIFFIN_TEST_KEY_VERSION");
    rig->config = (tf_config){.repo_path = folder,
                              .state_path = tf_arena_printf(arena, "%s/.tiffin", folder),
                              .project = strrchr(folder, '/') + 1,
                              .key_version = tf_same(key_version, "2") ? 2 : 3,
                              .online_store = online_store,
                              .online_type = tf_json_string(online_store, "type")};

    static const char *const by_id[] = {"id", "Int64", NULL};
    static const char *const by_name[] = {"name", "String", NULL};
    static const char *const features[] = {"n", "Int64", "text", "String", NULL};
    rig->views[0] = rig_view(arena, "a", by_id, features);
    rig->views[1] = rig_view(arena, "b", by_id, features);
    rig->views[2] = rig_view(arena, "c", by_name, features);
    rig->catalog.views = rig->views;
    rig->catalog.view_count = TF_COUNT(rig->views);
    rig->store = rig_open(rig);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void rig_remove_folder(const char *path)
{
    assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

int rig_teardown(void **state)
{
    store_rig *rig = *state;
    atomic_store(&rig->task.cancelled, false);
    assert_done(rig, rig->store->ops->clear(rig->store, &rig->catalog, &rig->task, &rig->error));
    rig->store->ops->close(rig->store);
    rig_remove_folder(rig->config.repo_path);
    json_decref(rig->config.online_store);
    tf_arena_free(&rig->arena);
    free(rig);
    return 0;
}

tiffin_text rig_id(tf_arena *arena, int64_t id)
{
    tiffin_value value = tf_integer_value(TIFFIN_INT64, id);
    return tf_key_encode(&value, 1, arena);
}

/* Its length varies, so that records grow and shrink. */
static tiffin_value text_for(tf_arena *arena, int64_t n)
{
    char *text = tf_arena_printf(arena, "%0*" PRId64, (int)(n % 7 * 20), n);
    return tf_text_value(TIFFIN_STRING, tf_text(text));
}

tf_write rig_write(tf_arena *arena, const tf_view *view, tiffin_text key, tiffin_time event,
                   int64_t n)
{
    tf_write write = {.view = view,
                      .key = key,
                      .stamp = {{event, TIFFIN_NO_TIME, 0}, TF_FROM_SOURCE, view->generation}};
    tiffin_value values[] = {tf_integer_value(TIFFIN_INT64, n), text_for(arena, n)};
    tiffin_error error;
    if (tf_row_from_values(&view->layout, values, arena, &write.row, &error) != TIFFIN_OK)
        abort();
    return write;
}

bool rig_apply(store_rig *rig, tf_write write)
{
    assert_done(rig, rig->store->ops->write(rig->store, &write, 1, &rig->error));
    return write.applied;
}

bool rig_put(store_rig *rig, const tf_view *view, int64_t id, tiffin_time event, int64_t n)
{
    return rig_apply(rig, rig_write(&rig->arena, view, rig_id(&rig->arena, id), event, n));
}

tiffin_status rig_fill(store_rig *rig, const tf_view *view, size_t count, tiffin_time event)
{
    tf_arena arena = {0};
    tf_write *writes = TF_NEW(&arena, tf_write, count);
    for (int64_t id = 0; id < (int64_t)count; id++)
        writes[id] = rig_write(&arena, view, rig_id(&arena, id), event, id);
    tiffin_status status = rig->store->ops->write(rig->store, writes, count, &rig->error);
    tf_arena_free(&arena);
    return status;
}

tf_read rig_read(tf_arena *arena, const tf_view *view, const tiffin_text *keys, size_t rows)
{
    const tf_feature **features = TF_NEW(arena, const tf_feature *, view->feature_count);
    for (size_t i = 0; i < view->feature_count; i++)
        features[i] = &view->features[i];
    tf_compartment *found = TF_UNSET(arena, tf_compartment, rows);
    memset(found, 0xAB, rows * sizeof *found);
    return (tf_read){view, features, view->feature_count, keys, found};
}

int64_t rig_n(const tf_view *view, const tf_compartment *found)
{
    if (found->row.data == NULL)
        return RIG_MISSING;
    tf_arena arena = {0};
    tiffin_error error;
    tiffin_value n, text;
    bool whole =
        tf_row_get(found->row, &view->features[0].slot, &arena, &n, &error) == TIFFIN_OK &&
        tf_row_get(found->row, &view->features[1].slot, &arena, &text, &error) == TIFFIN_OK &&
        n.kind == TIFFIN_INT64 && text.kind == TIFFIN_STRING &&
        tf_text_equal(text.text, text_for(&arena, n.integer).text);
    tf_arena_free(&arena);
    return whole ? n.integer : RIG_TORN;
}

static int64_t get_alike(tf_online *store, const tf_view *views, size_t count, tiffin_text key)
{
    tf_arena arena = {0};
    tiffin_error error;
    tf_read reads[] = {rig_read(&arena, views, &key, 1),
                       rig_read(&arena, views + count - 1, &key, 1)};
    int64_t n = RIG_FAILED;
    if (store->ops->read(store, reads, count, 1, &arena, &error) != TIFFIN_OK)
        fprintf(stderr, "%s\n", error.message);
    else if ((n = rig_n(views, reads->found)) != rig_n(views + count - 1, reads[count - 1].found))
        n = RIG_TORN;
    tf_arena_free(&arena);
    return n;
}

int64_t rig_get_key(tf_online *store, const tf_view *view, tiffin_text key)
{
    return get_alike(store, view, 1, key);
}

int64_t rig_get(tf_online *store, const tf_view *view, int64_t id)
{
    uint64_t word = tf_key_word(id);
    return get_alike(store, view, 1, (tiffin_text){(char *)&word, sizeof word});
}

int64_t rig_get_pair(tf_online *store, const tf_view *views, int64_t id)
{
    uint64_t word = tf_key_word(id);
    return get_alike(store, views, 2, (tiffin_text){(char *)&word, sizeof word});
}

bool rig_put_pair(tf_online *store, const tf_view *views, int64_t id, int64_t n)
{
    tf_arena arena = {0};
    tiffin_error error;
    tiffin_text key = rig_id(&arena, id);
    tf_write writes[] = {rig_write(&arena, &views[0], key, n, n),
                         rig_write(&arena, &views[1], key, n, n)};
    bool done = store->ops->write(store, writes, 2, &error) == TIFFIN_OK;
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    tf_arena_free(&arena);
    return done;
}

uint64_t rig_identity(store_rig *rig)
{
    uint64_t identity;
    assert_done(rig, rig->store->ops->identity(rig->store, &identity, &rig->error));
    return identity;
}

pid_t rig_fork(store_rig *rig, bool (*work)(store_rig *rig))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* cmocka would carry on with the other tests in this process. */
    setenv("CMOCKA_TEST_ABORT", "1", true);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    _exit(work(rig) ? 0 : 1);
}

void rig_wait(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

void rig_kill(pid_t child)
{
    int status;
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
