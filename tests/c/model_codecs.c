/* The wire, row and key formats: they give back what went in, and damage never takes a reader
 * outside the bytes. Each damaged copy is a block of its own, so that the sanitizer guards it. */
#include <stdlib.h>

#include "model/key.h"
#include "model/row.h"
#include "support/store_rig.h"

static const tiffin_value items[] = {{.kind = TIFFIN_STRING, .text = {"k", 1}},
                                     {.kind = TIFFIN_LIST, .list = {items, 1}}};
static const tiffin_value values[] = {
    {.kind = TIFFIN_BOOL, .integer = 1},           {.kind = TIFFIN_INT32, .integer = INT32_MIN},
    {.kind = TIFFIN_INT64, .integer = INT64_MAX},  {.kind = TIFFIN_FLOAT32, .real = -1.5},
    {.kind = TIFFIN_FLOAT64, .real = 0.1},         {.kind = TIFFIN_TIMESTAMP, .integer = -1},
    {.kind = TIFFIN_DATE, .integer = -1},          {.kind = TIFFIN_STRING, .text = {"", 0}},
    {.kind = TIFFIN_BYTES, .text = {"\0\xff", 2}}, {.kind = TIFFIN_DECIMAL, .text = {"-0.50", 5}},
    {.kind = TIFFIN_JSON, .text = {"{}", 2}},      {.kind = TIFFIN_LIST, .list = {NULL, 0}},
    {.kind = TIFFIN_MAP, .list = {items, 2}},      {.kind = TIFFIN_NULL},
};
static const char as_json[] = "[true,-2147483648,9223372036854775807,-1.5,0.1,"
                              "\"1969-12-31T23:59:59.999999999Z\",\"1969-12-31\",\"\",\"AP8=\","
                              "\"-0.50\",{},[],{\"k\":[\"k\"]},null]";
enum { COUNT = TF_COUNT(values) };

/* Gives the values as JSON, which reads all that they point to; or NULL for damage. */
typedef const char *(*decoder)(tiffin_text bytes, tf_arena *arena);

static const char *json_of(const tiffin_value *list, size_t count, tf_arena *arena)
{
    tf_buffer json = {0};
    tiffin_value whole = tf_list_value(TIFFIN_LIST, list, count);
    tf_value_write_json(&json, &whole, TF_JSON_READABLE);
    return tf_buffer_to_arena(&json, arena);
}

static void check_decoder(decoder decode, tiffin_text whole, const char *expected, tf_arena *arena)
{
    assert_string_equal(decode(whole, arena), expected);
    for (size_t size = 1; size < whole.size; size++) {
        char *cut = memcpy(malloc(size), whole.data, size);
        assert_null(decode((tiffin_text){cut, size}, arena));
        free(cut);
    }
    char *copy = memcpy(malloc(whole.size), whole.data, whole.size);
    tf_arena scratch = {0};
    for (size_t at = 0; at < whole.size; at++) {
        for (int byte = 0; byte < 256; byte++) {
            copy[at] = (char)byte;
            decode((tiffin_text){copy, whole.size}, &scratch);
            assert_true(scratch.held < 1 << 20);
            tf_arena_reset(&scratch);
        }
        copy[at] = whole.data[at];
    }
    tf_arena_free(&scratch);
    free(copy);
}

static const char *decode_table(tiffin_text bytes, tf_arena *arena)
{
    tiffin_rows rows;
    tiffin_error error;
    tiffin_status status = tf_wire_get_rows(&bytes, arena, &rows, &error);
    assert_true(status == TIFFIN_OK || status == TIFFIN_CORRUPT);
    return status == TIFFIN_OK && rows.column_count == 1 && tf_same(rows.columns[0].name, "all")
               ? json_of(rows.columns[0].values, rows.row_count, arena)
               : NULL;
}

static void tables(void **state)
{
    (void)state;
    tf_arena arena = {0};
    tf_buffer bytes = {0};
    tf_wire_put_rows(&bytes, &(tiffin_rows){&(tiffin_column){"all", values}, 1, COUNT});
    check_decoder(decode_table, (tiffin_text){bytes.data, bytes.size}, as_json, &arena);
    tf_buffer_free(&bytes);
    tf_arena_free(&arena);
}

static void endless_nesting_is_damage(void **state)
{
    (void)state;
    tf_arena arena = {0};
    tf_buffer bytes = {0};
    for (int depth = 0; depth < 1000000; depth++) {
        tf_buffer_char(&bytes, TIFFIN_LIST);
        tf_buffer_u32(&bytes, 1);
    }
    tf_buffer_char(&bytes, TIFFIN_NULL);
    tiffin_value value;
    tiffin_error error;
    tiffin_text text = {bytes.data, bytes.size};
    assert_int_equal(tf_wire_get_value(&text, &arena, &value, &error), TIFFIN_CORRUPT);
    tf_buffer_free(&bytes);
    tf_arena_free(&arena);
}

