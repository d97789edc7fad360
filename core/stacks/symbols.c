#include "core/stacks/symbols.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *demangle(const char *name, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

typedef struct {
    uint64_t start, size;
    const char *name;
} Function;

typedef struct {
    char *path;
    Dwfl *session;
    Dwfl_Module *elf;    /* NULL if the file cannot be read. */
    Function *functions; /* Sorted: libdw's own lookup scans every symbol, and PyTorch has half a million. */
    size_t function_count;
} Module;

struct Symbols {
    Module *modules;
    size_t module_count;
    Frame *frames;
    size_t frame_count;
    Index resolved; /* An address's frames, as first << 8 | count. */
    char **texts;
    size_t text_count;
    int root;
    bool (*needs_lines)(const char *path);
};

Symbols *symbols_create(bool (*needs_lines)(const char *path)) {
    Symbols *symbols = heap_zeroed(sizeof *symbols);
    symbols->needs_lines = needs_lines;
    return symbols;
}

void symbols_set_root(Symbols *symbols, int root) {
    symbols->root = root;
}

/* Ubuntu sets DEBUGINFOD_URLS for everyone. libdw would then send the program's build ids to a server, and wait. */
static int find_local_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                                const char *link, GElf_Word crc, char **found) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    OWNED char *saved = servers ? heap_copy(servers) : NULL;
    unsetenv("DEBUGINFOD_URLS");
    int descriptor = dwfl_standard_find_debuginfo(module, data, name, base, file, link, crc, found);
    if (saved)
        setenv("DEBUGINFOD_URLS", saved, true);
    return descriptor;
}

static int by_start(const void *left, const void *right) {
    const Function *a = left;
    const Function *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* The program's own way to a file is taken only if it must be, since an open file keeps that whole view alive. */
static char *path_to_open(const Symbols *symbols, const char *path) {
    struct stat seen;
    struct stat real;
    OWNED char *inside = heap_format("/proc/self/fd/%d/%s", symbols->root, path);
    bool differs = symbols->root && stat(inside, &seen) == 0 &&
                   (stat(path, &real) != 0 || real.st_size != seen.st_size ||
                    memcmp(&real.st_mtim, &seen.st_mtim, sizeof real.st_mtim) != 0);
    return heap_copy(differs ? inside : path);
}

static void open_module(Module *module, const char *file) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_local_debuginfo};
    struct stat status;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) || !(module->session = dwfl_begin(&callbacks)))
        return;
    module->elf = dwfl_report_elf(module->session, module->path, file, -1, 0, true);
    dwfl_report_end(module->session, NULL, NULL);
    int symbol_count = module->elf ? dwfl_module_getsymtab(module->elf) : 0;
    for (int i = 1; i < symbol_count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module->elf, i, &symbol, &start, NULL, NULL, NULL);
        if (name && symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            APPEND(module->functions, module->function_count) = (Function){start, symbol.st_size, name};
    }
    if (module->functions)
        qsort(module->functions, module->function_count, sizeof(Function), by_start);
}

static const Module *module_at(Symbols *symbols, const char *path) {
    for (size_t i = 0; i < symbols->module_count; i++)
        if (!strcmp(symbols->modules[i].path, path))
            return &symbols->modules[i];
    APPEND(symbols->modules, symbols->module_count) = (Module){.path = heap_copy(path)};
    Module *module = &symbols->modules[symbols->module_count - 1];
    OWNED char *file = path_to_open(symbols, path);
    open_module(module, file);
    return module;
}

static int holds_address(const void *address, const void *element) {
    const Function *function = element;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < function->start ? -1 : wanted - function->start >= function->size;
}

static const char *function_at(const Module *module, uint64_t address) {
    if (!module->functions)
        return NULL;
    const Function *found = bsearch(&address, module->functions, module->function_count, sizeof *found, holds_address);
    return found ? found->name : NULL;
}

char *symbols_demangle(const char *name) {
    OWNED char *unversioned = heap_format("%.*s", (int)strcspn(name, "@"), name);
    char *readable = text_starts_with(name, "_Z") ? demangle(unversioned, NULL, NULL, NULL) : NULL;
    return readable ? readable : heap_copy(unversioned);
}

