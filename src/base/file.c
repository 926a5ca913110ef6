#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "base/text.h"
#include "base/url.h"

/* An object's key is only text, in which "//" and ".." mean nothing. */
static char *join_url(tf_arena *arena, const char *base, const char *path)
{
    char *joined =
        tf_is_s3(path) ? tf_arena_string(arena, path) : tf_arena_printf(arena, "%s/%s", base, path);
    for (size_t size = joined ? strlen(joined) : 0;
         size > strlen(TF_S3_SCHEME) && joined[size - 1] == '/';)
        joined[--size] = '\0';
    return joined;
}

char *tf_path_join(tf_arena *arena, const char *base, const char *path)
{
    if (tf_is_postgres(path))
        return tf_arena_string(arena, path);
    if (tf_is_s3(path) || (tf_is_s3(base) && path[0] != '/'))
        return join_url(arena, base, path);
    char *joined = tf_arena_printf(arena, "%s/%s", path[0] == '/' ? "" : base, path);
    if (joined == NULL)
        return NULL;
    char *end = joined;
    for (const char *part = joined; *(part += strspn(part, "/")) != '\0';) {
        tiffin_text name = {part, strcspn(part, "/")};
        part += name.size;
        if (tf_text_is(name, "..")) {
            while (end > joined && *--end != '/')
                continue;
        } else if (!tf_text_is(name, ".")) {
            *end++ = '/';
            memmove(end, name.data, name.size);
            end += name.size;
        }
    }
    end[end == joined] = '\0';
    return joined;
}

tiffin_status tf_path_absolute(tf_arena *arena, const char *path, char **out, tiffin_error *error)
{
    char here[PATH_MAX] = "/";
    if (path[0] != '/' && getcwd(here, sizeof here) == NULL)
        return tf_fail_errno(error, "cannot find the working directory");
    *out = tf_path_join(arena, here, path);
    return *out ? TIFFIN_OK : tf_no_memory(error);
}

char *tf_path_real(tf_arena *arena, const char *path)
{
    char known[PATH_MAX], real[PATH_MAX];
    snprintf(known, sizeof known, "%s", path[0] == '/' ? path : "");
    for (char *slash; known[0] != '\0'; *slash = '\0') {
        if (realpath(known, real) != NULL)
            return tf_path_join(arena, real, path + strlen(known) + (path[strlen(known)] == '/'));
        if (errno == ENOMEM)
            return NULL;
        slash = strrchr(known, '/');
    }
    return tf_arena_string(arena, path);
}

char *tf_path_parent(tf_arena *arena, const char *path)
{
    if (!tf_is_s3(path))
        return tf_path_join(arena, path, "..");
    const char *slash = strrchr(path + strlen(TF_S3_SCHEME), '/');
    return tf_arena_copy(arena, path, slash ? (size_t)(slash - path) : strlen(path));
}

const char *tf_path_within(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

bool tf_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool tf_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool tf_is_regular_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool tf_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    if (tf_is_s3(a) || tf_is_s3(b))
        return strcmp(a, b) == 0;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static tiffin_status make_folder_in(const char *parent, const char *path, tiffin_error *error)
{
    /* Whoever made it may have been killed, or have failed, before its name was safe. */
    if (tf_is_folder(path))
        return access(parent, R_OK | W_OK) == 0 ? tf_file_sync(parent, error) : TIFFIN_OK;
    TF_TRY(tf_make_folders(parent, error));
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && tf_is_folder(path)))
        return tf_fail_errno(error, "cannot make the folder %s", path);
    return tf_file_sync(parent, error);
}

tiffin_status tf_make_folders(const char *path, tiffin_error *error)
{
    tf_arena arena = {0};
    const char *parent = tf_path_parent(&arena, path);
    tiffin_status status = parent ? make_folder_in(parent, path, error) : tf_no_memory(error);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_file_read(const char *path, size_t limit, tf_arena *arena, tiffin_text *out,
                           tiffin_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL && errno == ENOENT)
        return tf_fail(error, TIFFIN_NOT_FOUND, "there is no file %s", path);
    if (file == NULL)
        return tf_fail_errno(error, "cannot open %s", path);
    tf_buffer contents = {0};
    char block[8192];
    for (size_t got; contents.size <= limit && (got = fread(block, 1, sizeof block, file)) > 0;)
        tf_buffer_add(&contents, block, got);
    tiffin_status status = ferror(file) ? tf_fail_errno(error, "cannot read %s", path) : TIFFIN_OK;
    fclose(file);
    out->size = contents.size;
    out->data = tf_buffer_to_arena(&contents, arena);
    if (status == TIFFIN_OK && out->size > limit)
        return tf_invalid(error, "%s is larger than the limit of %zu bytes", path, limit);
    return status == TIFFIN_OK && out->data == NULL ? tf_no_memory(error) : status;
}

