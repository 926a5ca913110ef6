#include "online/lmdb/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "online/backend.h"

enum {
    FORMAT = 1,
    READERS_MAX = 8192,
    LOCK_FILE_SIZE = (READERS_MAX + 64) * 64, /* A cache line for each, and LMDB's own header. */
    BLOCK = 4096,                             /* The beacon's unit of length. */
    DRAFT_BATCH_BYTES = 16 << 20,
};

#define START_AGAIN "; delete the files %s/online.* and materialize again"

typedef struct {
    uint64_t format, identity;
} label;

static const MDB_val label_key = {1, ""};

typedef struct {
    char text[PATH_MAX];
} path;

static path beacon_path(const tf_lmdb_settings *settings)
{
    path out;
    snprintf(out.text, sizeof out.text, "%s/online.beacon", settings->folder);
    return out;
}

static path numbered_path(const tf_lmdb_settings *settings, uint32_t number, const char *ending)
{
    path out;
    snprintf(out.text, sizeof out.text, "%s/online.%" PRIu32 ".mdb%s", settings->folder, number,
             ending);
    return out;
}

static void remove_number(const tf_lmdb_settings *settings, uint32_t number)
{
    unlink(numbered_path(settings, number, "").text);
    unlink(numbered_path(settings, number, "-lock").text);
}

static uint64_t beacon_value(uint32_t number, size_t length)
{
    return (uint64_t)number << 32 | TF_MIN(length / BLOCK, UINT32_MAX);
}

static uint32_t current_number(const tf_beacon *beacon)
{
    return (uint32_t)(atomic_load(beacon) >> 32);
}

tiffin_status tf_lmdb_status(const tf_lmdb_settings *settings, int code, tiffin_error *error)
{
    const char *folder = settings->folder;
    switch (code) {
    case 0:
        return TIFFIN_OK;
    case ENOMEM:
        return tf_fail(error, TIFFIN_NOMEM,
                       "out of memory or address space for the online store in %s", folder);
    case MDB_MAP_FULL:
        return tf_fail(error, TIFFIN_IO,
                       "the online store in %s is full; raise online_store.max_size (and "
                       "'ulimit -v', if it is set), or run 'tiffin compact'",
                       folder);
    case MDB_MAP_RESIZED:
        return tf_fail(error, TIFFIN_IO,
                       "the online store in %s has grown past what this process may map; raise "
                       "online_store.max_size (and 'ulimit -v', if it is set) and start it again",
                       folder);
    case MDB_READERS_FULL:
        return tf_fail(error, TIFFIN_UNAVAILABLE,
                       "the online store in %s already has its limit of %d readers", folder,
                       READERS_MAX);
    case MDB_INVALID:
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
    case MDB_VERSION_MISMATCH:
        return tf_fail(error, TIFFIN_CORRUPT, "the online store in %s is damaged" START_AGAIN,
                       folder, folder);
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EIO: /* LMDB's word for a short write. */
        return tf_fail(error, TIFFIN_IO,
                       "cannot write the online store in %s (%s); if the disk is full, make room "
                       "and try again: what was stored before is safe",
                       folder, mdb_strerror(code));
    default:
        return tf_fail(error, TIFFIN_IO, "cannot use the online store in %s: %s", folder,
                       mdb_strerror(code));
    }
}

/* The map is as large as the store may ever be, so it never has to move under a reader. It costs
 * only address space, of which a limited process needs most for other things. */
static int map_file(const tf_lmdb_settings *settings, const char *name, unsigned flags,
                    MDB_env **out)
{
    size_t size = settings->max_size;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        size = TF_MIN(size, limit.rlim_cur / 4);
    int code = ENOMEM;
    for (; code == ENOMEM && size >= BLOCK; size /= 2) {
        if ((code = mdb_env_create(out)) != 0)
            break;
        mdb_env_set_mapsize(*out, size);
        mdb_env_set_maxreaders(*out, READERS_MAX);
        if ((code = mdb_env_open(*out, name, flags | MDB_NOSUBDIR | MDB_NOTLS, 0666)) == 0) {
            int descriptor;
            mdb_env_get_fd(*out, &descriptor);
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
            return 0;
        }
        mdb_env_close(*out);
    }
    *out = NULL;
    return code;
}

size_t tf_lmdb_file_size(MDB_env *env)
{
    int descriptor;
    struct stat info;
    mdb_env_get_fd(env, &descriptor);
    return fstat(descriptor, &info) == 0 ? (size_t)info.st_size : 0;
}

/* Drafts */

