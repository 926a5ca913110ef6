/* Reading and writing times, dates and durations. */
#include <stdio.h>
#include <time.h>

#include "base/time.h"
#include "support/store_rig.h"
#include "tiffin.h"

static void spellings_of_one_instant(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "2024-05-13T15:30:00Z",
        "2024-05-13 15:30",
        " 2024/05/13 15:30:00.000 ",
        "20240513T153000z",
        "2024-05-13T21:00:00+05:30",
        "2024-05-13 07:30:00-0800",
        "2024-05-14 00:30:00+09",
        "2024-05-13 15:30:00 UTC",
        "13.05.2024 15:30:00,0",
        "5/13/2024 3:30 PM",
        "May 13, 2024 3:30:00pm",
        "Mon, 13 May 2024 15:30:00 GMT",
        "2024-05-13 15:30:00.000000000000",
    };
    for (size_t i = 0; i < TF_COUNT(spellings); i++) {
        tiffin_time time;
        tiffin_error error;
        if (tiffin_time_parse(spellings[i], &time, &error) != TIFFIN_OK ||
            time != 1715614200 * TF_SECOND)
            fail_msg("%s", spellings[i]);
    }
}

static void what_is_no_time_or_could_be_two_is_refused(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "",
        "2024",
        "2024-05",
        "2023-02-29",
        "1900-02-29",
        "2024-13-01",
        "2024-04-31",
        "2024-05-00",
        "01/02/2024",
        "13/05/24",
        "2024-05-13 25:00",
        "2024-05-13 15:60",
        "2024-05-13 13:00 PM",
        "2024-05-13 15:30 EST",
        "2024-05-13 15:30+24",
        "2024-05-13T15:30:00.0000000001",
        "2024-05-13T",
        "2024-05-13x",
        "1677-09-21",
        "2262-04-12",
        "9999-12-31",
    };
    for (size_t i = 0; i < TF_COUNT(spellings); i++) {
        tiffin_time time;
        tiffin_error error;
        if (tiffin_time_parse(spellings[i], &time, &error) != TIFFIN_INVALID)
            fail_msg("%s", spellings[i]);
    }
}

static void every_day_agrees_with_the_c_library(void **state)
{
    (void)state;
    for (int64_t days = -719162; days <= 2932896;
         days += days > -110000 && days < 110000 ? 1 : 97) {
        struct tm civil;
        char expected[40], found[TF_TIME_TEXT_SIZE];
        gmtime_r(&(time_t){days * 86400}, &civil);
        snprintf(expected, sizeof expected, "%04d-%02d-%02d", civil.tm_year + 1900,
                 civil.tm_mon + 1, civil.tm_mday);
        tf_date_format(days, found);
        assert_string_equal(found, expected);
        tf_written_time read;
        assert_int_equal(tf_time_read(tf_text(found), TF_ORDER_UNKNOWN, &read), TF_TIME_READ);
        assert_int_equal(read.days, days);
    }
}

static void instants_come_back_from_their_text(void **state)
{
    (void)state;
    static const struct {
        tiffin_time time;
        const char *text;
    } cases[] = {
        {0, "1970-01-01T00:00:00Z"},
        {-1, "1969-12-31T23:59:59.999999999Z"},
        {-1000, "1969-12-31T23:59:59.999999Z"},
        {1500000000, "1970-01-01T00:00:01.500Z"},
        {TIFFIN_TIME_MIN, "1677-09-21T00:12:43.145224195Z"},
        {TIFFIN_TIME_MAX, "2262-04-11T23:47:16.854775806Z"},
    };
    for (size_t i = 0; i < TF_COUNT(cases); i++) {
        char text[TIFFIN_TIME_TEXT_SIZE];
        tiffin_time time;
        tiffin_error error;
        assert_string_equal(tiffin_time_format(cases[i].time, text), cases[i].text);
        assert_int_equal(tiffin_time_parse(text, &time, &error), TIFFIN_OK);
        assert_int_equal(time, cases[i].time);
    }
}

static void durations(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t nanos; /* -1 if it is refused. */
    } cases[] = {
        {"0", 0},
        {"0.5", TF_SECOND / 2},
        {"1e-9", 1},
        {"90m", 5400 * TF_SECOND},
        {"1d12h", TF_DAY * 3 / 2},
        {"2 weeks", 14 * TF_DAY},
        {"5ms", 5000000},
        {"999999d", INT64_MAX},
        {"", -1},
        {"-1", -1},
        {"nan", -1},
        {"h", -1},
        {"1h30", -1},
        {"1 month", -1},
        {"1y", -1},
        {"1M", -1},
    };
    for (size_t i = 0; i < TF_COUNT(cases); i++) {
        int64_t nanos;
        if ((tf_duration_read(tf_text(cases[i].text), &nanos) ? nanos : -1) != cases[i].nanos)
            fail_msg("%s", cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_instant),
        cmocka_unit_test(what_is_no_time_or_could_be_two_is_refused),
        cmocka_unit_test(every_day_agrees_with_the_c_library),
        cmocka_unit_test(instants_come_back_from_their_text),
        cmocka_unit_test(durations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
