#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/task.h"

/* Reads "LIMIT" or "QUOTA PERIOD" from a cgroup's file. "max" and -1 mean no limit. */
static double read_limit(tf_arena *arena, const char *folder, const char *name)
{
    tiffin_error ignored;
    tiffin_text text;
    const char *path = tf_path_join(arena, folder, name);
    if (path == NULL || tf_file_read(path, 256, arena, &text, &ignored) != TIFFIN_OK)
        return INFINITY;
    char *rest;
    double limit = (double)strtoll(text.data, &rest, 10), period = (double)strtoll(rest, NULL, 10);
    return limit > 0 ? limit / TF_MAX(period, 1) : INFINITY;
}

/* The tightest such limit on this process's cgroup and those above it. `version_1` is that file
 * where a container mounts the older hierarchy. */
static double cgroup_limit(const char *name, const char *version_1)
{
    static const char root[] = "/sys/fs/cgroup";
    tf_arena arena = {0};
    tiffin_error ignored;
    tiffin_text groups;
    double limit = read_limit(&arena, root, version_1 ? version_1 : name);
    if (tf_file_read("/proc/self/cgroup", 65536, &arena, &groups, &ignored) == TIFFIN_OK) {
        const char *line = strstr(groups.data, "0::/");
        char *folder =
            line ? tf_arena_printf(&arena, "%s%.*s", root, (int)strcspn(line + 3, "\n"), line + 3)
                 : NULL;
        for (; folder && strlen(folder) >= strlen(root); folder = tf_path_parent(&arena, folder))
            limit = fmin(limit, read_limit(&arena, folder, name));
    }
    tf_arena_free(&arena);
    return limit;
}

size_t tf_machine_cores(void)
{
    cpu_set_t allowed;
    double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)fmax(1, ceil(fmin(cores, cgroup_limit("cpu.max", NULL))));
}

size_t tf_machine_memory(void)
{
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0)
        memory = fmin(memory, (double)address_space.rlim_cur);
    return (size_t)fmin(memory, cgroup_limit("memory.max", "memory/memory.limit_in_bytes"));
}