/* LMDB would leave the lock file sparse, and a full disk would then be a signal to some reader. */
static int allocate_lock_file(const char *name)
{
    int descriptor = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    int code = posix_fallocate(descriptor, 0, LOCK_FILE_SIZE);
    close(descriptor);
    return code;
}

int tf_lmdb_draft_begin(const tf_lmdb_settings *settings, uint32_t number, uint64_t identity,
                        tf_lmdb_draft *draft)
{
    *draft = (tf_lmdb_draft){.number = number};
    remove_number(settings, number);
    int code = allocate_lock_file(numbered_path(settings, number, "-lock").text);
    if (code == 0)
        code = map_file(settings, numbered_path(settings, number, "").text, MDB_NOLOCK | MDB_NOSYNC,
                        &draft->env);
    if (code == 0)
        code = mdb_txn_begin(draft->env, NULL, 0, &draft->txn);
    if (code == 0)
        code = mdb_dbi_open(draft->txn, NULL, 0, &draft->table);
    label first = {FORMAT, identity};
    return code ? code : tf_lmdb_draft_add(draft, label_key, (MDB_val){sizeof first, &first});
}

static int commit_draft(tf_lmdb_draft *draft)
{
    int code = mdb_txn_commit(draft->txn);
    draft->txn = NULL;
    draft->unwritten = 0;
    return code;
}

int tf_lmdb_draft_add(tf_lmdb_draft *draft, MDB_val key, MDB_val record)
{
    int code = mdb_put(draft->txn, draft->table, &key, &record, MDB_APPEND);
    draft->unwritten += key.mv_size + record.mv_size;
    if (code != 0 || draft->unwritten < DRAFT_BATCH_BYTES)
        return code;
    code = commit_draft(draft);
    return code ? code : mdb_txn_begin(draft->env, NULL, 0, &draft->txn);
}

/* The old file goes only once no crash can bring its number back. */
static tiffin_status advance(const tf_lmdb_settings *settings, tf_beacon *beacon, uint32_t number,
                             size_t length, tiffin_error *error)
{
    atomic_store(beacon, beacon_value(number, length));
    TF_TRY(tf_file_sync(beacon_path(settings).text, error));
    remove_number(settings, number - 1);
    return TIFFIN_OK;
}

tiffin_status tf_lmdb_draft_publish(const tf_lmdb_settings *settings, tf_lmdb_draft *draft,
                                    tf_beacon *beacon, tiffin_error *error)
{
    TF_TRY(tf_lmdb_status(settings, commit_draft(draft), error));
    TF_TRY(tf_lmdb_status(settings, mdb_env_sync(draft->env, true), error));
    TF_TRY(tf_file_sync(settings->folder, error));
    return advance(settings, beacon, draft->number, tf_lmdb_file_size(draft->env), error);
}

void tf_lmdb_draft_end(const tf_lmdb_settings *settings, tf_lmdb_draft *draft,
                       const tf_beacon *beacon)
{
    mdb_txn_abort(draft->txn);
    mdb_env_close(draft->env);
    if (current_number(beacon) < draft->number)
        remove_number(settings, draft->number);
}

static tiffin_status create_unless_present(const tf_lmdb_settings *settings, tf_beacon *beacon,
                                           tiffin_error *error)
{
    uint32_t number = current_number(beacon);
    if (tf_file_exists(numbered_path(settings, number, "").text) ||
        current_number(beacon) != number)
        return TIFFIN_OK;
    uint64_t identity;
    TF_TRY(tf_identity_new(&identity, error));
    tf_lmdb_draft draft;
    tiffin_status status = tf_lmdb_status(
        settings, tf_lmdb_draft_begin(settings, number + 1, identity, &draft), error);
    if (status == TIFFIN_OK)
        status = tf_lmdb_draft_publish(settings, &draft, beacon, error);
    tf_lmdb_draft_end(settings, &draft, beacon);
    return status;
}

static tiffin_status abandon(const tf_lmdb_settings *settings, tf_beacon *beacon,
                             tiffin_error *error)
{
    uint32_t next = current_number(beacon) + 1;
    remove_number(settings, next); /* The draft of a compaction that was killed. */
    return advance(settings, beacon, next, 0, error);
}

/* Where there may be no file whose write lock could be taken, the folder's lock stands in. */
static tiffin_status with_folder_locked(const tf_lmdb_settings *settings,
                                        tiffin_status (*change)(const tf_lmdb_settings *,
                                                                tf_beacon *, tiffin_error *),
                                        tiffin_error *error)
{
    tf_beacon *beacon = NULL;
    tf_fork_hold();
    int folder = open(settings->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    tiffin_status status = folder >= 0 && TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) == 0
                               ? tf_beacon_open(beacon_path(settings).text, &beacon, error)
                               : tf_fail_errno(error, "cannot lock %s", settings->folder);
    if (status == TIFFIN_OK)
        status = change(settings, beacon, error);
    tf_beacon_close(beacon);
    if (folder >= 0)
        close(folder);
    tf_fork_release();
    return status;
}

