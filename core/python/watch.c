#include "core/python/watch.h"

#include "core/common/careful.h"
#include "core/place/own_code.h"
#include "core/python/interpreter.h"

#include <limits.h>

enum { MOST_CONTEXTS = 16, MOST_ENTRIES = 4096 };

/* Unlike a thread's frames, an exception can be shared with another thread, which may be changing it. */
static const char *shared_pointer_at(const char *object, size_t offset) {
    const char *pointer = NULL;
    if (object)
        copy_carefully(&pointer, object + offset, sizeof pointer);
    return pointer == interpreter.none ? NULL : pointer;
}

/* What sys.exc_info() would give. Each running generator has an item of its own. */
static const char *handled_exception(const PythonWalk *walk) {
    const PythonLayout *layout = interpreter.layout;
    for (const char *item = walk->exc_info; item; item = pointer_at(item, layout->exc_info_previous)) {
        const char *exception = pointer_at(item, layout->exc_info_value);
        if (exception && exception != interpreter.none)
            return exception;
    }
    return NULL;
}

static const char *code_of_entry(const char *entry) {
    const PythonLayout *layout = interpreter.layout;
    const char *frame = shared_pointer_at(entry, layout->traceback_frame);
    if (layout->frame_object_frame)
        frame = shared_pointer_at(frame, layout->frame_object_frame);
    return untagged(shared_pointer_at(frame, layout->frame_code));
}

static bool traceback_has(const PythonWatch *watch, const char *exception) {
    const PythonLayout *layout = interpreter.layout;
    const char *entry = shared_pointer_at(exception, layout->exception_traceback);
    for (int i = 0; entry && i < MOST_ENTRIES; i++, entry = shared_pointer_at(entry, layout->traceback_next)) {
        int instruction = -1;
        copy_carefully(&instruction, entry + layout->traceback_instruction, sizeof instruction);
        if (instruction == watch->instruction && code_of_entry(entry) == watch->code)
            return true;
    }
    return false;
}

/* A handler may have raised another exception, which has the first as its context. */
static bool came_through(const PythonWatch *watch, const char *exception) {
    for (int i = 0; exception && exception != watch->handled && i < MOST_CONTEXTS; i++) {
        if (traceback_has(watch, exception))
            return true;
        exception = shared_pointer_at(exception, interpreter.layout->exception_context);
    }
    return false;
}

bool python_watch_begin(PythonWatch *watch, size_t depth) {
    PythonWalk walk;
    if (!python_walk_begin(&walk))
        return false;
    *watch = (PythonWatch){.handled = handled_exception(&walk)};
    for (size_t i = 0; i <= depth && python_walk_next_line(&walk); i++)
        if (i == depth)
            *watch = (PythonWatch){walk.frame, walk.code, walk.code, walk.instruction, watch->handled};
    while (python_walk_next(&walk))
        watch->outermost_code = walk.code;
    python_walk_end();
    return watch->frame;
}

PythonSight python_watch_look(const PythonWatch *watch, bool holds_gil) {
    PythonWalk walk;
    if (!python_walk_begin(&walk))
        return PYTHON_MOVED_ON;
    const char *outermost_code = NULL;
    bool is_waiting = false;
    while (!is_waiting && python_walk_next(&walk)) {
        is_waiting = walk.frame == watch->frame && walk.code == watch->code && walk.instruction == watch->instruction;
        outermost_code = walk.code;
    }
    /* In 3.10 a frame is still at its call when it begins to handle what that raised. */
    bool got_exception = came_through(watch, handled_exception(&walk));
    if (!is_waiting && holds_gil && outermost_code != watch->outermost_code)
        got_exception |= came_through(watch, interpreter.sys_attribute("last_value"));
    python_walk_end();
    if (got_exception)
        return PYTHON_GOT_EXCEPTION;
    return is_waiting ? PYTHON_STILL_WAITING : PYTHON_MOVED_ON;
}

/* A traceback runs from where the exception is now to where it was raised. */
static PythonSight follow_out_of_backward(const char *exception, const char *own_globs) {
    const PythonLayout *layout = interpreter.layout;
    char file[PATH_MAX] = "";
    bool is_in_own_code = false;
    const char *entry = shared_pointer_at(exception, layout->exception_traceback);
    for (int i = 0; entry && i < MOST_ENTRIES; i++, entry = shared_pointer_at(entry, layout->traceback_next)) {
        python_copy_text(pointer_at(code_of_entry(entry), layout->code_file), file, sizeof file);
        is_in_own_code |= source_is_own(file, own_globs);
    }
    if (!library_of_source(file)->is_autograd)
        return PYTHON_MOVED_ON;
    return is_in_own_code ? PYTHON_GOT_EXCEPTION : PYTHON_STILL_WAITING;
}

PythonSight python_look_after_backward(const char *own_globs) {
    PythonWalk walk;
    if (!python_walk_begin(&walk))
        return PYTHON_MOVED_ON;
    const char *exception = handled_exception(&walk);
    if (!exception)
        exception = interpreter.sys_attribute("last_value");
    PythonSight sight = PYTHON_MOVED_ON;
    for (int i = 0; exception && sight == PYTHON_MOVED_ON && i < MOST_CONTEXTS; i++) {
        sight = follow_out_of_backward(exception, own_globs);
        exception = shared_pointer_at(exception, interpreter.layout->exception_context);
    }
    python_walk_end();
    return sight;
}

bool python_call_soon(int (*call)(void *unused)) {
    return interpreter.layout && !interpreter.is_finalizing() && interpreter.is_initialized() &&
           interpreter.add_pending_call(call, NULL) == 0;
}
