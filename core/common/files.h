/* Whole files and folders. On failure these leave the cause in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* The file's bytes and a final NUL, or NULL; EFBIG past `limit` bytes. `length` may be NULL. The caller frees it. */
char *file_read(const char *path, size_t limit, size_t *length);

bool file_write(const char *path, const void *bytes, size_t length);
bool file_write_at(int descriptor, const void *bytes, size_t length, off_t offset);

/* Leaves no part of a copy. */
bool file_copy(const char *from, const char *to);

/* Creates a zeroed file with all of its blocks, so that writing to a mapping of it cannot raise SIGBUS. */
bool file_create_filled(const char *path, size_t length);

/* Maps the start of an existing file, shared and writable. NULL if it is shorter than `length`. */
void *file_map(const char *path, size_t length);

/* A file without a name, in TMPDIR or else in the system's temporary folder, that no program inherits; or -1. */
int file_temporary(void);

/* The same with a name, which the caller unlinks and frees. */
int file_temporary_named(char **path);

/* Gives it the mode, the times and, as far as that is allowed, the owner of another. */
void file_take_attributes(const char *path, const struct stat *other);

/* rename, but a file that is replaced leaves its mode to the new one. */
bool file_rename_over(const char *from, const char *to);

/* Visits what is directly in the folder, until `visit` returns false. None of the three follows a symbolic link. */
typedef bool EntryVisitor(const char *path, const struct stat *status, void *context);
bool folder_visit(const char *folder, EntryVisitor *visit, void *context);
void folder_empty(const char *path);
void tree_remove(const char *path);

/* Both take absolute paths without links. A folder is not inside itself. The second leaves any other path whole. */
bool path_is_inside(const char *path, const char *folder);
const char *path_relative_to(const char *path, const char *folder);

/* The path of one of cufault's own files under lib/cufault, found from this executable. The caller frees it. */
char *installed_path(const char *relative);
