#include "server/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/bounds.h"

const tf_file_format tf_file_formats[] = {
    {"parquet", "application/vnd.apache.parquet"},
    {"csv", "text/csv"},
    {"jsonl", "application/x-ndjson"},
    {0},
};

struct tf_spool {
    char folder[PATH_MAX - 64];
    DIR *held;  /* The folder, locked. NULL if it could not be made. */
    int reason; /* Why not. */
    atomic_ullong names;
    _Atomic uint64_t bytes;
};

/* NULL unless it is a folder, and the lock can be had. */
static DIR *open_locked(int parent, const char *name, int how)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    DIR *listing = flock(folder, how) == 0 ? fdopendir(folder) : NULL;
    if (!listing)
        close(folder);
    return listing;
}

static void remove_folder(int parent, const char *name, DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
    closedir(listing);
}

static void remove_orphans(DIR *all)
{
    for (const struct dirent *entry; (entry = readdir(all));) {
        DIR *orphan = entry->d_name[0] == '.'
                          ? NULL
                          : open_locked(dirfd(all), entry->d_name, LOCK_EX | LOCK_NB);
        if (orphan)
            remove_folder(dirfd(all), entry->d_name, orphan);
    }
}

tiffin_status tf_spool_open(const char *state_path, tf_spool **out, tiffin_error *error)
{
    static const char pattern[] = "/XXXXXX";
    tf_spool *spool = *out = calloc(1, sizeof *spool);
    if (!spool)
        return tf_server_no_memory(error);
    int size = snprintf(spool->folder, sizeof spool->folder, "%s/spool", state_path);
    if ((size_t)size + sizeof pattern > sizeof spool->folder)
        return tf_server_invalid(error, "the path of the repository is too long");

    /* The lock on the parent keeps another server from taking a folder so new for an orphan. */
    DIR *all = mkdir(spool->folder, S_IRWXU) == 0 || errno == EEXIST
                   ? open_locked(AT_FDCWD, spool->folder, LOCK_EX)
                   : NULL;
    if (all) {
        remove_orphans(all);
        memcpy(spool->folder + size, pattern, sizeof pattern);
        if (mkdtemp(spool->folder))
            spool->held = open_locked(AT_FDCWD, spool->folder, LOCK_EX);
    }
    spool->reason = errno;
    if (all)
        closedir(all);
    return TIFFIN_OK;
}

tiffin_status tf_spool_name(tf_spool *spool, const tf_file_format *format,
                            char path[static PATH_MAX], tiffin_error *error)
{
    if (!spool->held)
        return tf_server_fail(error, TIFFIN_IO,
                              "the server could not make a folder for files: %s; let it write to "
                              "its state folder, and restart it",
                              strerror(spool->reason));
    snprintf(path, PATH_MAX, "%s/%llu.%.16s", spool->folder, ++spool->names, format->name);
    return TIFFIN_OK;
}

bool tf_spool_reserve(tf_spool *spool, uint64_t bytes)
{
    if (atomic_fetch_add(&spool->bytes, bytes) + bytes <= (uint64_t)TF_ALL_UPLOADS_GIB_MAX << 30)
        return true;
    tf_spool_release(spool, bytes);
    return false;
}

void tf_spool_release(tf_spool *spool, uint64_t bytes)
{
    atomic_fetch_sub(&spool->bytes, bytes);
}

void tf_spool_close(tf_spool *spool)
{
    if (spool && spool->held)
        remove_folder(AT_FDCWD, spool->folder, spool->held);
    free(spool);
}
