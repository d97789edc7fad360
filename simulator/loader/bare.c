#include "simulator/loader/bare.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

long bare_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

MappedFile bare_map(const char *path) {
    long descriptor = BARE_CALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return (MappedFile){0};
    long length = BARE_CALL(lseek, descriptor, 0, SEEK_END);
    long address = length > 0 ? BARE_CALL(mmap, 0, length, PROT_READ, MAP_PRIVATE, descriptor) : -1;
    BARE_CALL(close, descriptor);
    return address < 0 ? (MappedFile){0} : (MappedFile){(const char *)address, (size_t)length};
}

void bare_unmap(MappedFile file) {
    if (file.bytes)
        BARE_CALL(munmap, file.bytes, file.length);
}

const char *bare_keep(TextRoom *room, const char *text, size_t length) {
    char *copy = room->next;
    size_t used = 0;
    for (; used < length && text[used] && copy + used < room->end; used++)
        copy[used] = text[used];
    if (copy + used >= room->end)
        return NULL;
    copy[used] = '\0';
    room->next += used + 1;
    return copy;
}

const char *bare_file_name(const char *path) {
    for (const char *slash; (slash = strchr(path, '/'));)
        path = slash + 1;
    return path;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
void *memcpy(void *to, const void *from, size_t length) {
    for (size_t i = 0; i < length; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t length) {
    for (size_t i = 0; i < length; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

int strncmp(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (a[i] != b[i] || !a[i])
            return (unsigned char)a[i] - (unsigned char)b[i];
    return 0;
}

int strcmp(const char *a, const char *b) {
    return strncmp(a, b, SIZE_MAX);
}

char *strchr(const char *text, int character) {
    for (; *text != (char)character; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *accepted) {
    size_t length = 0;
    while (text[length] && strchr(accepted, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *refused) {
    size_t length = 0;
    while (!strchr(refused, text[length]))
        length++;
    return length;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
