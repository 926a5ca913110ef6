/* Reads vectors as bench_read_vector does, by a prepared statement that takes the id and gives one
 * row of doubles.
 *
 *     bench_read_mariadb SOCKET USER STATEMENT ENTITIES READS */
#include <mariadb/mysql.h>

#include <string.h>

#include "reads.h"

enum { FEATURES_MAX = 16 };

typedef struct {
    MYSQL_STMT *statement;
    int64_t id;
    double features[FEATURES_MAX];
    unsigned feature_count;
} query;

static double read_row(void *context, int64_t id)
{
    query *q = context;
    q->id = id;
    need(mysql_stmt_execute(q->statement) == 0 && mysql_stmt_fetch(q->statement) == 0 &&
             mysql_stmt_fetch(q->statement) == MYSQL_NO_DATA,
         mysql_stmt_error(q->statement));
    return q->features[q->feature_count - 1];
}

static void prepare(query *q, MYSQL *connection, const char *sql)
{
    q->statement = mysql_stmt_init(connection);
    need(q->statement, mysql_error(connection));
    need(mysql_stmt_prepare(q->statement, sql, strlen(sql)) == 0, mysql_stmt_error(q->statement));
    q->feature_count = mysql_stmt_field_count(q->statement);
    need(q->feature_count > 0 && q->feature_count <= FEATURES_MAX, "too few or too many columns");

    MYSQL_BIND id = {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &q->id}, results[FEATURES_MAX];
    for (unsigned i = 0; i < FEATURES_MAX; i++)
        results[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_DOUBLE, .buffer = &q->features[i]};
    need(!mysql_stmt_bind_param(q->statement, &id) &&
             !mysql_stmt_bind_result(q->statement, results),
         mysql_stmt_error(q->statement));
}

int main(int argc, char **argv)
{
    need(argc == 6, "usage: bench_read_mariadb SOCKET USER STATEMENT ENTITIES READS");
    MYSQL *connection = mysql_init(NULL);
    need(connection, "out of memory");
    need(mysql_real_connect(connection, "localhost", argv[2], NULL, "bench", 0, argv[1], 0),
         mysql_error(connection));
    query q = {0};
    prepare(&q, connection, argv[3]);
    measure(read_row, &q, strtoull(argv[4], NULL, 10), strtoull(argv[5], NULL, 10));
    mysql_stmt_close(q.statement);
    mysql_close(connection);
    return EXIT_SUCCESS;
}