static tf_layout layout_of_values(tf_slot slots[COUNT])
{
    tf_layout layout = {slots};
    for (size_t i = 0; i < COUNT; i++)
        tf_layout_add(&layout, values[i].kind == TIFFIN_NULL ? TIFFIN_STRING : values[i].kind);
    return layout;
}

static const char *decode_row(tiffin_text bytes, tf_arena *arena)
{
    tf_slot slots[COUNT];
    tiffin_value found[COUNT];
    tiffin_error error;
    layout_of_values(slots);
    size_t count = TF_MIN(tf_row_slot_count(bytes), (size_t)COUNT);
    for (size_t i = 0; i < count; i++)
        if (tf_row_get(bytes, &slots[i], arena, &found[i], &error) != TIFFIN_OK)
            return NULL;
    return count > 0 ? json_of(found, count, arena) : NULL;
}

static void rows(void **state)
{
    (void)state;
    tf_arena arena = {0};
    tf_slot slots[COUNT];
    tf_layout layout = layout_of_values(slots);
    tiffin_text row;
    tiffin_error error;
    assert_int_equal(tf_row_from_values(&layout, values, &arena, &row, &error), TIFFIN_OK);
    check_decoder(decode_row, row, as_json, &arena);
    tf_arena_free(&arena);
}

static void dense_rows(void **state)
{
    (void)state;
    enum { SLOTS = 17, ROWS = 11 };
    int64_t data[SLOTS + ROWS];
    tf_slot slots[SLOTS + 1];
    tf_vector vectors[SLOTS + 1];
    tf_layout layout = {slots};
    uint8_t validity[] = {0xFF, 0x07};
    for (size_t i = 0; i < TF_COUNT(data); i++)
        data[i] = (int64_t)(i * UINT64_C(0x9E3779B97F4A7C15));
    for (size_t i = 0; i < SLOTS; i++) {
        vectors[i] =
            (tf_vector){i % 3 ? TIFFIN_INT64 : TIFFIN_INT32, data + i, i ? NULL : validity};
        tf_layout_add(&layout, vectors[i].kind);
        char plain[256] = {0}, dense[256] = {0};
        assert_true(tf_rows_are_dense(&layout, vectors, ROWS));
        tf_row_encode(&layout, vectors, ROWS - 1, plain);
        tf_row_encode_dense(&layout, vectors, ROWS - 1, dense);
        assert_memory_equal(plain, dense, sizeof plain);
    }
    for (size_t row = 0; row < ROWS; row++) {
        validity[row / 8] ^= (uint8_t)(1U << row % 8);
        assert_false(tf_rows_are_dense(&layout, vectors, ROWS));
        tf_bit_set(validity, row);
    }
    vectors[SLOTS] = (tf_vector){TIFFIN_BOOL, data};
    tf_layout_add(&layout, TIFFIN_BOOL);
    assert_false(tf_rows_are_dense(&layout, vectors, ROWS));
}

static const char *decode_key(tiffin_text bytes, tf_arena *arena)
{
    tf_field fields[] = {{"a", tf_type_of(TIFFIN_STRING)}, {"b", tf_type_of(TIFFIN_INT64)}};
    tiffin_value parts[2];
    return tf_key_decode(bytes, fields, 2, parts) ? json_of(parts, 2, arena) : NULL;
}

static void keys(void **state)
{
    (void)state;
    tf_arena arena = {0};
    tiffin_value parts[] = {items[0], tf_integer_value(TIFFIN_INT32, -7)};
    check_decoder(decode_key, tf_key_encode(parts, 2, &arena), "[\"k\",-7]", &arena);

    static const int64_t rising[] = {INT64_MIN, -256, -1, 0, 255, 256, INT64_MAX};
    for (size_t i = 1; i < TF_COUNT(rising); i++) {
        parts[0] = tf_integer_value(TIFFIN_INT64, rising[i - 1]);
        parts[1] = tf_integer_value(TIFFIN_INT64, rising[i]);
        assert_true(tf_text_compare(tf_key_encode(parts, 1, &arena),
                                    tf_key_encode(parts + 1, 1, &arena)) < 0);
    }

    const tiffin_value split_late[] = {items[0], values[7]}, split_early[] = {values[7], items[0]};
    assert_false(
        tf_text_equal(tf_key_encode(split_late, 2, &arena), tf_key_encode(split_early, 2, &arena)));
    tf_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables), cmocka_unit_test(endless_nesting_is_damage),
        cmocka_unit_test(rows),   cmocka_unit_test(dense_rows),
        cmocka_unit_test(keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
