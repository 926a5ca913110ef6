/* Types never bend: a cast gives the same value, or an error. */
#include <math.h>
#include <stdlib.h>

#include "model/value.h"
#include "support/store_rig.h"

#define TEXT(string)                                                                               \
    {                                                                                              \
        .kind = TIFFIN_STRING, .text = { string, sizeof(string) - 1 }                              \
    }
#define INTEGER(number)                                                                            \
    {                                                                                              \
        .kind = TIFFIN_INT64, .integer = (number)                                                  \
    }
#define REAL(number)                                                                               \
    {                                                                                              \
        .kind = TIFFIN_FLOAT64, .real = (number)                                                   \
    }
#define INSTANT(nanos)                                                                             \
    {                                                                                              \
        .kind = TIFFIN_TIMESTAMP, .integer = (nanos)                                               \
    }
#define PERSON "Struct({\"name\": \"String\", \"age\": \"Int32\"})"

typedef struct {
    tiffin_value value;
    const char *dtype;
    const char *json; /* NULL if it is refused. */
    char decimal_mark;
} cast_case;

/* The result as JSON, or NULL. */
static const char *cast_to_json(const cast_case *given, tf_arena *arena)
{
    const tf_type *type;
    tiffin_value out;
    tiffin_error error;
    assert_int_equal(tf_type_parse(given->dtype, arena, &type, &error), TIFFIN_OK);
    tf_style style = {.decimal_mark = given->decimal_mark};
    tiffin_status status = tf_value_cast(&given->value, type, style, arena, &out, &error);
    if (status != TIFFIN_OK) {
        assert_int_equal(status, TIFFIN_INVALID);
        return NULL;
    }
    assert_true(out.kind == type->kind || out.kind == TIFFIN_NULL);
    tf_buffer json = {0};
    tf_value_write_json(&json, &out, TF_JSON_READABLE);
    return tf_buffer_to_arena(&json, arena);
}

static void check(const cast_case *cases, size_t count)
{
    tf_arena arena = {0};
    for (size_t i = 0; i < count; i++) {
        const char *found = cast_to_json(&cases[i], &arena);
        if (!tf_same(found, cases[i].json))
            fail_msg("case %zu, to %s, gave %s", i, cases[i].dtype, found ? found : "an error");
    }
    tf_arena_free(&arena);
}

static void integers(void **state)
{
    (void)state;
    static const cast_case cases[] = {
        {TEXT("-9223372036854775808"), "Int64", "-9223372036854775808"},
        {TEXT("9223372036854775808"), "Int64"},
        {TEXT("9007199254740993.00"), "Int64", "9007199254740993"},
        {TEXT(" +1e3 "), "Int32", "1000"},
        {TEXT("1e99999999999"), "Int64"},
        {TEXT("1.5"), "Int64"},
        {TEXT("0x10"), "Int64"},
        {TEXT("+-1"), "Int64"},
        {TEXT("NA"), "Int64", "null"},
        {INTEGER(INT32_MIN), "Int32", "-2147483648"},
        {INTEGER(INT32_MAX + 1L), "Int32"},
        {REAL(-3.0), "Int32", "-3"},
        {REAL(1.9), "Int64"},
        {REAL(0x1p53), "Int64"},
        {REAL(NAN), "Int64"},
        {REAL(INFINITY), "Int64"},
        {INSTANT(5), "Int64"},
        {INTEGER(1), "Bool", "true"},
        {INTEGER(-1), "Bool"},
        {TEXT("No"), "Bool", "false"},
    };
    check(cases, TF_COUNT(cases));
}

static void floats_and_their_marks(void **state)
{
    (void)state;
    static const cast_case cases[] = {
        {TEXT("0.1"), "Float32", "0.1"},
        {TEXT("-0.0"), "Float64", "-0.0"},
        {TEXT("nan"), "Float64", "\"NaN\""},
        {TEXT("1e999"), "Float64"},
        {REAL(1e39), "Float32"},
        {REAL(-INFINITY), "Float32", "\"-Infinity\""},
        {TEXT("1,234.5"), "Float64", "1234.5"},
        {TEXT("1.234,5"), "Float64", "1234.5"},
        {TEXT("1,234,567"), "Float64", "1234567.0"},
        {TEXT("0,125"), "Float64", "0.125"},
        {TEXT("1,234"), "Float64"},
        {TEXT("1,234"), "Float64", "1234.0", '.'},
        {TEXT("1,234"), "Float64", "1.234", ','},
        {TEXT("1.5"), "Float64", NULL, ','},
        {TEXT("0.125"), "Float64", NULL, ','},
        {TEXT("1234.567"), "Float64", NULL, ','},
        {TEXT("1,23,4"), "Float64"},
    };
    check(cases, TF_COUNT(cases));
}

