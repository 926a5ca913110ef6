#include "cli/print.h"

#include "cli/command.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

/* Returns the size of the first character, or 0 if it is not UTF-8. */
static size_t decode(const char *text, size_t size, wchar_t *out)
{
    if (isascii(*text)) {
        *out = (unsigned char)*text;
        return 1;
    }
    size_t used = mbrtowc(out, text, size, &(mbstate_t){0});
    return used <= size ? used : 0;
}

static bool is_harmless(wchar_t c)
{
    bool reorders_text = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return !iswcntrl((wint_t)c) && !reorders_text;
}

/* With `quoted`, the result is a JSON string, and so a YAML one. */
static void print_escaped(FILE *out, const char *text, size_t size, bool quoted)
{
    if (quoted)
        putc('"', out);
    for (const char *end = text + size; text < end;) {
        wchar_t c = 0;
        size_t used = decode(text, (size_t)(end - text), &c);
        if (used == 0)
            fprintf(out, "\\x%02x", (unsigned char)*text++);
        else if (c == '\n' || c == '\t')
            fputs(c == '\n' ? "\\n" : "\\t", out);
        else if (!is_harmless(c))
            fprintf(out, "\\u%04x", (unsigned)c);
        else if (quoted && (c == '"' || c == '\\'))
            fprintf(out, "\\%c", *text);
        else
            fwrite(text, 1, used, out);
        text += used;
    }
    if (quoted)
        putc('"', out);
}

void tf_print_text(FILE *out, const char *text)
{
    print_escaped(out, text, strlen(text), false);
}

size_t tf_print_width(const char *text, size_t size)
{
    size_t width = 0;
    for (const char *end = text + size; text < end;) {
        wchar_t c = '?';
        size_t used = decode(text, (size_t)(end - text), &c);
        int columns = wcwidth(c);
        width += columns < 0 ? 1 : (size_t)columns;
        text += used ? used : 1;
    }
    return width;
}

static void print_real(FILE *out, double real)
{
    char *text = NULL;
    tiffin_error error;
    tiffin_value_json(&(tiffin_value){TIFFIN_FLOAT64, .real = real}, &text, &error);
    fputs(tf_must(text), out);
    tiffin_free(text);
}

void tf_print_json(FILE *out, const json_t *value)
{
    const char *separator = "", *key;
    json_t *item;
    size_t i;
    if (json_is_string(value)) {
        print_escaped(out, json_string_value(value), json_string_length(value), true);
    } else if (json_is_real(value)) {
        print_real(out, json_real_value(value));
    } else if (json_is_array(value)) {
        putc('[', out);
        json_array_foreach (value, i, item) {
            fputs(i > 0 ? ", " : "", out);
            tf_print_json(out, item);
        }
        putc(']', out);
    } else if (json_is_object(value)) {
        putc('{', out);
        json_object_foreach ((json_t *)value, key, item) {
            fputs(separator, out);
            print_escaped(out, key, strlen(key), true);
            fputs(": ", out);
            tf_print_json(out, item);
            separator = ", ";
        }
        putc('}', out);
    } else {
        json_dumpf(value ? value : json_null(), out, JSON_ENCODE_ANY);
    }
}

void tf_print_cell(FILE *out, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && *text && strcmp(text, "null") != 0)
        print_escaped(out, text, json_string_length(value), false);
    else
        tf_print_json(out, value);
}

/* Whether every YAML reader takes the text for a string when it has no quotes. */
static bool is_plain(const char *text)
{
    static const char *const words[] = {"null", "true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-./() ", *c))
            return false;
    return (isalpha((unsigned char)*text) || *text == '/') && text[strlen(text) - 1] != ' ';
}

void tf_print_yaml_string(FILE *out, const char *text)
{
    print_escaped(out, text, strlen(text), !is_plain(text));
}

static bool is_nested(const json_t *value)
{
    return json_object_size(value) > 0 || json_array_size(value) > 0;
}

/* The first line is already indented. */
static void print_yaml(json_t *value, int indent)
{
    int pad = 0;
    const char *key;
    json_t *item;
    size_t i;
    json_array_foreach (value, i, item) {
        printf("%*s- ", i > 0 ? indent : 0, "");
        print_yaml(item, indent + 2);
    }
    json_object_foreach (value, key, item) {
        printf("%*s", pad, "");
        tf_print_yaml_string(stdout, key);
        if (is_nested(item))
            printf(":\n%*s", indent + 2, "");
        else
            fputs(": ", stdout);
        print_yaml(item, indent + 2);
        pad = indent;
    }
    if (is_nested(value))
        return;
    if (json_is_string(value))
        tf_print_yaml_string(stdout, json_string_value(value));
    else
        tf_print_json(stdout, value);
    putchar('\n');
}

void tf_print_document(json_t *object, bool as_json)
{
    if (as_json) {
        tf_print_json(stdout, object);
        putchar('\n');
    } else {
        print_yaml(object, 0);
    }
}

const char *tf_duration_text(double seconds, char out[static 64])
{
    static const struct {
        char letter;
        long long seconds;
    } units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}};
    char *end = out;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        long long count = (long long)seconds / units[i].seconds;
        if (count > 0)
            end += sprintf(end, "%lld%c", count, units[i].letter);
        seconds -= (double)(count * units[i].seconds);
    }
    if (seconds > 0 || end == out)
        sprintf(end, "%gs", seconds);
    return out;
}

static const char *const level_names[] = {"debug", "info", "warning", "error", "critical"};
static tf_log_level least_level = TF_WARNING;

bool tf_log_set_level(const char *name)
{
    for (tf_log_level level = TF_DEBUG; level <= TF_CRITICAL; level++)
        if (strcasecmp(name, level_names[level]) == 0) {
            least_level = level;
            return true;
        }
    return false;
}

void tf_log(tf_log_level level, const char *format, ...)
{
    if (level < least_level && level < TF_ERROR)
        return;
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    fflush(stdout);
    fprintf(stderr, "%s:", level_names[level]);
    /* A message may have lines, as a traceback does. Their indent shows where they belong. */
    const char *indent = " ";
    for (char *rest = message, *line; (line = strsep(&rest, "\n")); indent = "  ") {
        fputs(indent, stderr);
        tf_print_text(stderr, line);
        putc('\n', stderr);
    }
}

json_t *tf_json_take(char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    tiffin_free(text);
    return tf_must(value);
}

const char *tf_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
