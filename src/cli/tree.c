#include "cli/tree.h"

#include "cli/print.h"

/* The way from a view back up to the service. */
typedef struct branch {
    const struct branch *parent;
    bool is_last;
} branch;

static void print_margin(const branch *above)
{
    if (above) {
        print_margin(above->parent);
        fputs(above->is_last ? "    " : "|   ", stdout);
    }
}

/* Prints nothing, not even `lead`, for an empty list. */
static void print_names(const char *lead, const json_t *names)
{
    size_t i;
    const json_t *name;
    json_array_foreach (names, i, name) {
        fputs(i == 0 ? lead : ", ", stdout);
        tf_print_text(stdout, json_string_value(name));
    }
}

static void print_text(const char *lead, const char *text)
{
    if (*text) {
        fputs(lead, stdout);
        tf_print_text(stdout, text);
    }
}

static void print_views(const json_t *projections, const branch *parent)
{
    size_t i;
    const json_t *node;
    json_array_foreach (projections, i, node) {
        branch here = {parent, i + 1 == json_array_size(projections)};
        fputs("# ", stdout);
        print_margin(parent);
        print_text(here.is_last ? "`-- " : "|-- ", tf_member_text(node, "view"));
        print_names(" on ", json_object_get(node, "on"));
        print_names(" on ", json_object_get(node, "left_on"));
        print_names(" = ", json_object_get(node, "right_on"));
        print_text(" as ", tf_member_text(node, "alias"));
        print_text(" with prefix ", tf_member_text(node, "prefix"));
        print_text(" where ", tf_member_text(node, "filter"));
        putchar('\n');
        print_views(json_object_get(node, "joins"), &here);
    }
}

void tf_print_tree(const json_t *service)
{
    print_text("\n# ", tf_member_text(service, "name"));
    print_names(" needs ", json_object_get(service, "serving_keys"));
    putchar('\n');
    print_views(json_object_get(service, "features"), NULL);
}
