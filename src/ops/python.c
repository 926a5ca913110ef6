#include "ops/python.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/time.h"

enum { CHILD_SOCKET = 3, EXIT_NO_PACKAGE = 86 };

/* Does what -m does, without putting the working directory first on the path. Python's own flags
 * for that are either too new (-P) or also drop PYTHONPATH and the user's packages (-I). */
static const char launcher[] = "import sys; sys.path[:1] = filter(None, sys.path[:1]); "
                               "import importlib.util, runpy; "
                               "importlib.util.find_spec('tiffin') or sys.exit(86); "
                               "runpy.run_module(sys.argv.pop(1), run_name='__main__')";

static const char *interpreter_of(const tf_python *python)
{
    const char *chosen = python->interpreter ? python->interpreter : getenv("TIFFIN_PYTHON");
    return chosen != NULL && chosen[0] != '\0' ? chosen : "python3";
}

/* Returns an errno, or 0. */
static int spawn(tf_python *python, int socket, char *const *command)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (python->detached ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int failure = posix_spawn_file_actions_adddup2(&files, socket, CHILD_SOCKET);
    if (failure == 0)
        failure = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (failure == 0)
        failure = posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    if (failure == 0)
        failure = posix_spawnp(&python->pid, command[0], &files, &attributes, command, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static tiffin_status connect_child(tf_python *python, char *const *command, tiffin_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tf_fail_errno(error, "cannot make a socket for Python");
    int failure = spawn(python, ends[1], command);
    close(ends[1]);
    python->socket = ends[0];
    if (failure == 0)
        return TIFFIN_OK;
    close(ends[0]);
    python->pid = 0;
    errno = failure;
    tf_error_set_errno(error, "cannot start Python as '%s'", command[0]);
    return tf_fail_with(error, "; set TIFFIN_PYTHON to a Python that has the tiffin package");
}

tiffin_status tf_python_start(tf_python *python, const char *module, const char *const *arguments,
                              size_t count, tiffin_error *error)
{
    const char *head[] = {interpreter_of(python), "-c", launcher, module, "3"}, *end = NULL;
    tf_buffer command = {0};
    tf_buffer_add(&command, (const void *)head, sizeof head);
    tf_buffer_add(&command, (const void *)arguments, count * sizeof *arguments);
    tf_buffer_add(&command, (const void *)&end, sizeof end);
    tiffin_status status = tf_buffer_status(&command, error);
    /* A fork that inherited the child's end of the socket would hide the child's death. */
    tf_fork_hold();
    if (status == TIFFIN_OK)
        status = connect_child(python, TF_ITEMS(&command, char *), error);
    tf_fork_release();
    tf_buffer_free(&command);
    return status;
}

static void collect(tf_python *python, int options)
{
    pid_t found;
    python->ending = 0;
    while ((found = waitpid(python->pid, &python->ending, options)) < 0 && errno == EINTR)
        continue;
    /* An error means that the host program collects children itself. */
    if (found != 0) {
        close(python->socket);
        python->pid = 0;
    }
}

void tf_python_reap(tf_python *python)
{
    if (python->pid != 0)
        collect(python, WNOHANG);
}

void tf_python_stop(tf_python *python, int64_t patience)
{
    if (python->pid != 0)
        shutdown(python->socket, SHUT_RDWR);
    int64_t deadline = tf_steady_now() + patience;
    for (tf_python_reap(python); python->pid != 0; tf_python_reap(python)) {
        if (tf_steady_now() >= deadline) {
            kill(python->detached ? -python->pid : python->pid, SIGKILL);
            collect(python, 0);
            return;
        }
        poll(NULL, 0, 1);
    }
}

tiffin_status tf_python_explain(const tf_python *python, tiffin_status status, tiffin_error *error)
{
    const char *interpreter = interpreter_of(python);
    if (WIFSIGNALED(python->ending))
        return tf_fail(error, status, "Python (%s) was ended by signal %d (%s)", interpreter,
                       WTERMSIG(python->ending), strsignal(WTERMSIG(python->ending)));
    if (WEXITSTATUS(python->ending) == EXIT_NO_PACKAGE)
        return tf_fail(error, TIFFIN_IO,
                       "'%s' lacks the tiffin package, which Python definitions and functions "
                       "need; install it there, or set TIFFIN_PYTHON to a Python that has it",
                       interpreter);
    return tf_fail(error, status,
                   "Python (%s) exited with status %d before it answered; see its output",
                   interpreter, WEXITSTATUS(python->ending));
}

int64_t tf_steady_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TF_SECOND + now.tv_nsec;
}

/* Moves all of `size` bytes, out for POLLOUT and in for POLLIN. */
static tf_passage transfer(const tf_channel *channel, short direction, char *data, size_t size)
{
    while (size > 0) {
        ssize_t moved = direction == POLLOUT
                            ? send(channel->socket, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                            : recv(channel->socket, data, size, MSG_DONTWAIT);
        if (moved > 0) {
            data += moved;
            size -= (size_t)moved;
            continue;
        }
        if (moved == 0 || (errno != EAGAIN && errno != EINTR))
            return TF_HUNG_UP;
        if ((channel->deadline != 0 && tf_steady_now() >= channel->deadline) ||
            (channel->task != NULL && channel->task->cancelled))
            return TF_GAVE_UP;
        bool watchful = channel->deadline != 0 || channel->task != NULL;
        poll(&(struct pollfd){channel->socket, direction}, 1, watchful ? 50 : -1);
    }
    return TF_PASSED;
}

void tf_message_begin(tf_buffer *message)
{
    tf_buffer_clear(message);
    tf_buffer_add(message, &(uint64_t){0}, sizeof(uint64_t));
}

tf_passage tf_channel_send(const tf_channel *channel, tf_buffer *message)
{
    if (message->failed)
        return TF_NO_ROOM;
    uint64_t size = message->size - sizeof size;
    memcpy(message->data, &size, sizeof size);
    return transfer(channel, POLLOUT, message->data, message->size);
}

tf_passage tf_channel_receive(const tf_channel *channel, tf_arena *arena, tiffin_text *out)
{
    uint64_t size = 0;
    tf_passage passage = transfer(channel, POLLIN, (char *)&size, sizeof size);
    if (passage != TF_PASSED)
        return passage;
    char *data = tf_arena_alloc(arena, size);
    *out = (tiffin_text){data, size};
    return data != NULL ? transfer(channel, POLLIN, data, size) : TF_NO_ROOM;
}
