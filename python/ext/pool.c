/* Compiled lookups, kept by selection so that a request compiles nothing. A lookup serves one
 * request at a time, so each selection has a stack of idle ones. The GIL guards all of it. */
#include "native.h"

#include <stdlib.h>

enum {
    POOLS_MAX = 256,
    IDLE_READERS_MAX = 32,       /* In each pool. */
    IDLE_VALUES_MAX = 64 * 1024, /* A lookup keeps the memory of its largest result. */
};

typedef struct {
    tf_reader *idle;
    size_t idle_count;
} reader_pool;

static void free_reader(tf_reader *reader)
{
    TF_UNLOCKED(tiffin_lookup_free(reader->lookup));
    tf_scratch_free(&reader->request);
    Py_XDECREF(reader->names);
    free(reader);
}

static tf_reader *new_reader(tiffin_store *store, PyObject *selection, bool full_names)
{
    tf_reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL)
        return (tf_reader *)PyErr_NoMemory();
    tiffin_selection chosen;
    if (tf_selection_from_python(selection, full_names, &reader->request, &chosen)) {
        tiffin_error error;
        tiffin_status status;
        TF_UNLOCKED(status = tiffin_lookup_new(store, &chosen, &reader->lookup, &error));
        if (tf_check(status, &error))
            return reader;
    }
    free_reader(reader);
    return NULL;
}

static tf_reader *pop_idle(reader_pool *pool)
{
    tf_reader *reader = pool->idle;
    pool->idle = reader->next_idle;
    pool->idle_count--;
    return reader;
}

static void free_pool(PyObject *capsule)
{
    reader_pool *pool = PyCapsule_GetPointer(capsule, NULL);
    while (pool->idle != NULL)
        free_reader(pop_idle(pool));
    free(pool);
}

static PyObject *add_pool(PyObject *pools, PyObject *selection)
{
    Py_ssize_t position = 0;
    PyObject *oldest;
    if (PyDict_Size(pools) >= POOLS_MAX && PyDict_Next(pools, &position, &oldest, NULL)) {
        Py_INCREF(oldest);
        int failed = PyDict_DelItem(pools, oldest);
        Py_DECREF(oldest);
        if (failed)
            return NULL;
    }
    reader_pool *pool = calloc(1, sizeof *pool);
    PyObject *capsule = pool != NULL ? PyCapsule_New(pool, NULL, free_pool) : PyErr_NoMemory();
    if (capsule == NULL)
        free(pool);
    else if (PyDict_SetItem(pools, selection, capsule) < 0)
        Py_CLEAR(capsule);
    return capsule;
}

tf_reader *tf_reader_take(tf_store_object *store, PyObject *selection, bool full_names,
                          PyObject **pool)
{
    PyObject *pools = store->pools[full_names];
    *pool = Py_XNewRef(PyDict_GetItemWithError(pools, selection));
    if (*pool != NULL) {
        reader_pool *readers = PyCapsule_GetPointer(*pool, NULL);
        if (readers->idle != NULL)
            return pop_idle(readers);
    } else if (PyErr_Occurred() != NULL) {
        return NULL;
    }

    tf_reader *reader = new_reader(store->store, selection, full_names);
    if (reader == NULL) {
        Py_CLEAR(*pool);
    } else if (*pool == NULL && (*pool = add_pool(pools, selection)) == NULL) {
        free_reader(reader);
        return NULL;
    }
    return reader;
}

void tf_reader_return(tf_reader *reader, PyObject *pool, size_t value_count)
{
    reader_pool *readers = PyCapsule_GetPointer(pool, NULL);
    if (readers->idle_count < IDLE_READERS_MAX && value_count <= IDLE_VALUES_MAX) {
        tf_scratch_reset(&reader->request);
        reader->next_idle = readers->idle;
        readers->idle = reader;
        readers->idle_count++;
    } else {
        free_reader(reader);
    }
    Py_DECREF(pool);
}
