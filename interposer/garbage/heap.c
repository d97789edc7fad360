/* Fills what malloc and its like give. M_PERTURB would miss the blocks that glibc caches for each thread, and would
 * commit all of a block of many GiB. */
#include "interposer/garbage/garbage.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Of a longer block only the two ends are filled, where a struct's other members are. */
enum { END_BYTES = 64 * 1024 };

/* A sanitizer takes the caller of malloc for the block's owner, and has garbage of its own. */
extern size_t sanitizers_size(const void *block) __asm__("__sanitizer_get_allocated_size")
    __attribute__((weak, visibility("default")));

/* The program's allocator. It is found in the first allocation, before there is a second thread. */
static struct {
    __typeof__(malloc) *malloc;
    __typeof__(realloc) *realloc;
    __typeof__(memalign) *memalign, *aligned_alloc;
    __typeof__(posix_memalign) *posix_memalign;
    __typeof__(malloc_usable_size) *malloc_usable_size;
    bool is_filled;
} next;

#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#define VERSION_OF_C11 "GLIBC_2.16"
#else
#define FIRST_VERSION "GLIBC_2.17"
#define VERSION_OF_C11 "GLIBC_2.17"
#endif

static void *library_of(const void *function) {
    Dl_info library;
    return dladdr(function, &library) ? library.dli_fbase : NULL;
}

/* dlsym passes over glibc's libc_malloc_debug.so, whose functions can be had only by their versions. */
static void *find_next(const char *name, const char *version) {
    void *versioned = dlvsym(RTLD_NEXT, name, version);
    bool is_glibcs = library_of(versioned) == library_of(gnu_get_libc_version());
    return versioned && !is_glibcs ? versioned : dlsym(RTLD_NEXT, name);
}

#define FIND(name, version) (next.name = (__typeof__(next.name))find_next(#name, version))

/* An allocator that does not tell its sizes leaves that function to glibc, which would misread its blocks. */
__attribute__((noinline)) static void find_allocator(void) {
    FIND(realloc, FIRST_VERSION);
    FIND(memalign, FIRST_VERSION);
    FIND(aligned_alloc, VERSION_OF_C11);
    FIND(posix_memalign, FIRST_VERSION);
    FIND(malloc_usable_size, FIRST_VERSION);
    FIND(malloc, FIRST_VERSION);
    next.is_filled = !sanitizers_size && library_of((void *)next.malloc) == library_of((void *)next.malloc_usable_size);
}

static bool is_filled(void) {
    if (!next.malloc)
        find_allocator();
    return next.is_filled;
}

/* To the block's true end, which a later realloc may hand to the program without moving it. */
static void *fill_from(size_t start, void *block) {
    size_t end = block ? next.malloc_usable_size(block) : 0;
    if (end > start + 2 * (size_t)END_BYTES) {
        memset((char *)block + start, GARBAGE_BYTE, END_BYTES);
        start = end - END_BYTES;
    }
    if (end > start)
        memset((char *)block + start, GARBAGE_BYTE, end - start);
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
GARBAGE_EXPORT void *malloc(size_t size) {
    return is_filled() ? fill_from(0, next.malloc(size)) : next.malloc(size);
}

GARBAGE_EXPORT void *realloc(void *block, size_t size) {
    if (!is_filled())
        return next.realloc(block, size);
    size_t kept = block ? next.malloc_usable_size(block) : 0;
    return fill_from(kept, next.realloc(block, size));
}

GARBAGE_EXPORT void *memalign(size_t alignment, size_t size) {
    return is_filled() ? fill_from(0, next.memalign(alignment, size)) : next.memalign(alignment, size);
}

GARBAGE_EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return is_filled() ? fill_from(0, next.aligned_alloc(alignment, size)) : next.aligned_alloc(alignment, size);
}

GARBAGE_EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!is_filled())
        return next.posix_memalign(block, alignment, size);
    int error = next.posix_memalign(block, alignment, size);
    if (!error)
        fill_from(0, *block);
    return error;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
