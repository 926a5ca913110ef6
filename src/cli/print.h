/* Prints users' text and values so that they cannot move the cursor, or break a table's line. */
#ifndef TF_CLI_PRINT_H
#define TF_CLI_PRINT_H

#include <jansson.h>
#include <stdio.h>
#include <tiffin.h>

/* Control characters come out as \n, \t or \u001b, and bytes that are not UTF-8 as \xff. */
void tf_print_text(FILE *out, const char *text);

/* The columns that printable text takes on a terminal. */
size_t tf_print_width(const char *text, size_t size);

/* As JSON on one line. A float has the fewest digits that read back as itself. */
void tf_print_json(FILE *out, const json_t *value);

/* The same, but a string goes without quotes unless it could then be mistaken for null. */
void tf_print_cell(FILE *out, const json_t *value);

/* A string as a YAML scalar. */
void tf_print_yaml_string(FILE *out, const char *text);

/* An object as a YAML document on standard output, or as JSON. */
void tf_print_document(json_t *object, bool as_json);

/* Such as 1d12h. */
const char *tf_duration_text(double seconds, char out[static 64]);

typedef enum { TF_DEBUG, TF_INFO, TF_WARNING, TF_ERROR, TF_CRITICAL } tf_log_level;

/* Messages below the level are dropped; errors never are. False if no level has that name. */
bool tf_log_set_level(const char *name);

/* Writes a message to standard error, after all that was printed before it. */
__attribute__((format(printf, 2, 3))) void tf_log(tf_log_level level, const char *format, ...);

/* Parses JSON that the library gave, and frees the text. */
json_t *tf_json_take(char *text);

/* A member that is a string, or else "". */
const char *tf_member_text(const json_t *object, const char *key);

#endif
