#include "playback/format/digest.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t digest_of(const void *bytes, size_t length, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, length, seed);
}

/* nvcc names anonymous namespaces and static kernels after a hash that differs from build to build. Each such part has
 * its length before it. Returns how long the one at `text` is, or 0. */
static size_t length_of_build_part(const char *text) {
    static const char separate[] = "__nv_static_";
    bool is_prefix = text_starts_with(text, separate);
    const char *digits = is_prefix ? text + strlen(separate) : text;
    if (!isdigit((unsigned char)*digits))
        return 0;
    char *rest;
    size_t length = strtoul(digits, &rest, 10);
    if (!is_prefix && !text_starts_with(rest, "_GLOBAL__N_") && !text_starts_with(rest, "_INTERNAL_"))
        return 0;
    if (is_prefix)
        length += strlen("__");
    /* If it is too long, the first digits end the name before, as in "3c1045_GLOBAL__N_". */
    return length <= strlen(rest) ? (size_t)(rest - text) + length : 0;
}

uint32_t digest_of_kernel(const char *symbol) {
    OWNED char *lasting = heap_copy(symbol);
    size_t length = 0;
    while (*symbol) {
        size_t skipped = length_of_build_part(symbol);
        if (skipped)
            symbol += skipped;
        else
            lasting[length++] = *symbol++;
    }
    return (uint32_t)digest_of(lasting, length, 0) | 2;
}