static void decimals(void **state)
{
    (void)state;
    static const cast_case cases[] = {
        {TEXT("-.5"), "Decimal(3,2)", "\"-0.50\""},
        {TEXT("-0"), "Decimal(3,2)", "\"0.00\""},
        {TEXT("9.990"), "Decimal(3,2)", "\"9.99\""},
        {TEXT("10"), "Decimal(3,2)"},
        {TEXT("0.001"), "Decimal(3,2)"},
        {TEXT("1e37"), "Decimal(38,0)", "\"10000000000000000000000000000000000000\""},
        {TEXT("1e38"), "Decimal(38,0)"},
        {TEXT("1e-38"), "Decimal(38,38)", "\"0.00000000000000000000000000000000000001\""},
        {REAL(0.1), "Decimal(20,18)", "\"0.100000000000000000\""},
        {REAL(NAN), "Decimal(3,2)"},
    };
    check(cases, TF_COUNT(cases));
}

static void times(void **state)
{
    (void)state;
    static const cast_case cases[] = {
        {INTEGER(1714521600), "UnixTimestamp", "\"2024-05-01T00:00:00Z\""},
        {REAL(1714521600.25), "UnixTimestamp", "\"2024-05-01T00:00:00.250Z\""},
        {INTEGER(1714521600000), "UnixTimestamp"},
        {INTEGER(INT64_MIN), "UnixTimestamp"},
        {INTEGER(20240501), "UnixTimestamp"},
        {INSTANT(TIFFIN_NO_TIME), "UnixTimestamp"},
        {INSTANT(-TF_DAY), "Date", "\"1969-12-31\""},
        {INSTANT(1), "Date"},
        {TEXT("9999-12-31"), "Date", "\"9999-12-31\""},
        {TEXT("9999-12-31"), "UnixTimestamp"},
    };
    check(cases, TF_COUNT(cases));
}

static void text_and_nested_values(void **state)
{
    (void)state;
    static const cast_case cases[] = {
        {TEXT("NA"), "String", "\"NA\""},
        {TEXT("a\0b"), "String", "\"a\\u0000b\""},
        {TEXT("\xed\xa0\x80"), "String"},
        {TEXT("\xc3"), "String"},
        {TEXT("\xff"), "Bytes", "\"/w==\""},
        {INTEGER(7), "String", "\"7\""},
        {REAL(7), "String"},
        {INTEGER(7), "Bytes"},
        {TEXT("[1, null, \"2\"]"), "Array(Int32)", "[1,null,2]"},
        {TEXT("[1.5]"), "Array(Int32)"},
        {TEXT("{}"), "Array(Int32)"},
        {TEXT("{\"age\": 7}"), PERSON, "{\"name\":null,\"age\":7}"},
        {TEXT("{\"height\": 7}"), PERSON},
        {TEXT("[[\"a\", [1]]]"), "Map", "{\"a\":[1]}"},
        {TEXT("[[null, 1]]"), "Map"},
        {TEXT("{\"a\":"), "Json"},
    };
    check(cases, TF_COUNT(cases));
}

/* The text has no terminating zero, so that the sanitizer sees a read past its end. */
static void a_cast_of_any_text_gives_what_casts_to_itself(void **state)
{
    (void)state;
    static const char *const parts[] = {"0", "1", "12", "999", "2024", "-",   "+",  ".", ",", ":",
                                        "/", " ", "e",  "T",   "Z",    "May", "pm", "[", "]", "\""};
    static const char *const dtypes[] = {"Int32", "Int64",         "Float64", "Decimal(38,9)",
                                         "Bool",  "UnixTimestamp", "Date",    "Array(Int64)"};
    unsigned seed = 1;
    size_t accepted = 0;
    tf_arena arena = {0};
    for (int round = 0; round < 20000; round++) {
        char joined[64], *end = joined;
        for (int count = 1 + rand_r(&seed) % 7; count > 0; count--)
            end = stpcpy(end, parts[rand_r(&seed) % TF_COUNT(parts)]);
        size_t size = (size_t)(end - joined);
        char *exact = memcpy(malloc(size), joined, size);
        for (size_t i = 0; i < TF_COUNT(dtypes); i++) {
            cast_case given = {tf_text_value(TIFFIN_STRING, (tiffin_text){exact, size}), dtypes[i]};
            const char *json = cast_to_json(&given, &arena);
            if (json == NULL)
                continue;
            size_t quotes = json[0] == '"';
            given.value.text = (tiffin_text){json + quotes, strlen(json) - 2 * quotes};
            if (!tf_same(cast_to_json(&given, &arena), json))
                fail_msg("'%s' as %s gave %s", joined, dtypes[i], json);
            accepted++;
        }
        free(exact);
        tf_arena_reset(&arena);
    }
    tf_arena_free(&arena);
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers),
        cmocka_unit_test(floats_and_their_marks),
        cmocka_unit_test(decimals),
        cmocka_unit_test(times),
        cmocka_unit_test(text_and_nested_values),
        cmocka_unit_test(a_cast_of_any_text_gives_what_casts_to_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
