/* The files that a sweep's program was made of, each with a digest, so that no verdict is carried over to another.
 *
 * They are the executables, libraries and Python modules of its processes that used CUDA, and the files of the working
 * folder that its command names. Those in that folder go by relative paths, since shards may run in other checkouts. */
#pragma once

#include "core/common/facts.h"
#include "core/common/index.h"
#include "core/store/reader.h"
#include "tool/runner/run.h"

/* Starts zeroed. */
typedef struct {
    Index paths; /* A set of the absolute ones that have been looked at. */
    char *lines;
    size_t length;
} ProgramFiles;

void program_files_add_clean_run(ProgramFiles *files, const Run *run, char *const *argv, Trace *trace);

/* A handler may load more. The first gives a line for each path that is new, as far as there is room. */
void program_files_find_new(const ProgramFiles *files, const Run *run, char *paths, size_t room);
bool program_files_add(ProgramFiles *files, const char *paths);

/* Both take the fact's value, and return the path of a file that differs, or NULL. The caller frees it. The second
 * passes over the system's libraries, since shards run on several machines. */
char *program_files_changed_since(const char *lines);
char *program_files_differing(const char *lines, const char *other_lines);

/* From the fact's value, as program_files_add takes them. The caller frees it. */
char *program_files_paths(const char *lines);

void program_files_free(ProgramFiles *files);
