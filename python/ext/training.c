/* A training set that is ready to be read, once and by one thread. */
#include "native.h"

#include <unistd.h>

typedef struct {
    PyObject_HEAD
    PyObject *store;
    PyObject *meter;
    tiffin_training *training;
    pid_t process; /* A child of a fork has none of the threads that it would have to stop. */
} training_object;

static bool start(training_object *self, tiffin_training_options options, PyObject *entities)
{
    struct ArrowArrayStream stream;
    if (entities != NULL) {
        if (!tf_stream_from_capsule(entities, &stream))
            return false;
        options.entities = &stream;
    }
    tiffin_store *store = ((tf_store_object *)self->store)->store;
    tiffin_error error;
    tiffin_status status;
    TF_UNLOCKED(status = tiffin_training_new(store, &options, &self->training, &error));
    return tf_check(status, &error);
}

PyObject *tf_store_train(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {
        "selection", "full_names", "filter_by_created", "meter", "start", "end", "stream", "path",
        "sql",       NULL};
    PyObject *selection;
    PyObject *meter;
    PyObject *first;
    PyObject *last;
    PyObject *stream = NULL;
    int full_names;
    int filter_by_created;
    tiffin_training_options options = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OppOOO|Oys", names, &selection,
                                     &full_names, &filter_by_created, &meter, &first, &last,
                                     &stream, &options.entity_file, &options.entity_sql))
        return NULL;
    options.filter_by_created_timestamp = filter_by_created;
    options.progress = tf_progress(meter);

    training_object *training = (training_object *)PyType_GenericAlloc(tf_python.training_type, 0);
    if (training == NULL)
        return NULL;
    training->store = Py_NewRef(self);
    training->meter = Py_NewRef(meter);
    training->process = getpid();

    tf_scratch scratch = {0};
    tiffin_time times[2];
    bool started = tf_selection_from_python(selection, full_names, &scratch, &options.selection) &&
                   tf_time_from_python(first, &times[0], &options.start) &&
                   tf_time_from_python(last, &times[1], &options.end) &&
                   start(training, options, stream);
    tf_scratch_free(&scratch);
    if (started)
        return (PyObject *)training;
    Py_DECREF((PyObject *)training);
    return NULL;
}

static void training_free(training_object *self)
{
    if (self->process == getpid()) {
        TF_UNLOCKED(tiffin_training_free(self->training));
        Py_DECREF(self->store);
    }
    Py_DECREF(self->meter);
    tf_object_free((PyObject *)self);
}

static PyObject *training_schema(training_object *self, PyObject *Py_UNUSED(none))
{
    struct ArrowSchema schema;
    tiffin_error error;
    tiffin_status status;
    TF_UNLOCKED(status = tiffin_training_schema(self->training, &schema, &error));
    PyObject *capsule = status == TIFFIN_OK ? tf_schema_capsule(&schema) : NULL;
    if (!tf_check(status, &error))
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *training_next_batch(training_object *self, PyObject *Py_UNUSED(none))
{
    struct ArrowArray batch = {0};
    tiffin_error error;
    tiffin_status status;
    TF_UNLOCKED(status = tiffin_training_next(self->training, &batch, &error));
    if (tf_check(status, &error))
        return batch.release != NULL ? tf_array_capsule(&batch) : Py_NewRef(Py_None);
    if (status == TIFFIN_OK && batch.release != NULL) /* Ctrl-C came at the last moment. */
        batch.release(&batch);
    return NULL;
}

static PyObject *training_write(training_object *self, PyObject *arguments)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    uint64_t row_count;
    tiffin_error error;
    tiffin_status status;
    TF_UNLOCKED(status = tiffin_training_write(self->training, path, &row_count, &error));
    return tf_check(status, &error) ? PyLong_FromUnsignedLongLong(row_count) : NULL;
}

static PyMethodDef methods[] = {
    {"__arrow_c_schema__", TF_METHOD(training_schema), METH_NOARGS},
    {"next_batch", TF_METHOD(training_next_batch), METH_NOARGS},
    {"write", TF_METHOD(training_write), METH_VARARGS},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, training_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec tf_training_spec = {.name = "tiffin._native.Training",
                                .basicsize = sizeof(training_object),
                                .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                .slots = slots};
