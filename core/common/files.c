#include "core/common/files.h"

#include "core/common/heap.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool close_after(int descriptor, bool succeeded) {
    int cause = errno;
    bool closed = close(descriptor) == 0;
    if (!succeeded)
        errno = cause;
    return succeeded && closed;
}

char *file_read(const char *path, size_t limit, size_t *length) {
    enum { STEP = 65536 };
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *bytes = NULL;
    size_t used = 0;
    ssize_t got;
    do {
        bytes = heap_resize(bytes, used + STEP + 1, 1);
        got = TEMP_FAILURE_RETRY(read(descriptor, bytes + used, STEP));
        used += got > 0 ? (size_t)got : 0;
    } while (got > 0 && used <= limit);
    if (got > 0)
        errno = EFBIG;
    if (!close_after(descriptor, got == 0)) {
        free(bytes);
        return NULL;
    }
    bytes[used] = '\0';
    if (length)
        *length = used;
    return bytes;
}

bool file_write_at(int descriptor, const void *bytes, size_t length, off_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote = pwrite(descriptor, (const char *)bytes + done, length - done, offset + (off_t)done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

bool file_write(const char *path, const void *bytes, size_t length) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return descriptor >= 0 && close_after(descriptor, file_write_at(descriptor, bytes, length, 0));
}

bool file_copy(const char *from, const char *to) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    char block[65536];
    ssize_t count = -1;
    for (off_t at = 0;
         copy >= 0 && (count = read(source, block, sizeof block)) > 0 && file_write_at(copy, block, (size_t)count, at);)
        at += count;
    int cause = errno;
    close(source);
    if (copy >= 0 && (close(copy) != 0 || count) && unlink(to) == 0)
        count = -1;
    errno = cause;
    return !count;
}

bool file_create_filled(const char *path, size_t length) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    errno = posix_fallocate(descriptor, 0, (off_t)length);
    return close_after(descriptor, errno == 0);
}

void *file_map(const char *path, size_t length) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    struct stat status;
    void *mapping = MAP_FAILED;
    errno = EINVAL;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size >= length)
        mapping = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return close_after(descriptor, mapping != MAP_FAILED) ? mapping : NULL;
}

int file_temporary_named(char **path) {
    const char *const folders[] = {getenv("TMPDIR"), P_tmpdir};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!folders[i] || !*folders[i])
            continue;
        OWNED char *name = heap_format("%s/cufault-XXXXXX", folders[i]);
        int descriptor = mkostemp(name, O_CLOEXEC);
        if (descriptor >= 0) {
            *path = heap_copy(name);
            return descriptor;
        }
    }
    return -1;
}

int file_temporary(void) {
    OWNED char *path = NULL;
    int descriptor = file_temporary_named(&path);
    if (path)
        unlink(path);
    return descriptor;
}

void file_take_attributes(const char *path, const struct stat *other) {
    if (lchown(path, other->st_uid, other->st_gid) != 0)
        errno = 0;
    if (!S_ISLNK(other->st_mode))
        chmod(path, other->st_mode & ALLPERMS);
    utimensat(AT_FDCWD, path, (struct timespec[]){other->st_atim, other->st_mtim}, AT_SYMLINK_NOFOLLOW);
}

bool file_rename_over(const char *from, const char *to) {
    struct stat old;
    if (stat(to, &old) == 0)
        chmod(from, old.st_mode & ALLPERMS);
    return rename(from, to) == 0;
}

bool folder_visit(const char *folder, EntryVisitor *visit, void *context) {
    DIR *entries = opendir(folder);
    bool goes_on = entries;
    for (const struct dirent *entry; goes_on && (entry = readdir(entries));) {
        struct stat status;
        OWNED char *path = heap_format("%s/%s", strcmp(folder, "/") ? folder : "", entry->d_name);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            goes_on = visit(path, &status, context);
    }
    if (entries)
        closedir(entries);
    return goes_on;
}

/* A folder may have been left without the rights to empty it. */
static bool remove_entry(const char *path, const struct stat *status, void *unused) {
    if (S_ISDIR(status->st_mode) && (status->st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    if (S_ISDIR(status->st_mode))
        folder_visit(path, remove_entry, unused);
    remove(path);
    return true;
}

void folder_empty(const char *path) {
    folder_visit(path, remove_entry, NULL);
}

void tree_remove(const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0)
        remove_entry(path, &status, NULL);
}

bool path_is_inside(const char *path, const char *folder) {
    return path_relative_to(path, folder) != path;
}

const char *path_relative_to(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return *folder && !strncmp(path, folder, length) && path[length] == '/' && path[length + 1] ? path + length + 1
                                                                                                : path;
}

char *installed_path(const char *relative) {
    OWNED char *executable = realpath("/proc/self/exe", NULL);
    return heap_format("%s/lib/cufault/%s", executable ? dirname(dirname(executable)) : "/usr/local", relative);
}