static void add_frame(Symbols *symbols, Frame frame, const char *function) {
    frame.function = APPEND(symbols->texts, symbols->text_count) = symbols_demangle(function ? function : "");
    frame.file = frame.file ? frame.file : "";
    APPEND(symbols->frames, symbols->frame_count) = frame;
}

static Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static const char *inlined_name(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

/* Adds a frame for each function inlined at the address, and leaves in `frame` where the outermost was called from. */
static void add_inlined_frames(Symbols *symbols, Dwarf_Die *unit, Dwarf_Addr address, Frame *frame) {
    OWNED Dwarf_Die *innermost = NULL;
    OWNED Dwarf_Die *scopes = NULL;
    Dwarf_Files *files;
    if (dwarf_getscopes(unit, address, &innermost) <= 0 || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    int count = dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count && i < STACK_MAX_SOURCE_FRAMES; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        add_frame(symbols, *frame, inlined_name(&scopes[i]));
        frame->file = dwarf_filesrc(files, attribute_number(&scopes[i], DW_AT_call_file), NULL, NULL);
        frame->line = (uint32_t)attribute_number(&scopes[i], DW_AT_call_line);
    }
}

/* libdw's own search needs .debug_aranges, which clang does not write, and takes a gap for part of the unit before. */
static bool find_unit(const Module *module, Dwarf_Addr *address, Dwarf_Die *unit) {
    Dwarf_Addr bias;
    Dwarf *dwarf = module->elf ? dwfl_module_getdwarf(module->elf, &bias) : NULL;
    if (!dwarf)
        return false;
    *address -= bias;
    if (dwarf_addrdie(dwarf, *address, unit))
        return true;
    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, *address) > 0)
            return true;
    return false;
}

static void add_frames(Symbols *symbols, CodeAddress code) {
    const Module *module = module_at(symbols, code.module);
    Frame frame = {.module = module->path, .offset = code.offset};
    uint64_t call_instruction = code.offset - 1;
    Dwarf_Addr address = call_instruction;
    Dwarf_Die unit;
    bool has_unit = symbols->needs_lines(module->path) && find_unit(module, &address, &unit);
    Dwarf_Line *line = has_unit ? dwarf_getsrc_die(&unit, address) : NULL;
    int number;
    if (line && dwarf_lineno(line, &number) == 0) {
        frame.file = dwarf_linesrc(line, NULL, NULL);
        frame.line = (uint32_t)number;
        add_inlined_frames(symbols, &unit, address, &frame);
    }
    add_frame(symbols, frame, function_at(module, call_instruction));
}

static size_t resolve(void *namer, CodeAddress address, Frame *frames, size_t room) {
    Symbols *symbols = namer;
    uint64_t key = hash_text(address.offset, address.module);
    uint64_t span = index_get(&symbols->resolved, key);
    if (!span) {
        size_t first = symbols->frame_count;
        add_frames(symbols, address);
        span = first << 8 | (symbols->frame_count - first);
        index_put(&symbols->resolved, key, span);
    }
    size_t count = (span & 0xff) < room ? span & 0xff : room;
    memcpy(frames, symbols->frames + (span >> 8), count * sizeof *frames);
    return count;
}

void symbols_resolve_stack(Symbols *symbols, const PackedStack *packed, Stack *stack) {
    packed_unpack(packed, resolve, symbols, stack);
}

uint64_t symbols_build_of(void *symbols, const char *path) {
    const Module *module = module_at(symbols, path);
    const unsigned char *id;
    GElf_Addr address;
    struct stat status;
    int length = module->elf ? dwfl_module_build_id(module->elf, &id, &address) : 0;
    uint64_t hash = length <= 0 && stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    for (int i = 0; i < length; i++)
        hash = hash_word(hash, id[i]);
    return hash;
}

void symbols_destroy(Symbols *symbols) {
    for (size_t i = 0; i < symbols->module_count; i++) {
        dwfl_end(symbols->modules[i].session);
        free(symbols->modules[i].functions);
        free(symbols->modules[i].path);
    }
    for (size_t i = 0; i < symbols->text_count; i++)
        free(symbols->texts[i]);
    index_clear(&symbols->resolved);
    free(symbols->texts);
    free(symbols->frames);
    free(symbols->modules);
    free(symbols);
}
