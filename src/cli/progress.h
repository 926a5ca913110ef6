/* One line of progress on the terminal, and the signals that stop long work. */
#ifndef TF_CLI_PROGRESS_H
#define TF_CLI_PROGRESS_H

#include <tiffin.h>

/* From now on, the first SIGINT or SIGTERM makes the callback stop the work, and a second ends the
 * process at once. With `draw`, progress shows on standard error if that is a terminal. */
tiffin_progress tf_progress_begin(bool draw);

/* Takes the line away. Call it before printing anything else. */
void tf_progress_erase(void);

/* The signal that asked to stop, or 0. */
int tf_progress_signal(void);

#endif
