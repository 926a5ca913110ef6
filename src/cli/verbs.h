#ifndef TF_CLI_VERBS_H
#define TF_CLI_VERBS_H

#include "cli/command.h"

/* Every verb, in the order of the help, and then NULL. */
extern const tf_command *const tf_verbs[];

/* Fails with the nearest name, or with what to use in place of a verb that only Feast has. */
tiffin_status tf_verb_find(tf_call *call, const char *name, const tf_command **out,
                           tiffin_error *error);

#endif
