#include "offline/proofread.h"

#include <float.h>
#include <stdio.h>
#include <zlib.h>

#include "base/digits.h"
#include "base/number.h"
#include "base/text.h"

enum {
    BLOCK_SIZE = 128 << 10,
    FOOT_ROWS = 8,
    FOOT_SIZE = 32,
    VALUE_SIZE_MAX = 16 << 20,
    ROWS_READ_AHEAD = 8192, /* DuckDB parses whole chunks, whatever a query's LIMIT. */
};

/* ---- A pass over a file ---- */

typedef struct pass pass;
struct pass {
    /* Returns how much it has dealt with. The rest comes again, with more behind it. */
    size_t (*take)(pass *self, tiffin_text text, bool is_last);
    bool has_enough, has_ended;
    tf_buffer made; /* For the copy. */
    tf_buffer tail; /* The end of what it has read: a block or more. */
};

static tiffin_status read_block(gzFile in, tf_buffer *text, bool *is_last, tiffin_error *error)
{
    char *place = tf_buffer_reserve(text, BLOCK_SIZE);
    if (place == NULL)
        return tf_no_memory(error);
    int size = gzread(in, place, BLOCK_SIZE), problem;
    gzerror(in, &problem);
    if (problem == Z_ERRNO)
        return tf_fail_errno(error, "it could not be read through");
    if (problem == Z_MEM_ERROR)
        return tf_no_memory(error);
    if (problem != Z_OK)
        return tf_invalid(error, "its gzip data %s; copy or compress it again",
                          problem == Z_BUF_ERROR ? "is cut short" : "is damaged");
    text->size += (size_t)size;
    *is_last = size < BLOCK_SIZE;
    return TIFFIN_OK;
}

static tiffin_status run_over(tf_engine *engine, gzFile in, pass *p, FILE *copy, tf_buffer *text,
                              tiffin_error *error)
{
    for (; !p->has_ended && !p->has_enough; tf_buffer_clear(&p->made)) {
        TF_TRY(tf_task_check(engine->task, error));
        size_t left_over = text->size;
        TF_TRY(read_block(in, text, &p->has_ended, error));
        if (!p->has_ended)
            tf_buffer_clear(&p->tail);
        tf_buffer_add(&p->tail, text->data + left_over, text->size - left_over);
        size_t taken = p->take(p, (tiffin_text){text->data, text->size}, p->has_ended);
        memmove(text->data, text->data + taken, text->size -= taken);
        if (text->size > VALUE_SIZE_MAX)
            return tf_invalid(error, "it has a value of over %d MiB; use Parquet for such rows",
                              VALUE_SIZE_MAX >> 20);
        TF_TRY(tf_buffer_status(&p->made, error));
        if (copy != NULL && p->made.size > 0 &&
            (fwrite(p->made.data, p->made.size, 1, copy) != 1 || fflush(copy) != 0))
            return tf_fail_errno(error, "cannot keep a copy of it in the state folder");
    }
    return TIFFIN_OK;
}

/* Keeps how each of the last rows starts, but for empty cells, which one comma stands for. */
static tiffin_status note_foot(tf_file *file, const tf_buffer *tail, tf_arena *arena,
                               tiffin_error *error)
{
    TF_TRY(tf_buffer_status(tail, error));
    tf_buffer foot = {0};
    size_t start = 0, end = tail->size, rows = 0;
    bool has_value = false, is_indented = false;
    for (size_t i = tail->size + 1; i-- > 0 && rows < FOOT_ROWS;) {
        const char *c = i > 0 ? &tail->data[i - 1] : "\n";
        if (*c == '\n' || *c == '\r') {
            if (has_value)
                tf_buffer_printf(&foot, "%s%.*s\n", is_indented ? "," : "",
                                 (int)TF_MIN(end - start, FOOT_SIZE), tail->data + start);
            rows += has_value;
            has_value = false;
            end = i - (i > 0);
        } else if (strchr("\t ,;|\"", *c) != NULL) {
            is_indented |= *c != ' ' && *c != '"';
        } else {
            start = i - 1;
            has_value = true;
            is_indented = false;
        }
    }
    file->foot = tf_buffer_to_arena(&foot, arena);
    return file->foot ? TIFFIN_OK : tf_no_memory(error);
}

