#include "model/ledger.h"

#include "base/number.h"
#include "base/text.h"
#include "base/time.h"

/* `minor` is -1 where it is left out. */
static bool read_version(const char *text, int64_t *major, int64_t *minor)
{
    text += text[0] == 'v';
    size_t size = strcspn(text, ".");
    *minor = -1;
    return size <= 6 && tf_parse_integer((tiffin_text){text, size}, major) && *major >= 0 &&
           (text[size] == '\0' ||
            (tf_parse_integer(tf_text(text + size + 1), minor) && *minor >= 0));
}

bool tf_is_version(const char *text)
{
    int64_t major, minor;
    return read_version(text, &major, &minor);
}

const char *tf_pinned_version(const char *text)
{
    const char *at = strrchr(text, '@');
    return at != NULL && tf_is_version(at + 1) ? at + 1 : NULL;
}

tiffin_status tf_ledger_find(const tf_ledger *ledger, const char *view, const char *version,
                             const tf_commit_entry **out, uint64_t *as_of, tiffin_error *error)
{
    if (ledger->commit_count == 0)
        return tf_fail(error, TIFFIN_NOT_FOUND, "there is no feature view '%s', and never was",
                       view);
    const tf_commit_entry *newest = &ledger->commits[ledger->commit_count - 1];
    int64_t major = newest->major, minor = -1;
    if (version != NULL && !read_version(version, &major, &minor))
        return tf_invalid(error, "'%.80s' is not a version; write it like 1.2", version);
    for (size_t i = ledger->commit_count; i-- > 0;) {
        *out = &ledger->commits[i];
        if ((*out)->major != major || (minor >= 0 && (*out)->minor != minor))
            continue;
        *as_of = minor >= 0 ? (*out)->arrival : *out == newest ? TF_NOW : (*out)[1].arrival - 1;
        return TIFFIN_OK;
    }
    return tf_fail(error, TIFFIN_NOT_FOUND,
                   "view '%s' has no version %s; its newest is %d.%d, and "
                   "'tiffin log' lists the rest",
                   view, version, (int)newest->major, (int)newest->minor);
}

json_t *tf_version_json(const tf_commit_entry *commit)
{
    return json_sprintf("%lld.%lld", (long long)commit->major, (long long)commit->minor);
}

json_t *tf_commit_json(const char *view, const tf_commit_entry *commit)
{
    static const char *const kinds[] = {"schema", "ingest", "online", "revert"};
    char time[TF_TIME_TEXT_SIZE];
    tf_time_format((tiffin_time)commit->arrival, time);
    json_auto_t *json = json_pack(
        "{s:s,s:o,s:s,s:s,s:i,s:i}", "view", view, "version", tf_version_json(commit), "kind",
        kinds[commit->kind % TF_COUNT(kinds)], "time", time, "added", 0, "duplicates", 0);
    return commit->record == NULL || json_object_update(json, commit->record) == 0
               ? json_incref(json)
               : NULL;
}
