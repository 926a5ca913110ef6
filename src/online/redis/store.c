#include "online/redis/store.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"
#include "redis_scripts.h"

/* Rows under one key version are not there for the other. */
static const char *const identity_fields[] = {"identity 2", "identity 3"};

static tiffin_status clear_keys(void *context, const tf_reply *keys, tf_arena *arena, bool *enough,
                                tiffin_error *error)
{
    tf_redis *store = context;
    tf_commands commands = {.bulk = true};
    tf_command_begin(&commands, 5 + keys->count);
    tf_command_word(&commands.bytes, tf_text("EVAL"));
    tf_command_word(&commands.bytes, tf_text(CLEAR_SCRIPT));
    tf_command_number(&commands.bytes, (int64_t)keys->count + 1);
    tf_command_word(&commands.bytes, tf_text(store->ledger));
    for (size_t i = 0; i < keys->count; i++)
        tf_command_word(&commands.bytes, keys->items[i].text);
    tf_command_number(&commands.bytes, (int64_t)strlen(store->config->project));
    tf_reply *left;
    tiffin_status status = tf_client_run(&store->client, &commands, arena, &left, error);
    tf_buffer_free(&commands.bytes);
    *enough = false;
    return status == TIFFIN_OK && left->integer != 0 ? tf_mark_too_new(error) : status;
}

/* The identity goes first, so that a clear that is cut short still makes materialize start over.
 * The catalog's field sets are entered in case the server has evicted the ledger. */
static tiffin_status prepare_clear(tf_redis *store, const tf_catalog *catalog, tf_arena *arena,
                                   tiffin_error *error)
{
    tf_commands commands = {0};
    tf_command(&commands, (const char *[]){"HDEL", store->ledger, identity_fields[0],
                                           identity_fields[1], NULL});
    for (const tf_view *view = catalog->views; view < catalog->views + catalog->view_count;
         view++) {
        tf_field_set set;
        commands.bytes.failed |= !tf_field_set_of(view, arena, &set);
        if (commands.bytes.failed)
            break;
        tiffin_text words[] = {tf_text("HSET"),
                               tf_text(store->ledger),
                               {(char *)&set.id, sizeof set.id},
                               {(char *)set.fields, 4 * view->feature_count}};
        tf_command_of(&commands, words, TF_COUNT(words));
    }
    tf_reply *replies;
    tiffin_status status = tf_client_run(&store->client, &commands, arena, &replies, error);
    tf_buffer_free(&commands.bytes);
    return status;
}

static tiffin_status redis_clear(tf_online *self, const tf_catalog *catalog, tf_task *task,
                                 tiffin_error *error)
{
    tf_redis *store = (tf_redis *)self;
    tf_arena arena = {0};
    tf_reply *reply;
    tiffin_status status = prepare_clear(store, catalog, &arena, error);
    if (status == TIFFIN_OK)
        status = tf_redis_walk(store, tf_text(""), task, clear_keys, store, error);
    if (status == TIFFIN_OK)
        status = tf_client_ask(&store->client, (const char *[]){"DEL", store->ledger, NULL}, &arena,
                               &reply, error);
    tf_arena_free(&arena);
    return status;
}

/* Not every user may ask, and then the server is taken to keep what it is given. */
static tiffin_status check_eviction(tf_redis *store, tf_arena *arena, bool *evicts,
                                    tiffin_error *error)
{
    tf_reply *reply;
    tiffin_status status = tf_client_ask(&store->client, (const char *[]){"INFO", "memory", NULL},
                                         arena, &reply, error);
    const char *info = status == TIFFIN_OK && reply->text.data ? reply->text.data : "";
    *evicts = (strstr(info, "\nmaxmemory_policy:allkeys") && !strstr(info, "\nmaxmemory:0\r")) ||
              strstr(info, "\ncache_mode:cache");
    return status == TIFFIN_IO ? TIFFIN_OK : status;
}

static tiffin_status find_identity(tf_redis *store, tf_arena *arena, uint64_t *out,
                                   tiffin_error *error)
{
    bool evicts;
    TF_TRY(check_eviction(store, arena, &evicts, error));
    if (evicts || store->client.settings.key_ttl_seconds > 0)
        return TIFFIN_OK;
    uint64_t fresh;
    TF_TRY(tf_identity_new(&fresh, error));
    const char *field = identity_fields[store->config->key_version > 2];
    const char *digits = tf_arena_printf(arena, "%" PRId64, (int64_t)fresh);
    if (digits == NULL)
        return tf_no_memory(error);
    tf_commands commands = {0};
    tf_command(&commands, (const char *[]){"HSETNX", store->ledger, field, digits, NULL});
    tf_command(&commands, (const char *[]){"HGET", store->ledger, field, NULL});
    tf_reply *replies;
    tiffin_status status = tf_client_run(&store->client, &commands, arena, &replies, error);
    tf_buffer_free(&commands.bytes);
    int64_t found;
    if (status == TIFFIN_OK && replies[1].text.data && tf_parse_integer(replies[1].text, &found))
        *out = (uint64_t)found;
    return status;
}

static tiffin_status redis_identity(tf_online *self, uint64_t *out, tiffin_error *error)
{
    tf_arena arena = {0};
    *out = 0;
    tiffin_status status = find_identity((tf_redis *)self, &arena, out, error);
    tf_arena_free(&arena);
    return status;
}

static tiffin_status redis_ping(tf_online *self, tiffin_error *error)
{
    tf_arena arena = {0};
    tf_reply *reply;
    tiffin_status status = tf_client_ask(&((tf_redis *)self)->client,
                                         (const char *[]){"PING", NULL}, &arena, &reply, error);
    tf_arena_free(&arena);
    return status;
}

static void redis_close(tf_online *self)
{
    tf_redis *store = (tf_redis *)self;
    tf_client_close(&store->client);
    tf_arena_free(&store->arena);
    free(store);
}

tiffin_status tf_redis_open(const tf_config *config, tf_online **out, tiffin_error *error)
{
    static const tf_online_ops ops = {.read = tf_redis_read,
                                      .write = tf_redis_write,
                                      .scan = tf_redis_scan,
                                      .identity = redis_identity,
                                      .clear = redis_clear,
                                      .ping = redis_ping,
                                      .close = redis_close};
    tf_redis *store = malloc(sizeof *store);
    if (store == NULL)
        return tf_no_memory(error);
    *store =
        (tf_redis){.base = {&ops}, .config = config, .client.mutex = PTHREAD_MUTEX_INITIALIZER};
    store->ledger = tf_arena_printf(&store->arena, "_tiffin:%s:ledger", config->project);
    tiffin_status status = store->ledger ? tf_redis_settings_read(config, &store->arena,
                                                                  &store->client.settings, error)
                                         : tf_no_memory(error);
    store->base.forgets = store->client.settings.key_ttl_seconds != 0;
    if (status == TIFFIN_OK)
        *out = &store->base;
    else
        redis_close(&store->base);
    return status;
}
