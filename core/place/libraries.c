#include "core/place/libraries.h"

#include "core/common/text.h"

#include <fnmatch.h>
#include <string.h>

static bool has_file(const char *const *globs, const char *path, bool is_module) {
    for (; globs && *globs; globs++) {
        bool is_for_name = !strchr(*globs, '/');
        if ((is_module || !is_for_name) && fnmatch(*globs, is_for_name ? text_file_name(path) : path, 0) == 0)
            return true;
    }
    return false;
}

static const Library *first_row(const char *path, bool is_module, bool needs_origin) {
    const Library *row = libraries;
    while (row->name && ((needs_origin && !row->origin) || !has_file(row->files, path, is_module)))
        row++;
    return row;
}

const Library *library_of(const char *path) {
    return first_row(path, true, false);
}

const Library *library_of_source(const char *path) {
    return first_row(path, false, false);
}

CodeOrigin code_origin(const char *path) {
    return first_row(path, true, true)->origin;
}

CodeOrigin source_origin(const char *path) {
    return first_row(path, false, true)->origin;
}

unsigned function_roles(const char *name) {
    unsigned roles = 0;
    for (const FunctionGlob *row = function_globs; *name && row->glob; row++)
        if (fnmatch(row->glob, name, 0) == 0)
            roles |= row->role;
    return roles;
}

bool library_has_cache_named(const char *folder_name) {
    for (const Library *row = libraries; row->name; row++)
        if (has_file(row->caches, folder_name, true))
            return true;
    return false;
}

bool library_needs_lines(const char *path) {
    return !library_of(path)->is_c_library;
}
