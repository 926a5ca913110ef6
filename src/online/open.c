/* Choosing the back end. */
#include <sys/random.h>

#include "online/backend.h"

tiffin_status tf_identity_new(uint64_t *out, tiffin_error *error)
{
    if (getentropy(out, sizeof *out) != 0)
        return tf_fail_errno(error, "cannot get a random number");
    *out |= 1;
    return TIFFIN_OK;
}

static tiffin_status open_by_type(const tf_config *config, tf_online **out, tiffin_error *error)
{
    const char *type = config->online_type;
    if (tf_online_is_embedded(config))
        return tf_lmdb_open(config, out, error);
    if (tf_same(type, "redis"))
        return tf_redis_open(config, out, error);
    if (tf_same(type, "aerospike"))
        return tf_aerospike_open(config, out, error);
    if (tf_same(type, "mysql"))
        return tf_mysql_open(config, out, error);
    if (tf_same(type, "remote"))
        return tf_remote_open(config, out, error);
    return tf_fail(error, TIFFIN_UNSUPPORTED,
                   "the type '%s' is not supported; use 'lmdb', which needs no server, "
                   "'aerospike', 'mysql', or 'redis' "
                   "(Redis, Valkey or Dragonfly), and materialize into it",
                   type);
}

tiffin_status tf_online_open(const tf_config *config, tf_online **out, tiffin_error *error)
{
    *out = NULL;
    if (open_by_type(config, out, error) != TIFFIN_OK)
        return tf_fail_at(error, "online_store");
    return TIFFIN_OK;
}

bool tf_online_is_embedded(const tf_config *config)
{
    const char *type = config->online_type;
    return type == NULL || tf_same(type, "lmdb") || tf_same(type, "sqlite");
}

char *tf_online_folder(tf_arena *arena, const char *state_path, const char *project)
{
    return tf_arena_printf(arena, "%s/%s", state_path, project);
}
