#include "tool/runner/unwritten.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "core/session/simulated_libraries.h"

enum { MOST_NAMED = 8 };

typedef struct {
    Index written;
    FILE *list;
    size_t count;
} Comparison;

/* A stub is a weak symbol. */
static void note_if_written(const char *name, const GElf_Sym *symbol, void *written) {
    if (symbol->st_shndx != SHN_UNDEF && GELF_ST_BIND(symbol->st_info) == STB_GLOBAL)
        index_put(written, hash_text(0, name), true);
}

static void read_written(Index *written) {
    for (size_t i = 0; i < SIMULATED_LIBRARY_COUNT; i++) {
        OWNED char *name = heap_format("sim/%s", simulated_libraries[i].soname);
        OWNED char *path = installed_path(name);
        ElfFile library = elf_file_open(path);
        elf_file_visit_symbols(&library, note_if_written, written);
        elf_file_close(&library);
    }
}

/* The driver's stubs cannot be told from its calls, and a program does without its profiler. */
static bool is_of_library(const char *name) {
    for (SimulatedLibraryId id = 0; id < SIMULATED_LIBRARY_COUNT; id++)
        if (id != SIMULATED_DRIVER && id != SIMULATED_CUPTI &&
            simulated_library_could_have(&simulated_libraries[id], name))
            return true;
    return false;
}

static void list_if_unwritten(const char *name, const GElf_Sym *symbol, void *context) {
    Comparison *comparison = context;
    if (symbol->st_shndx != SHN_UNDEF || !is_of_library(name))
        return;
    if (!comparison->written.count)
        read_written(&comparison->written);
    if (!index_get(&comparison->written, hash_text(0, name)) && comparison->count++ < MOST_NAMED)
        fprintf(comparison->list, "%s%s", comparison->count > 1 ? ", " : "", name);
}

char *unwritten_functions_of(const ElfFile *file) {
    TextBuffer buffer;
    Comparison comparison = {.list = text_buffer_begin(&buffer)};
    elf_file_visit_symbols(file, list_if_unwritten, &comparison);
    if (comparison.count > MOST_NAMED)
        fprintf(comparison.list, " and %zu more", comparison.count - MOST_NAMED);
    index_clear(&comparison.written);
    OWNED char *list = text_buffer_end(&buffer);
    return comparison.count ? heap_copy(list) : NULL;
}
