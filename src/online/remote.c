/* `type: remote` names a feature server, which the Python SDK calls by itself. The library still
 * opens such a repository, to apply definitions and to train, but has no store to offer. */
#include "online/backend.h"

static tiffin_status refuse(tf_online *self, tiffin_error *error)
{
    (void)self;
    return tf_fail(error, TIFFIN_UNSUPPORTED,
                   "the online store is 'remote', which only the Python SDK's reads and writes can "
                   "reach; use those, or run this where the feature server's own repository is");
}

static tiffin_status refuse_read(tf_online *self, const tf_read *reads, size_t read_count,
                                 size_t rows, tf_arena *arena, tiffin_error *error)
{
    (void)reads, (void)read_count, (void)rows, (void)arena;
    return refuse(self, error);
}

static tiffin_status refuse_write(tf_online *self, tf_write *writes, size_t count,
                                  tiffin_error *error)
{
    (void)writes, (void)count;
    return refuse(self, error);
}

static tiffin_status refuse_scan(tf_online *self, const tf_view *view, tf_task *task,
                                 tf_visit visit, void *context, tiffin_error *error)
{
    (void)view, (void)task, (void)visit, (void)context;
    return refuse(self, error);
}

static tiffin_status refuse_identity(tf_online *self, uint64_t *out, tiffin_error *error)
{
    *out = 0;
    return refuse(self, error);
}

static tiffin_status refuse_clear(tf_online *self, const tf_catalog *catalog, tf_task *task,
                                  tiffin_error *error)
{
    (void)catalog, (void)task;
    return refuse(self, error);
}

static void close_nothing(tf_online *self)
{
    (void)self;
}

tiffin_status tf_remote_open(const tf_config *config, tf_online **out, tiffin_error *error)
{
    static const tf_online_ops ops = {.read = refuse_read,
                                      .write = refuse_write,
                                      .scan = refuse_scan,
                                      .identity = refuse_identity,
                                      .clear = refuse_clear,
                                      .ping = refuse,
                                      .close = close_nothing};
    static tf_online store = {&ops};
    static const char *const keys[] = {"type",
                                       "serve_expired",
                                       "path",
                                       "cert",
                                       "token",
                                       "timeout",
                                       "connection_pool_size",
                                       "connection_idle_timeout",
                                       "connection_retries",
                                       NULL};
    TF_TRY(tf_json_check_keys(config->online_store, keys, error));
    *out = &store;
    return TIFFIN_OK;
}