/* Open files */

static pthread_mutex_t files_mutex = PTHREAD_MUTEX_INITIALIZER;
static tf_lmdb_file *files; /* Inherited ones stay here for good. */

static bool is_file(const tf_lmdb_file *file, const struct stat *data, const struct stat *lock)
{
    return file->device == data->st_dev && file->data_inode == data->st_ino &&
           file->lock_inode == lock->st_ino;
}

/* LMDB's own count of pages cannot tell: it includes free ones that were never written. */
static bool is_truncated(uint64_t beacon, const struct stat *data)
{
    return data->st_size / BLOCK < (uint32_t)beacon;
}

bool tf_lmdb_file_in_place(const tf_lmdb_settings *settings, const tf_lmdb_file *file)
{
    struct stat data, lock;
    uint64_t beacon = atomic_load(file->beacon);
    return stat(numbered_path(settings, file->number, "").text, &data) == 0 &&
           stat(numbered_path(settings, file->number, "-lock").text, &lock) == 0 &&
           is_file(file, &data, &lock) && !is_truncated(beacon, &data);
}

static tiffin_status read_label(const tf_lmdb_settings *settings, tf_lmdb_file *file,
                                tiffin_error *error)
{
    MDB_txn *txn = NULL;
    MDB_val key = label_key, value = {0};
    label found = {0};
    mdb_reader_check(file->env, NULL);
    int code = mdb_txn_begin(file->env, NULL, MDB_RDONLY, &txn);
    if (code == 0)
        code = mdb_dbi_open(txn, NULL, 0, &file->table);
    if (code == 0 && mdb_get(txn, file->table, &key, &value) == 0)
        memcpy(&found, value.mv_data, TF_MIN(value.mv_size, sizeof found));
    mdb_txn_abort(txn);
    TF_TRY(tf_lmdb_status(settings, code, error));
    if (found.format > FORMAT)
        return tf_fail(error, TIFFIN_CORRUPT,
                       "the online store in %s has format %" PRIu64 ", from a later release of "
                       "Tiffin than this one, which reads format %d; upgrade Tiffin",
                       settings->folder, found.format, FORMAT);
    file->identity = found.identity;
    return tf_lmdb_status(settings, found.format && found.identity ? 0 : MDB_CORRUPTED, error);
}

static void close_file(tf_lmdb_file *file)
{
    mdb_env_close(file->env);
    tf_beacon_close(file->beacon);
    free(file);
}

/* Finds or opens the file that `fresh->beacon` names. `fresh` becomes it if it is not open yet. */
static tiffin_status share(const tf_lmdb_settings *settings, tf_lmdb_file *fresh,
                           tf_lmdb_file **out, tiffin_error *error)
{
    uint64_t beacon = atomic_load(fresh->beacon);
    fresh->number = (uint32_t)(beacon >> 32);
    path name = numbered_path(settings, fresh->number, "");
    path lock_name = numbered_path(settings, fresh->number, "-lock");
    struct stat data, lock = {0};
    if (stat(name.text, &data) != 0)
        return errno == ENOENT ? TIFFIN_OK : tf_fail_errno(error, "cannot open %s", name.text);
    if (is_truncated(beacon, &data))
        return tf_fail(error, TIFFIN_CORRUPT, "%s has been cut short" START_AGAIN, name.text,
                       settings->folder);

    stat(lock_name.text, &lock);
    for (*out = files; *out != NULL; *out = (*out)->next)
        if (!tf_lmdb_file_inherited(*out) && is_file(*out, &data, &lock))
            return TIFFIN_OK;

    TF_TRY(tf_lmdb_status(settings, map_file(settings, name.text, 0, &fresh->env), error));
    TF_TRY(read_label(settings, fresh, error));
    stat(lock_name.text, &lock);
    fresh->epoch = tf_fork_epoch;
    fresh->device = data.st_dev;
    fresh->data_inode = data.st_ino;
    fresh->lock_inode = lock.st_ino;
    fresh->next = files;
    *out = files = fresh;
    return TIFFIN_OK;
}

