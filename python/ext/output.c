/* The library's values, as Python objects. */
#include "native.h"

/* Takes both references, either of which is NULL if an exception is set. */
static bool set_item(PyObject *dict, PyObject *key, PyObject *value)
{
    bool set = key != NULL && value != NULL && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return set;
}

static PyObject *convert_map(const tiffin_value *items, size_t count)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict != NULL && i < count; i += 2) {
        PyObject *key = tf_value_to_python(&items[i]);
        if (!set_item(dict, key, key != NULL ? tf_value_to_python(&items[i + 1]) : NULL))
            Py_CLEAR(dict);
    }
    return dict;
}

PyObject *tf_value_to_python(const tiffin_value *value)
{
    switch (value->kind) {
    case TIFFIN_NULL:
        break;
    case TIFFIN_BOOL:
        return PyBool_FromLong(value->integer);
    case TIFFIN_INT32:
    case TIFFIN_INT64:
        return PyLong_FromLongLong(value->integer);
    case TIFFIN_FLOAT32:
    case TIFFIN_FLOAT64:
        return PyFloat_FromDouble(value->real);
    case TIFFIN_STRING:
        return PyUnicode_DecodeUTF8(value->text.data, (Py_ssize_t)value->text.size, NULL);
    case TIFFIN_BYTES:
        return PyBytes_FromStringAndSize(value->text.data, (Py_ssize_t)value->text.size);
    case TIFFIN_TIMESTAMP:
    case TIFFIN_DATE:
        return PyObject_CallFunction(tf_python.from_native, "iL", value->kind,
                                     (long long)value->integer);
    case TIFFIN_DECIMAL:
    case TIFFIN_JSON:
        return PyObject_CallFunction(tf_python.from_native, "is#", value->kind, value->text.data,
                                     (Py_ssize_t)value->text.size);
    case TIFFIN_LIST:
        return tf_values_to_python(value->list.items, value->list.count);
    case TIFFIN_MAP:
        return convert_map(value->list.items, value->list.count);
    }
    return Py_NewRef(Py_None);
}

PyObject *tf_values_to_python(const tiffin_value *values, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list != NULL && i < count; i++) {
        PyObject *item = tf_value_to_python(&values[i]);
        if (item == NULL)
            Py_CLEAR(list);
        else
            PyList_SetItem(list, (Py_ssize_t)i, item);
    }
    return list;
}

PyObject *tf_rows_to_python(const tiffin_rows *rows)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict != NULL && i < rows->column_count; i++) {
        const tiffin_column *column = &rows->columns[i];
        PyObject *name = PyUnicode_FromString(column->name);
        if (!set_item(dict, name,
                      name != NULL ? tf_values_to_python(column->values, rows->row_count) : NULL))
            Py_CLEAR(dict);
    }
    return dict;
}
