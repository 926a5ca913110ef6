/* Arrow's PyCapsule interface, by which tables pass without a copy. */
#include "native.h"

#include <stdlib.h>

bool tf_stream_from_capsule(PyObject *capsule, struct ArrowArrayStream *out)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (stream == NULL)
        return false;
    if (stream->release == NULL)
        return tf_invalid("the Arrow stream has been read already");
    *out = *stream;
    stream->release = NULL;
    return true;
}

static void free_schema(PyObject *capsule)
{
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (schema->release != NULL)
        schema->release(schema);
    free(schema);
}

PyObject *tf_schema_capsule(struct ArrowSchema *schema)
{
    struct ArrowSchema *moved = malloc(sizeof *moved);
    PyObject *capsule = moved != NULL ? PyCapsule_New(moved, "arrow_schema", free_schema) : NULL;
    if (capsule == NULL) {
        free(moved);
        schema->release(schema);
        return PyErr_NoMemory();
    }
    *moved = *schema;
    schema->release = NULL;
    return capsule;
}

static void free_array(PyObject *capsule)
{
    struct ArrowArray *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release != NULL)
        array->release(array);
    free(array);
}

PyObject *tf_array_capsule(struct ArrowArray *array)
{
    struct ArrowArray *moved = malloc(sizeof *moved);
    PyObject *capsule = moved != NULL ? PyCapsule_New(moved, "arrow_array", free_array) : NULL;
    if (capsule == NULL) {
        free(moved);
        array->release(array);
        return PyErr_NoMemory();
    }
    *moved = *array;
    array->release = NULL;
    return capsule;
}
