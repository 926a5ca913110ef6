#include "cli/table.h"

#include "cli/command.h"
#include "cli/print.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { GUTTER = 2 };

void tf_table_begin(tf_table *table, const char *heading)
{
    table->rows = tf_must(open_memstream(&table->text, &table->size));
    if (heading)
        fprintf(table->rows, "%s\n", heading);
}

/* The width of each column, for the caller to free. */
static size_t *measure(const char *cell)
{
    size_t *widths = NULL, count = 0, column = 0;
    while (*cell) {
        if (column == count) {
            widths = tf_must(reallocarray(widths, ++count, sizeof *widths));
            widths[column] = 0;
        }
        size_t size = strcspn(cell, "\t\n"), width = tf_print_width(cell, size);
        widths[column] = MAX(widths[column], width);
        column = cell[size] == '\t' ? column + 1 : 0;
        cell += size + 1;
    }
    return widths;
}

void tf_table_print(tf_table *table)
{
    const char *cell = tf_must(fclose(table->rows) == 0 ? table->text : NULL);
    size_t *widths = measure(cell);
    /* Padding is owed until more text follows, so that no line ends in spaces. */
    size_t column = 0, owed = 0;
    while (widths && *cell) {
        size_t size = strcspn(cell, "\t\n");
        if (size > 0) {
            printf("%*s%.*s", (int)owed, "", (int)size, cell);
            owed = 0;
        }
        owed += widths[column++] - tf_print_width(cell, size) + GUTTER;
        if (cell[size] == '\n') {
            putchar('\n');
            column = owed = 0;
        }
        cell += size + 1;
    }
    free(widths);
    free(table->text);
}
