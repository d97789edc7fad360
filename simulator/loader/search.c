#include "simulator/loader/search.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>

typedef struct {
    char text[PATH_MAX];
    size_t length; /* Past the text's room if the path is too long. */
} Path;

static Path candidate;

/* LD_LIBRARY_PATH as the process began with it, which is all that the loader knows of; or NULL. */
static const char *first_library_path(void) {
    enum { MOST_BYTES = 8 * 1024 * 1024, LONGEST_VARIABLE = 128 * 1024 };
    static const char opening[] = "LD_LIBRARY_PATH=";
    static char room[LONGEST_VARIABLE];
    static const char *path;
    static bool is_read;
    if (is_read)
        return path;
    is_read = true;
    long variables = BARE_CALL(mmap, 0, MOST_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (variables < 0)
        return NULL;
    long descriptor = BARE_CALL(openat, AT_FDCWD, "/proc/self/environ", O_RDONLY | O_CLOEXEC);
    long length = 0;
    for (long got; (got = BARE_CALL(read, descriptor, variables + length, MOST_BYTES - 1 - length)) > 0;)
        length += got;
    BARE_CALL(close, descriptor);
    for (const char *variable = (char *)variables; variable < (char *)variables + length;
         variable += strlen(variable) + 1)
        if (!strncmp(variable, opening, sizeof opening - 1))
            path = bare_keep(&TEXT_ROOM(room), variable + sizeof opening - 1, SIZE_MAX);
    BARE_CALL(munmap, variables, MOST_BYTES);
    return path;
}

static void append(const char *text, size_t length) {
    if (candidate.length + length < sizeof candidate.text) {
        memcpy(candidate.text + candidate.length, text, length);
        candidate.text[candidate.length + length] = '\0';
    }
    candidate.length += length;
}

static size_t length_of_origin_token(const char *text) {
    static const char *const tokens[] = {"$ORIGIN", "${ORIGIN}"};
    for (size_t i = 0; i < sizeof tokens / sizeof *tokens; i++)
        if (!strncmp(text, tokens[i], strlen(tokens[i])))
            return strlen(tokens[i]);
    return 0;
}

static void begin_with(const char *text, size_t length, const ElfObject *origin) {
    size_t folder_length = (size_t)(bare_file_name(origin->path) - origin->path);
    candidate.length = 0;
    for (const char *end = text + length; text < end;) {
        size_t token = length_of_origin_token(text);
        if (token)
            append(origin->path, folder_length);
        append(token ? "." : text, 1);
        text += token ? token : 1;
    }
}

static bool open_candidate(ElfObject *found) {
    if (candidate.length >= sizeof candidate.text || !elf_object_open(found, candidate.text))
        return false;
    if (!elf_object_is_cufaults(found))
        return true;
    bare_unmap(found->file);
    return false;
}

/* An empty item of the list is the working folder. */
static bool search_folders(ElfObject *found, const char *name, const char *folders, const ElfObject *origin) {
    for (const char *folder = folders && *folders ? folders : NULL; folder;) {
        size_t length = strcspn(folder, ":;");
        begin_with(folder, length, origin);
        append("/", length ? 1 : 0);
        append(name, strlen(name));
        if (open_candidate(found))
            return true;
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return false;
}

/* The cache as ldconfig has written it since glibc 2.32. A text's place counts from the start of the file. */
typedef struct {
    char magic[20];
    uint32_t count, unused[6];
    struct {
        uint32_t flags, name, path, unused[3];
    } entries[];
} Cache;

static bool search_cache(ElfObject *found, const char *name) {
    MappedFile file = bare_map("/etc/ld.so.cache");
    const Cache *cache = (const Cache *)file.bytes;
    bool is_known = file.length > sizeof *cache &&
                    !strncmp(cache->magic, "glibc-ld.so.cache1.1", sizeof cache->magic) &&
                    cache->count <= (file.length - sizeof *cache) / sizeof *cache->entries;
    bool is_found = false;
    for (size_t i = 0; is_known && !is_found && i < cache->count; i++) {
        if (cache->entries[i].name >= file.length || cache->entries[i].path >= file.length ||
            strcmp(file.bytes + cache->entries[i].name, name) != 0)
            continue;
        const char *path = file.bytes + cache->entries[i].path;
        candidate.length = 0;
        append(path, strlen(path));
        is_found = open_candidate(found);
    }
    bare_unmap(file);
    return is_found;
}

static bool search_rpaths(ElfObject *found, const char *name, const ElfObject *asker, const ElfObject *executable) {
    if (asker->runpath)
        return false;
    for (const ElfObject *object = asker; object && object != executable; object = object->needed_by)
        if (search_folders(found, name, object->rpath, object))
            return true;
    return search_folders(found, name, executable->rpath, executable);
}

bool search_library(ElfObject *found, const char *name, const ElfObject *asker, const ElfObject *executable) {
    if (strchr(name, '/')) {
        begin_with(name, strlen(name), asker);
        return open_candidate(found);
    }
    return search_rpaths(found, name, asker, executable) ||
           search_folders(found, name, first_library_path(), executable) ||
           search_folders(found, name, asker->runpath, asker) || search_cache(found, name);
}
