/* Errors from the library, and its calls back into Python. */
#include "native.h"

#include <stdarg.h>
#include <string.h>

/* What a function last raised on one of the library's own threads, where no caller would see it. */
static PyObject *stray_exception;

/* Clears the pending exception and returns it, or NULL. */
static PyObject *take_exception(void)
{
    PyObject *type;
    PyObject *exception;
    PyObject *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback != NULL)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

/* Takes the reference. */
static void set_exception(PyObject *exception)
{
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
}

/* Takes both references, each of which may be NULL. */
static void raise_status(tiffin_status status, PyObject *message, PyObject *cause)
{
    PyObject *exception =
        message != NULL ? PyObject_CallFunction(tf_python.error_from_status, "iN", status, message)
                        : NULL;
    if (exception == NULL) {
        Py_XDECREF(cause);
        return;
    }
    if (cause != NULL)
        PyException_SetCause(exception, cause);
    set_exception(exception);
}

static PyObject *decode_message(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* The stray exception if it is the one that `message` tells of, or NULL. */
static PyObject *claim_stray_exception(PyObject *message)
{
    PyObject *exception = stray_exception;
    stray_exception = NULL;
    PyObject *text = exception != NULL ? PyObject_Str(exception) : NULL;
    if (text == NULL || PyUnicode_Contains(message, text) != 1)
        Py_CLEAR(exception);
    Py_XDECREF(text);
    PyErr_Clear();
    return exception;
}

bool tf_check(tiffin_status status, const tiffin_error *error)
{
    if (PyErr_Occurred() != NULL) {
        /* KeyboardInterrupt and the like go on as they are. */
        if (status != TIFFIN_FUNCTION || !PyErr_ExceptionMatches(PyExc_Exception))
            return false;
    } else if (status == TIFFIN_OK) {
        return true;
    }
    PyObject *cause = take_exception();
    PyObject *message = decode_message(error->message);
    if (cause == NULL && message != NULL && status == TIFFIN_FUNCTION)
        cause = claim_stray_exception(message);
    PyObject *original = cause != NULL ? PyException_GetCause(cause) : NULL;
    if (original != NULL) { /* What the user's function raised, which the runner wrapped. */
        Py_DECREF(cause);
        cause = original;
    }
    raise_status(status, message, cause);
    return false;
}

PyObject *tf_json_result(tiffin_status status, const tiffin_error *error, char *json)
{
    PyObject *text = tf_check(status, error) ? PyUnicode_FromString(json) : NULL;
    tiffin_free(json);
    return text;
}

bool tf_invalid(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    raise_status(TIFFIN_INVALID, message, NULL);
    return false;
}

static bool report(void *context, const char *stage, uint64_t done, uint64_t total)
{
    PyObject *meter = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (PyErr_Occurred() == NULL && PyErr_CheckSignals() == 0 && meter != Py_None)
        Py_XDECREF(PyObject_CallFunction(meter, "NKK", decode_message(stage),
                                         (unsigned long long)done, (unsigned long long)total));
    bool go_on = PyErr_Occurred() == NULL;
    PyGILState_Release(gil);
    return go_on;
}

tiffin_progress tf_progress(PyObject *meter)
{
    return (tiffin_progress){.report = report, .context = meter};
}

/* Words the pending exception for the library, and leaves it pending. */
static tiffin_status fail_with_exception(tiffin_error *error)
{
    PyObject *exception = take_exception();
    PyObject *text = PyObject_Str(exception);
    const char *message = text != NULL ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (message == NULL)
        message = "it raised an exception that cannot be printed";

    size_t size = strnlen(message, sizeof error->message - 1);
    while ((message[size] & 0xC0) == 0x80) /* Cut between characters. */
        size--;
    memcpy(error->message, message, size);
    error->message[size] = '\0';
    Py_XDECREF(text);
    PyErr_Clear();
    set_exception(exception);
    return error->status = TIFFIN_FUNCTION;
}

static bool run_function(const char *function, const tiffin_rows *inputs, tf_scratch *scratch,
                         tiffin_rows *outputs)
{
    static PyObject *functions; /* Imported late, since most programs have no use for it. */
    if (functions == NULL && (functions = PyImport_ImportModule("tiffin._functions")) == NULL)
        return false;
    PyObject *columns = tf_rows_to_python(inputs);
    PyObject *result =
        columns != NULL ? PyObject_CallMethod(functions, "run", "sN", function, columns) : NULL;
    bool converted = result != NULL && tf_rows_from_python(result, scratch, outputs);
    Py_XDECREF(result);
    return converted;
}

static tiffin_status call_function(void *Py_UNUSED(context), const char *function,
                                   const tiffin_rows *inputs, tiffin_reply *reply,
                                   tiffin_error *error)
{
    tf_scratch scratch = {0};
    tiffin_rows outputs;
    bool has_caller = PyGILState_GetThisThreadState() != NULL;
    PyGILState_STATE gil = PyGILState_Ensure();
    tiffin_status status =
        PyErr_Occurred() == NULL && run_function(function, inputs, &scratch, &outputs)
            ? TIFFIN_OK
            : fail_with_exception(error);
    if (status != TIFFIN_OK && !has_caller) {
        PyObject *earlier = stray_exception;
        stray_exception = take_exception();
        Py_XDECREF(earlier);
    }
    PyGILState_Release(gil);
    if (status == TIFFIN_OK)
        status = tiffin_reply_set(reply, &outputs, error);
    tf_scratch_free(&scratch);
    return status;
}

static tiffin_status call_function_in_worker(void *context, const char *function,
                                             const tiffin_rows *inputs, tiffin_reply *reply,
                                             tiffin_error *error)
{
    tiffin_status status = call_function(context, function, inputs, reply, error);
    PyGILState_STATE gil = PyGILState_Ensure();
    PyErr_Clear();
    PyGILState_Release(gil);
    return status;
}

tiffin_runner tf_runner(bool in_worker)
{
    return (tiffin_runner){.call = in_worker ? call_function_in_worker : call_function};
}
