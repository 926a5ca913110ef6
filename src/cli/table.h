/* A table with aligned columns. Write to `rows` with a tab between cells and a newline after each
 * row, passing users' text through print.h, which leaves neither in it. */
#ifndef TF_CLI_TABLE_H
#define TF_CLI_TABLE_H

#include <stdio.h>

typedef struct {
    FILE *rows;
    char *text;
    size_t size;
} tf_table;

/* `heading` is the first row without its newline, or NULL. */
void tf_table_begin(tf_table *table, const char *heading);

/* Prints the table to standard output, and frees it. */
void tf_table_print(tf_table *table);

#endif
