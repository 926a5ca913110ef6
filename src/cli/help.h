#ifndef TF_CLI_HELP_H
#define TF_CLI_HELP_H

#include "cli/command.h"

/* Prints a verb's help, or for NULL the program's. */
void tf_help_print(const tf_command *command);

#endif