/* zlib passes a file that is not compressed through as it is. `copy` may be NULL. */
static tiffin_status run(tf_engine *engine, tf_file *file, pass *p, FILE *copy, tf_arena *arena,
                         tiffin_error *error)
{
    tf_buffer text = {0};
    gzFile in = gzopen(tf_file_on_disk(file), "rbe");
    tiffin_status status = in ? run_over(engine, in, p, copy, &text, error)
                              : tf_fail_errno(error, "it could not be opened");
    if (status == TIFFIN_OK && p->has_ended)
        status = note_foot(file, &p->tail, arena, error);
    gzclose(in);
    tf_buffer_free(&p->tail);
    tf_buffer_free(&text);
    tf_buffer_free(&p->made);
    return status;
}

static tiffin_status mend(tf_engine *engine, tf_file *file, pass *p, tf_arena *arena,
                          tiffin_error *error)
{
    const char *path;
    TF_TRY(tf_stand_in_name(engine, file, "", arena, &path, error));
    FILE *copy = fopen(path, "we");
    if (copy == NULL)
        return tf_fail_errno(error, "cannot keep a copy of it in the state folder");
    tiffin_status status = run(engine, file, p, copy, arena, error);
    fclose(copy);
    TF_TRY(status);
    file->mended = path;
    file->lines_proofread = SIZE_MAX;
    return TIFFIN_OK;
}

/* ---- CSV ---- */

enum { LF = 1, CR = 2, CRLF = 4 };

static bool is_space(char c)
{
    return c == ' ' || c == '\t';
}

/* Looks for the need to mend. It is quick for not minding quotes, which can only make it cautious.
 */
typedef struct {
    pass base;
    size_t lines_left;
    unsigned endings;      /* The kinds seen. */
    bool spaces, nonspace; /* In the line so far. */
    bool is_untidy;
} line_check;

static const char *find_or_end(const char *at, const char *end, char wanted)
{
    const char *found = memchr(at, wanted, (size_t)(end - at));
    return found ? found : end;
}

static size_t check_lines(pass *base, tiffin_text text, bool is_last)
{
    line_check *c = (line_check *)base;
    /* A CR at the end may be half of a line ending. */
    text.size -= !is_last && text.data[text.size - 1] == '\r';
    const char *at = text.data, *end = text.data + text.size;
    const char *lf = find_or_end(at, end, '\n'), *cr = find_or_end(at, end, '\r');
    while (at < end) {
        const char *stop = TF_MIN(lf, cr);
        for (; at < stop && !c->nonspace; at++)
            *(is_space(*at) ? &c->spaces : &c->nonspace) = true;
        if (stop == end)
            break;
        unsigned ending = stop == lf ? LF : lf == cr + 1 && lf < end ? CRLF : CR;
        c->endings |= ending;
        c->is_untidy |= c->endings != ending || (c->spaces && !c->nonspace);
        c->lines_left -= c->nonspace && c->lines_left > 0;
        c->spaces = c->nonspace = false;
        at = stop + 1 + (ending == CRLF);
        lf = lf < at ? find_or_end(at, end, '\n') : lf;
        cr = cr < at ? find_or_end(at, end, '\r') : cr;
    }
    c->is_untidy |= is_last && c->spaces && !c->nonspace;
    base->has_enough = c->is_untidy || c->lines_left == 0;
    return text.size;
}

/* Outside quotes, it ends every line with LF and empties those that have only spaces. So the lines
 * keep their numbers. */
typedef struct {
    pass base;
    enum { AT_LINE, AT_FIELD, IN_FIELD, IN_QUOTES, AFTER_QUOTE } place;
    bool after_cr;
} line_mending;

