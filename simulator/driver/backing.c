#include "simulator/driver/backing.h"

#include "core/common/careful.h"
#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "simulator/driver/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_PAGE = 64 * KiB, LABEL_MAGIC = 0x6d697366, UNCOMMITTED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

static uint64_t map_anonymous(uint64_t hint, uint64_t size, int protection) {
    void *mapping = mmap(as_pointer(hint), size, protection, UNCOMMITTED, -1, 0);
    return mapping == MAP_FAILED ? 0 : (uintptr_t)mapping;
}

void addresses_free(uint64_t start, uint64_t size) {
    if (start && size)
        munmap(as_pointer(start), size);
}

uint64_t addresses_reserve(uint64_t size, uint64_t alignment, uint64_t hint) {
    uint64_t start = map_anonymous(hint, size, PROT_NONE);
    if (start % alignment == 0)
        return start;
    addresses_free(start, size);
    if (!(start = map_anonymous(0, saturating_add(size, alignment), PROT_NONE)))
        return 0;
    /* The top end, so that neighbours touch, and the kernel counts them as one mapping. */
    uint64_t aligned = (start + alignment) / alignment * alignment;
    addresses_free(start, aligned - start);
    addresses_free(aligned + size, alignment - (aligned - start));
    return aligned;
}

bool addresses_are_readable(uint64_t start, uint64_t size) {
    uint64_t page = (uint64_t)getpagesize();
    uint64_t last = start + size - 1;
    return start + size >= start && is_readable(as_pointer(start)) &&
           (last / page == start / page || is_readable(as_pointer(last))) &&
           (size <= page || msync(as_pointer(start - start % page), size + start % page, MS_ASYNC) == 0);
}

char *backing_bytes(Backing *backing) {
    if (!backing->bytes)
        backing->bytes = as_pointer(map_anonymous(0, backing->size, PROT_READ | PROT_WRITE));
    return backing->bytes;
}

void backing_clear(Backing *backing, uint64_t offset, uint64_t size) {
    uint64_t end = offset + size < backing->written ? offset + size : backing->written;
    uint64_t first_page = round_up(offset, LARGEST_PAGE);
    uint64_t pages_end = end / LARGEST_PAGE * LARGEST_PAGE;
    if (offset >= end)
        return;
    if (first_page < pages_end && madvise(backing->bytes + first_page, pages_end - first_page,
                                          backing->is_shared ? MADV_REMOVE : MADV_DONTNEED) == 0) {
        memset(backing->bytes + offset, 0, first_page - offset);
        offset = pages_end;
    }
    memset(backing->bytes + offset, 0, end - offset);
}

void backing_free(Backing *backing) {
    if (backing->bytes)
        marks_forget((Range){(uintptr_t)backing->bytes, backing->size});
    addresses_free((uintptr_t)backing->bytes, backing->size);
    if (backing->is_shared && !backing->is_imported)
        close(backing->descriptor);
    *backing = (Backing){.size = backing->size};
}

/* The file has its label, and then from LARGEST_PAGE on the bytes. */
static bool map_file(Backing *backing, int descriptor) {
    void *bytes = mmap(backing->bytes, backing->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_NORESERVE | (backing->bytes ? MAP_FIXED : 0), descriptor, LARGEST_PAGE);
    if (bytes == MAP_FAILED)
        return false;
    backing->bytes = bytes;
    backing->written = backing->size;
    return backing->is_shared = true;
}

static bool copy_to_file(const Backing *backing, int descriptor) {
    for (uint64_t offset = 0; offset < backing->written; offset += LARGEST_PAGE) {
        const char *page = backing->bytes + offset;
        size_t length = backing->size - offset < LARGEST_PAGE ? backing->size - offset : LARGEST_PAGE;
        if ((page[0] || memcmp(page, page + 1, length - 1) != 0) &&
            !file_write_at(descriptor, page, length, (off_t)(LARGEST_PAGE + offset)))
            return false;
    }
    return true;
}

bool backing_share(Backing *backing, SharedLabel label) {
    if (backing->is_shared)
        return true;
    label.magic = LABEL_MAGIC;
    label.size = backing->size;
    label.serial = backing->serial = hash_word(clock_ns(CLOCK_MONOTONIC), (uintptr_t)backing);
    int descriptor = backing->descriptor = memfd_create("cufault-simulated-memory", MFD_CLOEXEC);
    if (descriptor >= 0 && !(ftruncate(descriptor, (off_t)(LARGEST_PAGE + backing->size)) == 0 &&
                             file_write_at(descriptor, &label, sizeof label, 0) && copy_to_file(backing, descriptor) &&
                             map_file(backing, descriptor)))
        close(descriptor);
    if (backing->is_shared)
        marks_publish((Range){(uintptr_t)backing->bytes, backing->size});
    return backing->is_shared;
}

int backing_open(int pid, int descriptor) {
    OWNED char *path = heap_format("/proc/%d/fd/%d", pid, descriptor);
    int opened = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (opened >= 0)
        flock(opened, LOCK_SH | LOCK_NB);
    return opened;
}

bool backing_is_open_elsewhere(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool backing_import(Backing *backing, int descriptor, ApiKind kind, SharedLabel *label) {
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) ||
        pread(descriptor, label, sizeof *label, 0) != sizeof *label || label->magic != LABEL_MAGIC ||
        label->kind != kind || (uint64_t)file.st_size - LARGEST_PAGE != label->size)
        return false;
    *backing = (Backing){.size = label->size, .is_imported = true, .serial = label->serial};
    return map_file(backing, descriptor);
}

bool backing_show(const Backing *backing, uint64_t address, uint64_t size, unsigned access) {
    if (!backing || !access)
        return mmap(as_pointer(address), size, PROT_NONE, UNCOMMITTED | MAP_FIXED, -1, 0) != MAP_FAILED;
    return mremap(backing->bytes, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, as_pointer(address)) != MAP_FAILED &&
           mprotect(as_pointer(address), size,
                    access == CU_MEM_ACCESS_FLAGS_PROT_READ ? PROT_READ : PROT_READ | PROT_WRITE) == 0;
}
