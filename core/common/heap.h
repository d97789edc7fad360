/* Heap allocation that cannot return NULL: when the host has no memory left, the process ends with status 125. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void heap_exhausted(void);

void *heap_zeroed(size_t size) __attribute__((malloc, returns_nonnull));
/* Starts on a cache line. `size` is a multiple of one. */
void *heap_aligned(size_t size) __attribute__((malloc, returns_nonnull));
void *heap_resize(void *block, size_t count, size_t element_size) __attribute__((returns_nonnull));
char *heap_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *heap_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));
char *heap_copy(const char *text) __attribute__((returns_nonnull));

/* Makes room for element `count` in an array that has only ever grown through this function. */
void *heap_grow(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));

/* Adds an element to a growing array, and evaluates to it. */
#define APPEND(array, count) (*((array) = heap_grow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++]))

static inline void heap_free_at(void *variable) {
    __builtin_free(*(void **)variable);
}

/* On a pointer variable: frees what it points to when it goes out of scope. */
#define OWNED __attribute__((cleanup(heap_free_at)))