/* Sets `overtaken` if the store was replaced meanwhile, which makes any result meaningless. */
static tiffin_status try_open(const tf_lmdb_settings *settings, tf_lmdb_file **out, bool *overtaken,
                              tiffin_error *error)
{
    *out = NULL;
    *overtaken = false;
    path name = beacon_path(settings);
    if (!tf_file_exists(name.text) && errno == ENOENT)
        return TIFFIN_OK;
    tf_lmdb_file *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return tf_no_memory(error);
    tiffin_status status = tf_beacon_open(name.text, &fresh->beacon, error);
    tf_lock(&files_mutex);
    if (status == TIFFIN_OK) {
        status = share(settings, fresh, out, error);
        *overtaken = current_number(fresh->beacon) > fresh->number;
    }
    if (*overtaken && fresh->env != NULL) /* LMDB may have made it again, empty. */
        remove_number(settings, fresh->number);
    if (*out != NULL)
        (*out)->references++;
    if (*out != fresh)
        close_file(fresh);
    tf_unlock(&files_mutex);
    return status;
}

tiffin_status tf_lmdb_file_open(const tf_lmdb_settings *settings, bool create, tf_lmdb_file **out,
                                tiffin_error *error)
{
    for (;;) {
        bool overtaken;
        tiffin_status status = try_open(settings, out, &overtaken, error);
        if (overtaken) {
            tf_lmdb_file_release(*out);
            continue;
        }
        if (status != TIFFIN_OK || *out != NULL || !create)
            return status;
        TF_TRY(tf_make_folders(settings->folder, error));
        TF_TRY(with_folder_locked(settings, create_unless_present, error));
    }
}

void tf_lmdb_file_release(tf_lmdb_file *file)
{
    if (file == NULL || tf_lmdb_file_inherited(file))
        return;
    tf_lock(&files_mutex);
    if (--file->references == 0) {
        tf_lmdb_file **link = &files;
        while (*link != file)
            link = &(*link)->next;
        *link = file->next;
        close_file(file);
    }
    tf_unlock(&files_mutex);
}

/* Writing */

/* Finishes what a killed compaction left: its beacon may not be on the disk yet, and its draft or
 * the file that it replaced may still be there. */
static tiffin_status tidy(const tf_lmdb_settings *settings, tf_lmdb_file *file, tiffin_error *error)
{
    TF_TRY(tf_file_sync(beacon_path(settings).text, error));
    remove_number(settings, file->number - 1);
    remove_number(settings, file->number + 1);
    file->tidied = true;
    return TIFFIN_OK;
}

tiffin_status tf_lmdb_file_lock(const tf_lmdb_settings *settings, bool create, tf_lmdb_file **file,
                                MDB_txn **txn, tiffin_error *error)
{
    for (;;) {
        *txn = NULL;
        TF_TRY(tf_lmdb_file_open(settings, create, file, error));
        if (*file == NULL)
            return TIFFIN_OK;
        /* A reader that was killed would keep every page from being used again. */
        mdb_reader_check((*file)->env, NULL);
        tiffin_status status =
            tf_lmdb_status(settings, mdb_txn_begin((*file)->env, NULL, 0, txn), error);
        if (status == TIFFIN_OK && tf_lmdb_file_current(*file)) {
            status = (*file)->tidied ? TIFFIN_OK : tidy(settings, *file, error);
            if (status == TIFFIN_OK)
                return TIFFIN_OK;
        }
        mdb_txn_abort(*txn);
        tf_lmdb_file_release(*file);
        *txn = NULL;
        *file = NULL;
        TF_TRY(status);
    }
}

int tf_lmdb_file_commit(tf_lmdb_file *file, MDB_txn *txn)
{
    int code = mdb_txn_commit(txn);
    if (code != 0)
        return code;
    /* The file's size alone could include what the next writer has not synced yet. */
    MDB_envinfo committed;
    MDB_stat pages;
    mdb_env_info(file->env, &committed);
    mdb_env_stat(file->env, &pages);
    size_t length =
        TF_MIN(tf_lmdb_file_size(file->env), (committed.me_last_pgno + 1) * pages.ms_psize);
    uint64_t grown = beacon_value(file->number, length);
    uint64_t seen = atomic_load(file->beacon);
    while (seen < grown && !atomic_compare_exchange_weak(file->beacon, &seen, grown))
        continue;
    return 0;
}

tiffin_status tf_lmdb_files_remove(const tf_lmdb_settings *settings, tiffin_error *error)
{
    tf_lmdb_file *file;
    MDB_txn *txn;
    tiffin_status status = tf_lmdb_file_lock(settings, false, &file, &txn, error);
    if (file != NULL || status == TIFFIN_CORRUPT)
        status = with_folder_locked(settings, abandon, error);
    mdb_txn_abort(txn);
    tf_lmdb_file_release(file);
    return status;
}
