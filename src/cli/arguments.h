/* Reads a command line: tiffin [FLAGS] VERB [FLAGS and OPERANDS]. */
#ifndef TF_CLI_ARGUMENTS_H
#define TF_CLI_ARGUMENTS_H

#include "cli/command.h"

/* Allowed before the verb, and after it unless the verb has its own use for the letter. */
extern const tf_flag tf_global_flags[];

/* Fills in the call's command, settings and operands. With no verb, the command is NULL. */
tiffin_status tf_arguments_read(tf_call *call, int argc, char **argv, tiffin_error *error);

#endif
