#include "cli/progress.h"

#include "cli/print.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

/* Quick work shows nothing, where it would only flicker. */
static const tiffin_time QUIET_NANOSECONDS = 250000000;

static volatile sig_atomic_t stop_signal;
static tiffin_time draw_from = TIFFIN_TIME_MAX;
static bool drawn;

static void on_signal(int number)
{
    stop_signal = number;
}

static void draw_line(const char *stage, uint64_t done, uint64_t total)
{
    static const char bar[] = "====================";
    const int bar_size = sizeof bar - 1;
    fputs(ERASE_LINE WRAP_OFF, stderr);
    tf_print_text(stderr, stage);
    if (total > 0) {
        double share = done < total ? (double)done / (double)total : 1;
        fprintf(stderr, " [%-*.*s] %3.0f%%", bar_size, (int)(share * bar_size), bar, share * 100);
    } else if (done > 0) {
        fprintf(stderr, ": %" PRIu64, done);
    }
    fputs(WRAP_ON, stderr);
    fflush(stderr);
    drawn = true;
}

static bool report(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    if (tiffin_now() >= draw_from)
        draw_line(stage, done, total);
    return stop_signal == 0;
}

tiffin_progress tf_progress_begin(bool draw)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    const char *terminal = getenv("TERM");
    if (draw && isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0)
        draw_from = tiffin_now() + QUIET_NANOSECONDS;
    return (tiffin_progress){report};
}

void tf_progress_erase(void)
{
    if (drawn) {
        fputs(ERASE_LINE, stderr);
        fflush(stderr);
    }
    drawn = false;
}

int tf_progress_signal(void)
{
    return stop_signal;
}
