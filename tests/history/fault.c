/* Preloaded into a process, this breaks it at its $FAULT_AT'th change to a file: with SIGKILL, or
 * if $FAULT is "full", by failing that write and all later ones. With neither, it prints the count.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_long changes;

static bool fails(bool needs_room)
{
    long count = ++changes;
    const char *at = getenv("FAULT_AT");
    const char *fault = getenv("FAULT");
    if (at == NULL || fault == NULL || count < strtol(at, NULL, 10))
        return false;
    if (strcmp(fault, "full") != 0)
        kill(getpid(), SIGKILL);
    errno = ENOSPC;
    return needs_room;
}

static bool is_file(int descriptor)
{
    struct stat about;
    return fstat(descriptor, &about) == 0 && (S_ISREG(about.st_mode) || S_ISDIR(about.st_mode));
}

#define WRAP(result, name, parameters, arguments, failure)                                         \
    result faulty_##name parameters __asm__(#name);                                                \
    result faulty_##name parameters                                                                \
    {                                                                                              \
        __typeof__(faulty_##name) *real = (__typeof__(faulty_##name) *)dlsym(RTLD_NEXT, #name);    \
        return (failure) ? -1 : real arguments;                                                    \
    }

WRAP(ssize_t, write, (int file, const void *data, size_t size), (file, data, size),
     is_file(file) && fails(true))
WRAP(ssize_t, pwrite, (int file, const void *data, size_t size, off_t at), (file, data, size, at),
     fails(true))
WRAP(ssize_t, pwrite64, (int file, const void *data, size_t size, off_t at), (file, data, size, at),
     fails(true))
WRAP(int, fsync, (int file), (file), fails(true))
WRAP(int, fdatasync, (int file), (file), fails(true))
WRAP(int, rename, (const char *from, const char *to), (from, to), fails(true))
WRAP(int, unlink, (const char *path), (path), fails(false))

__attribute__((destructor)) static void print_count(void)
{
    if (getenv("FAULT") == NULL)
        dprintf(STDOUT_FILENO, "%ld\n", changes);
}
