/* Draws what a feature service reads. */
#ifndef TF_CLI_TREE_H
#define TF_CLI_TREE_H

#include <jansson.h>

/* Prints a service's views as a tree, and the keys that it needs, as comments of YAML. */
void tf_print_tree(const json_t *service);

#endif
