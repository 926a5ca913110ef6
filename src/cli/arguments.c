#include "cli/arguments.h"

#include "cli/hint.h"
#include "cli/verbs.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

const tf_flag tf_global_flags[] = {
    {"chdir", 'c', "DIR", "Use the repository in DIR"},
    {"feature-store-yaml", 'f', "FILE", "Read the settings from FILE"},
    {"log-level", 0, "LEVEL", "debug, info, warning (the default), error or critical"},
    {"no-progress", 0, NULL, "Draw no progress on the terminal"},
    {"help", 'h', NULL, "Show help"},
    {0},
};

enum { FLAGS_MAX = 64, OPERAND = 1, FIRST_LONG_CODE = 256 };

/* Flags in the forms that getopt_long takes. The code of flags[i] is FIRST_LONG_CODE + i. */
typedef struct {
    const tf_flag *flags[FLAGS_MAX];
    struct option options[FLAGS_MAX + 1];
    char letters[2 * FLAGS_MAX + 3];
    int count;
} grammar;

static const tf_flag *flag_of(const grammar *g, int code)
{
    if (code >= FIRST_LONG_CODE)
        return g->flags[code - FIRST_LONG_CODE];
    for (int i = 0; code != 0 && i < g->count; i++)
        if (g->flags[i]->letter == code)
            return g->flags[i];
    return NULL;
}

/* Where a name or letter is added twice, the first wins. */
static void add_flags(grammar *g, const tf_flag *flags)
{
    for (const tf_flag *flag = flags; flag && flag->name && g->count < FLAGS_MAX; flag++) {
        if (flag->letter)
            sprintf(strchr(g->letters, '\0'), "%c%s", flag->letter, flag->value ? ":" : "");
        g->options[g->count] =
            (struct option){flag->name, flag->value ? required_argument : no_argument, NULL,
                            FIRST_LONG_CODE + g->count};
        g->flags[g->count++] = flag;
    }
}

static tiffin_status unknown_flag(tf_call *call, const grammar *g, const char *argument,
                                  tiffin_error *error)
{
    if (optopt >= FIRST_LONG_CODE)
        return tf_misuse(call, error, "--%s takes no value", flag_of(g, optopt)->name);
    if (optopt != 0)
        return tf_misuse(call, error, "there is no flag -%c here", optopt);

    /* The value is left out of the message, since it may be a secret. */
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    tf_hint hint = {.word = name};
    for (int i = 0; i < g->count; i++)
        if (g->flags[i]->help)
            tf_hint_offer(&hint, g->flags[i]->name);
    return tf_misuse(call, error, "there is no flag --%s here%s", name,
                     tf_hint_phrase(&hint, "--"));
}

/* Reads from argv[1] on, and leaves optind at the first argument that it did not take. */
static tiffin_status read_flags(tf_call *call, const grammar *g, int argc, char **argv,
                                tiffin_error *error)
{
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, g->letters, g->options, NULL)) != -1;) {
        if (code == OPERAND) {
            call->operands[call->operand_count++] = optarg;
            continue;
        }
        const tf_flag *flag = flag_of(g, code == ':' ? optopt : code);
        if (!flag)
            return unknown_flag(call, g, argv[optind - 1], error);
        if (flag->refusal)
            return tf_misuse(call, error, "Tiffin does not support Feast's --%s. %s", flag->name,
                             flag->refusal);
        if (code == ':')
            return tf_misuse(call, error, "--%s needs a value: --%s %s", flag->name, flag->name,
                             flag->value);
        call->settings[call->setting_count++] = (tf_setting){flag, optarg};
    }
    return TIFFIN_OK;
}

static tiffin_status check_operands(tf_call *call, tiffin_error *error)
{
    const tf_command *command = call->command;
    if (call->operand_count < command->operands_min)
        return tf_misuse(call, error, "%s needs %s", command->name, command->operands);
    if (call->operand_count > command->operands_max)
        return tf_misuse(call, error, "%s did not expect \"%s\"", command->name,
                         call->operands[command->operands_max]);
    return TIFFIN_OK;
}

tiffin_status tf_arguments_read(tf_call *call, int argc, char **argv, tiffin_error *error)
{
    /* Each letter of an argument such as -abc may be a flag. */
    size_t room = 0;
    for (int i = 0; i < argc; i++)
        room += strlen(argv[i]);
    call->settings = tf_call_alloc(call, room, sizeof *call->settings);
    call->operands = tf_call_alloc(call, (size_t)argc, sizeof *call->operands);

    /* "+" stops at the verb; "-" hands over operands in order; ":" keeps getopt quiet. */
    grammar before = {.letters = "+:"}, after = {.letters = "-:"};
    static const tf_flag version_flag[] = {{"version"}, {0}};
    add_flags(&before, tf_global_flags);
    add_flags(&before, version_flag);
    tiffin_status status = read_flags(call, &before, argc, argv, error);
    if (status != TIFFIN_OK)
        return status;
    if (tf_flag_given(call, "version"))
        return tf_verb_find(call, "version", &call->command, error);
    if (optind >= argc)
        return TIFFIN_OK;

    argc -= optind;
    argv += optind;
    status = tf_verb_find(call, argv[0], &call->command, error);
    if (status != TIFFIN_OK)
        return status;
    add_flags(&after, call->command->flags);
    add_flags(&after, tf_global_flags);
    status = read_flags(call, &after, argc, argv, error);
    if (status != TIFFIN_OK || tf_flag_given(call, "help"))
        return status;
    while (optind < argc)
        call->operands[call->operand_count++] = argv[optind++];
    return check_operands(call, error);
}