tiffin_status tf_file_sync(const char *path, tiffin_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    tiffin_status status =
        file >= 0 && fsync(file) == 0 ? TIFFIN_OK : tf_fail_errno(error, "cannot sync %s", path);
    if (file >= 0)
        close(file);
    return status;
}

tiffin_status tf_file_publish(const char *draft, const char *path, tiffin_error *error)
{
    TF_TRY(tf_file_sync(draft, error));
    if (rename(draft, path) != 0)
        return tf_fail_errno(error, "cannot write %s", path);
    tf_arena arena = {0};
    const char *parent = tf_path_parent(&arena, path);
    tiffin_status status = parent ? tf_file_sync(parent, error) : tf_no_memory(error);
    tf_arena_free(&arena);
    return status;
}

tiffin_status tf_file_write(const char *path, tiffin_text bytes, tiffin_error *error)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.%d.tmp", path, (int)gettid());
    FILE *file = fopen(draft, "wbe");
    if (file == NULL)
        return tf_fail_errno(error, "cannot write %s", path);
    bool written = fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    tiffin_status status = fclose(file) == 0 && written
                               ? tf_file_publish(draft, path, error)
                               : tf_fail_errno(error, "cannot write %s", path);
    if (status != TIFFIN_OK)
        unlink(draft);
    return status;
}

tiffin_status tf_folder_sweep(const char *path, bool (*keep)(void *context, const char *name),
                              void *context, uint64_t *files, uint64_t *bytes, tiffin_error *error)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return errno == ENOENT ? TIFFIN_OK
                               : tf_fail_errno(error, "cannot read the folder %s", path);
    tiffin_status status = TIFFIN_OK;
    for (struct dirent *entry; status == TIFFIN_OK && (entry = readdir(folder)) != NULL;) {
        struct stat info;
        if (fstatat(dirfd(folder), entry->d_name, &info, 0) != 0 || !S_ISREG(info.st_mode) ||
            (keep != NULL && keep(context, entry->d_name)))
            continue;
        if (unlinkat(dirfd(folder), entry->d_name, 0) != 0)
            status = tf_fail_errno(error, "cannot remove %s/%s", path, entry->d_name);
        *files += 1;
        *bytes += (uint64_t)info.st_size;
    }
    /* A power cut must not bring back what was erased, by this sweep or by one that was killed. */
    if (status == TIFFIN_OK && fsync(dirfd(folder)) != 0)
        status = tf_fail_errno(error, "cannot sync %s", path);
    closedir(folder);
    return status;
}

enum { BEACON_SIZE = TF_BEACON_WORDS * sizeof(tf_beacon) };

tiffin_status tf_beacon_open(const char *path, tf_beacon **out, tiffin_error *error)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return tf_fail_errno(error, "cannot open %s", path);
    /* Allocating the block now means that a full disk is an error here, not a signal later. */
    void *map = MAP_FAILED;
    if ((errno = posix_fallocate(file, 0, BEACON_SIZE)) == 0)
        map = mmap(NULL, BEACON_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *out = map != MAP_FAILED && tf_guard_mapping(map, BEACON_SIZE, file) ? map : NULL;
    if (*out != NULL)
        return TIFFIN_OK;
    tiffin_status status =
        map == MAP_FAILED ? tf_fail_errno(error, "cannot map %s", path) : tf_no_memory(error);
    if (map != MAP_FAILED)
        munmap(map, BEACON_SIZE);
    close(file);
    return status;
}

void tf_beacon_close(tf_beacon *beacon)
{
    tf_unmap_file((void *)beacon, BEACON_SIZE);
}
