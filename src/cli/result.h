/* Hands over a training set, or the rows of a view. */
#ifndef TF_CLI_RESULT_H
#define TF_CLI_RESULT_H

#include "cli/command.h"

/* clang-format off */
#define TF_OUTPUT_FLAG {"output", 'o', "FILE", "Write a .parquet, .csv or .jsonl file"}
/* clang-format on */

/* Writes the file that -o names; or else prints the first rows as a table, or all as JSON. */
tiffin_status tf_result_deliver(const tf_call *call, tiffin_training *training, bool as_json,
                                tiffin_error *error);

#endif