static size_t mend_lines(pass *base, tiffin_text text, bool is_last)
{
    line_mending *m = (line_mending *)base;
    size_t taken = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        bool quoted = m->place == IN_QUOTES, ends_line = !quoted && (c == '\n' || c == '\r');
        if (m->place == AT_LINE && is_space(c))
            continue;
        if (!ends_line)
            tf_buffer_add(&base->made, text.data + taken, i + 1 - taken);
        else if (c == '\r' || !m->after_cr || taken < i)
            tf_buffer_char(&base->made, '\n');
        taken = i + 1;
        m->after_cr = c == '\r';
        if (ends_line)
            m->place = AT_LINE;
        else if (c == '"' && m->place != IN_FIELD)
            m->place = quoted ? AFTER_QUOTE : IN_QUOTES;
        else if (!quoted && (c == ',' || c == ';' || c == '\t' || c == '|'))
            m->place = AT_FIELD;
        else if (!quoted && c != ' ')
            m->place = IN_FIELD;
    }
    return is_last ? text.size : taken;
}

tiffin_status tf_proofread_csv(tf_engine *engine, tf_file *file, size_t rows, tf_arena *arena,
                               tiffin_error *error)
{
    size_t lines = rows > 0 ? rows + ROWS_READ_AHEAD : SIZE_MAX;
    line_check check = {{check_lines}, lines};
    if (file->lines_proofread >= lines)
        return TIFFIN_OK;
    TF_TRY(run(engine, file, &check.base, NULL, arena, error));
    if (check.is_untidy)
        return mend(engine, file, &(line_mending){{mend_lines}}.base, arena, error);
    file->lines_proofread = check.lines_left > 0 ? SIZE_MAX : lines;
    return TIFFIN_OK;
}

/* ---- JSON ---- */

typedef struct {
    pass base;
    bool copies;
    size_t depth, row_depth; /* A row's members are 1 deep, or 2 in a file that is one array. */
    tf_buffer member;        /* The text so far of one that is a list or an object. */
    bool is_long;            /* It has a long number. */
    bool long_numbers, long_integers;
} number_check;

static void see_number(number_check *c, tiffin_text token)
{
    int64_t integer;
    if (tf_parse_integer(token, &integer)) {
        c->long_integers |= tf_integer_outgrows_double(integer);
    } else if (tf_number_outgrows_double(token)) {
        c->is_long = c->long_numbers = true;
        c->long_integers |= memchr(token.data, '.', token.size) == NULL;
    }
}

static void copy_token(number_check *c, tiffin_text token)
{
    char first = token.data[0];
    if (c->row_depth == 0 && (first == '[' || first == '{'))
        c->row_depth = first == '[' ? 2 : 1;
    c->depth += first == '[' || first == '{';
    c->depth -= first == ']' || first == '}';
    if (c->depth <= c->row_depth || (unsigned char)first > ' ')
        tf_buffer_add(&c->member, token.data, token.size);
    c->base.made.failed |= c->member.failed;
    if (c->depth > c->row_depth)
        return;
    if (c->is_long)
        tf_json_write_string(&c->base.made, (tiffin_text){c->member.data, c->member.size});
    else
        tf_buffer_add(&c->base.made, c->member.data, c->member.size);
    tf_buffer_clear(&c->member);
    c->is_long = false;
}

static size_t check_numbers(pass *base, tiffin_text text, bool is_last)
{
    number_check *c = (number_check *)base;
    size_t taken = 0;
    while (taken < text.size) {
        tiffin_text token = tf_json_token((tiffin_text){text.data + taken, text.size - taken});
        if (taken + token.size == text.size && !is_last)
            break;
        taken += token.size;
        if (token.size > DBL_DIG && token.data[0] != '"')
            see_number(c, token);
        if (c->copies)
            copy_token(c, token);
    }
    return taken;
}

tiffin_status tf_proofread_json(tf_engine *engine, tf_file *file, tf_arena *arena,
                                bool *long_integers, tiffin_error *error)
{
    number_check check = {{check_numbers}}, copying = {{check_numbers}, .copies = true};
    TF_TRY(run(engine, file, &check.base, NULL, arena, error));
    *long_integers = check.long_integers;
    tiffin_status status =
        check.long_numbers ? mend(engine, file, &copying.base, arena, error) : TIFFIN_OK;
    tf_buffer_free(&copying.member);
    return status;
}
