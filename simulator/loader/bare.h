/* What this library uses in place of the C library.
 *
 * Its first work is done while the loader relocates the program. The C library has not started by then, and its
 * functions may have been taken over by a sanitizer or an allocator that cannot run yet. So bare.c defines the few of
 * <string.h> that are used here, for this library alone, and system calls are made directly. */
#pragma once

#include <string.h>
#include <sys/syscall.h>

/* Returns the kernel's answer, which for an error is its negative number. errno stays as it is. */
long bare_call(long number, long a, long b, long c, long d, long e, long f);
#define BARE_CALL(name, ...) BARE_CALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define BARE_CALL_PADDED(number, a, b, c, d, e, f, ...)                                                                \
    bare_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

typedef struct {
    const char *bytes; /* NULL if the file could not be mapped. */
    size_t length;
} MappedFile;

MappedFile bare_map(const char *path);
void bare_unmap(MappedFile file);

/* Room for texts. What does not fit is refused. */
typedef struct {
    char *next, *end;
} TextRoom;

#define TEXT_ROOM(array) ((TextRoom){array, (array) + sizeof(array)})

/* A copy of at most `length` bytes of the text, or NULL. */
const char *bare_keep(TextRoom *room, const char *text, size_t length);

/* What follows the last slash. */
const char *bare_file_name(const char *path);
