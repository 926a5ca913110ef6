/* A module of the tiffin package, run as a child process, and the messages that pass to and from
 * it. The child finds its end of a socket at descriptor 3. A message is a u64 size, then bytes. */
#ifndef TF_OPS_PYTHON_H
#define TF_OPS_PYTHON_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/task.h"

typedef struct {
    const char *interpreter; /* NULL means $TIFFIN_PYTHON, then python3 on the PATH. */
    bool detached;           /* In a process group of its own, out of the reach of Ctrl-C. */

    pid_t pid; /* 0 when nothing is running. */
    int socket;
    int ending; /* How the last process ended, as waitpid says it. */
} tf_python;

/* Like `python -m module 3 arguments...`, but nothing in the working directory can stand in for a
 * package. What the child prints goes to this process's standard error. */
tiffin_status tf_python_start(tf_python *python, const char *module, const char *const *arguments,
                              size_t count, tiffin_error *error);

/* Collects the process if it has ended. */
void tf_python_reap(tf_python *python);
/* Hangs up, gives the process `patience` nanoseconds to leave, then kills and collects it. */
void tf_python_stop(tf_python *python, int64_t patience);
/* Says why a process that has been stopped gave no answer. */
tiffin_status tf_python_explain(const tf_python *python, tiffin_status status, tiffin_error *error);

typedef struct {
    int socket;
    int64_t deadline; /* By tf_steady_now, or 0 for none. */
    tf_task *task;    /* If there is one, cancelling it ends the wait. */
} tf_channel;

typedef enum { TF_PASSED, TF_HUNG_UP, TF_GAVE_UP, TF_NO_ROOM } tf_passage;

int64_t tf_steady_now(void);

/* Empties `message`, but for the place where tf_channel_send writes the size. */
void tf_message_begin(tf_buffer *message);
tf_passage tf_channel_send(const tf_channel *channel, tf_buffer *message);
tf_passage tf_channel_receive(const tf_channel *channel, tf_arena *arena, tiffin_text *out);

#endif
