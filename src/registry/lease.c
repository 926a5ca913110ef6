/* A lease is a lock on a file, which the kernel gives up when its holder dies. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "registry/database.h"

tiffin_status tf_lease_take(tf_registry *registry, const char *view, tf_task *task, tf_lease *out,
                            tiffin_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64, registry->lease_folder,
             view ? tf_hash(view, strlen(view)) : 0);
    TF_TRY(tf_registry_make_folder(registry, error));
    *out = (tf_lease){open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666), true};
    if (out->file < 0) {
        out->held = false;
        return tf_fail_errno(error, "cannot open %s", path);
    }
    tiffin_status status = TIFFIN_OK;
    while (status == TIFFIN_OK && flock(out->file, LOCK_EX | LOCK_NB) != 0) {
        status = errno == EWOULDBLOCK ? tf_task_check(task, error)
                                      : tf_fail_errno(error, "cannot lock %s", path);
        tf_task_stage(task, 0, "Waiting for other work on %s", view ? view : "the definitions");
        usleep(5000);
    }
    if (status != TIFFIN_OK)
        tf_lease_release(out);
    return status;
}

void tf_lease_release(tf_lease *lease)
{
    if (!lease->held)
        return;
    /* Closing is not enough if a child of a fork has a copy of the descriptor. */
    flock(lease->file, LOCK_UN);
    close(lease->file);
    lease->held = false;
}
