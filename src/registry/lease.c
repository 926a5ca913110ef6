/* A lease is a lock on a file, which the kernel gives up when its holder dies. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/time.h"
#include "registry/database.h"

tiffin_status tf_lease_file(const char *path, tf_task *task, tf_lease *out, tiffin_error *error)
{
    out->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    out->held = out->file >= 0;
    out->epoch = tf_fork_epoch;
    tiffin_status status = out->held ? TIFFIN_OK : tf_fail_errno(error, "cannot open %s", path);
    while (status == TIFFIN_OK && flock(out->file, LOCK_EX | LOCK_NB) != 0) {
        status = errno != EWOULDBLOCK ? tf_fail_errno(error, "cannot lock %s", path)
                 : task != NULL       ? tf_task_check(task, error)
                                      : TIFFIN_OK;
        usleep(5000);
    }
    if (status != TIFFIN_OK)
        tf_lease_release(out);
    return status;
}

bool tf_file_is_leased(int file)
{
    if (flock(file, LOCK_SH | LOCK_NB) != 0)
        return true;
    flock(file, LOCK_UN);
    return false;
}

tiffin_status tf_lease_take(tf_registry *registry, const char *view, tf_task *task, tf_lease *out,
                            tiffin_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64, registry->lease_folder,
             view ? tf_hash(view, strlen(view)) : 0);
    TF_TRY(tf_registry_make_folder(registry, error));
    tf_task_stage(task, 0, "Waiting for other work on %s", view ? view : "the definitions");
    return tf_lease_file(path, task, out, error);
}

void tf_lease_release(tf_lease *lease)
{
    if (!lease->held)
        return;
    /* Closing is not enough if the child of a fork has a copy of the descriptor. That child in turn
     * must leave its parent's lock alone. */
    if (lease->epoch == tf_fork_epoch)
        flock(lease->file, LOCK_UN);
    close(lease->file);
    lease->held = false;
}

/* ---- Pins: leases named for when they were taken ---- */

#define PIN_PREFIX "reader."

static char *pin_path(const tf_registry *registry, const tf_pin *pin, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s/" PIN_PREFIX "%" PRId64 ".%d", registry->lease_folder, pin->taken,
             (int)getpid());
    return out;
}

void tf_pin_take(tf_registry *registry, tf_pin *out)
{
    char path[PATH_MAX];
    *out = (tf_pin){.taken = tf_unique_now()};
    tf_lease_file(pin_path(registry, out, path), NULL, &out->lease, &(tiffin_error){0});
}

void tf_pin_release(tf_registry *registry, tf_pin *pin)
{
    char path[PATH_MAX];
    if (pin->lease.held)
        unlink(pin_path(registry, pin, path));
    tf_lease_release(&pin->lease);
}

uint64_t tf_pins_horizon(tf_registry *registry, const tf_pin *own)
{
    uint64_t horizon = TF_FOREVER;
    DIR *folder = opendir(registry->lease_folder);
    if (folder == NULL)
        return 0;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char path[PATH_MAX];
        if (!tf_starts_with(entry->d_name, PIN_PREFIX) ||
            tf_ends_with(pin_path(registry, own, path), entry->d_name))
            continue;
        int64_t taken = strtoll(entry->d_name + strlen(PIN_PREFIX), NULL, 10);
        int file = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (file < 0 ? errno != ENOENT : tf_file_is_leased(file))
            horizon = TF_MIN(horizon, (uint64_t)taken);
        else if (taken < tf_now() - 60 * TF_SECOND) /* A new one is not locked yet. */
            unlinkat(dirfd(folder), entry->d_name, 0);
        if (file >= 0)
            close(file);
    }
    closedir(folder);
    /* A change takes its time from the clock a little before it can be seen. */
    return horizon == TF_FOREVER ? horizon : horizon - TF_MIN(horizon, 60 * (uint64_t)TF_SECOND);
}
