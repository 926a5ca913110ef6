#include "cli/selection.h"

tiffin_status tf_selection_read(tf_call *call, tiffin_selection *out, tiffin_error *error)
{
    const char **features = tf_call_alloc(call, call->setting_count, sizeof *features);
    size_t count = tf_flag_values(call, "features", features);
    *out = (tiffin_selection){
        .features = count > 0 ? features : NULL,
        .feature_count = count,
        .service = tf_flag_value(call, "feature-service"),
        .full_feature_names = tf_flag_given(call, "full-feature-names"),
    };
    if (out->features && out->service)
        return tf_misuse(call, error, "give -f or --feature-service, not both");
    if (!out->features && !out->service)
        return tf_misuse(call, error,
                         "name the features with -f VIEW:FEATURE or --feature-service NAME; "
                         "`tiffin features list` shows them");
    return TIFFIN_OK;
}

bool tf_selection_as_json(const tf_call *call)
{
    return call->as_feast || tf_flag_given(call, "json");
}
