#include "interposer/pending_errors.h"

#include "core/common/heap.h"
#include "interposer/python_api.h"

#include <stdlib.h>

typedef struct {
    void *type, *value, *traceback;
} PendingError;

static _Thread_local PendingError *put_aside;

static void put_error_aside(void) {
    if (put_aside || !PYTHON(void *, PyErr_Occurred, void)())
        return;
    put_aside = heap_zeroed(sizeof *put_aside);
    PYTHON(void, PyErr_Fetch, void **, void **, void **)(&put_aside->type, &put_aside->value, &put_aside->traceback);
}

static void put_error_back(void *capsule) {
    OWNED PendingError *error = PYTHON(void *, PyCapsule_GetPointer, void *, const char *)(capsule, NULL);
    PYTHON(void, PyErr_Restore, void *, void *, void *)(error->type, error->value, error->traceback);
}

static void *call(void *function, void *arguments, void *keywords) {
    return PYTHON(void *, PyObject_Call, void *, void *, void *)(function, arguments, keywords);
}

/* Nobody else imports anything while an exception is set. */
static void *call_import(void *import, void *arguments, void *keywords) {
    put_error_aside();
    return call(import, arguments, keywords);
}

static void *call_hook(void *hook, void *arguments, void *keywords) {
    put_error_aside();
    PendingError *error = put_aside;
    put_aside = NULL;
    void *result = call(hook, arguments, keywords);
    if (!error)
        return result;
    python_release(result);
    PYTHON(void, PyErr_Clear, void)();
    return PYTHON(void *, PyCapsule_New, void *, const char *, void (*)(void *))(error, NULL, put_error_back);
}

static void *wrap(PythonMethod *method, void *arguments) {
    void *function = PYTHON(void *, PyTuple_GetItem, void *, long)(arguments, 0);
    return function ? python_function(method, function) : NULL;
}

void *pending_errors_wrap_import(void *unused, void *arguments) {
    static PythonMethod method = {"__import__", call_import, PYTHON_VARARGS | PYTHON_KEYWORDS, NULL};
    (void)unused;
    return wrap(&method, arguments);
}

void *pending_errors_wrap_hook(void *unused, void *arguments) {
    static PythonMethod method = {"fire_callbacks", call_hook, PYTHON_VARARGS | PYTHON_KEYWORDS, NULL};
    (void)unused;
    return wrap(&method, arguments);
}
