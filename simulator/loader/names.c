#include "simulator/loader/names.h"

#include "simulator/loader/search.h"
#include "simulator/loader/spares.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/limits.h>

/* Past these, objects are not looked at. */
enum { MOST_OBJECTS = 4096, PATH_BYTES = 256 * 1024 };

static char executable_path[PATH_MAX];
static const struct link_map *executable_map;

/* What is loaded, from the executable on; and then the files that are about to be. */
static struct {
    ElfObject objects[MOST_OBJECTS];
    size_t count, loaded_count;
    const ElfObject *self;
    bool lacks_library;
    char paths[PATH_BYTES];
    TextRoom room;
} scene;

static struct {
    const char *paths[SIMULATED_LIBRARY_COUNT];
    char bytes[PATH_BYTES];
    TextRoom room;
} own_copies;

const char *names_own_copy(SimulatedLibraryId library) {
    return __atomic_load_n(&own_copies.paths[library], __ATOMIC_ACQUIRE);
}

static void begin_scene(void) {
    scene.count = 0;
    scene.self = NULL;
    scene.lacks_library = false;
    scene.room = TEXT_ROOM(scene.paths);
    for (const struct link_map *map = executable_map; map && scene.count < MOST_OBJECTS; map = map->l_next) {
        if (map->l_ld == _DYNAMIC)
            scene.self = &scene.objects[scene.count];
        const char *path = *map->l_name ? map->l_name : executable_path;
        scene.objects[scene.count++] = elf_object_loaded(path, map->l_addr, map->l_ld);
    }
    scene.loaded_count = scene.count;
}

static void end_scene(void) {
    spares_finish(scene.self);
    for (size_t i = scene.loaded_count; i < scene.count; i++)
        bare_unmap(scene.objects[i].file);
}

static ElfObject *object_named(const char *name) {
    for (ElfObject *object = scene.objects; object < scene.objects + scene.count; object++)
        if (!strcmp(object->soname, name) || !strcmp(object->path, name))
            return object;
    return NULL;
}

/* A wheel's copy under another name does get loaded, but its functions cannot run on the simulator. An executable has
 * its own place for a library's variable, which the loader fills from the library's. */
static bool is_defined(const char *name, const ElfW(Sym) * like) {
    size_t first = ELF64_ST_TYPE(like->st_info) == STT_OBJECT ? 1 : 0;
    for (const ElfObject *object = scene.objects + first; object < scene.objects + scene.count; object++)
        if (elf_object_defines(object, name) &&
            (!simulated_library_named(object->soname) || elf_object_is_cufaults(object)))
            return true;
    return false;
}

/* Left out: the names of versions, what the linker adds, and the copies of C++'s inline functions, which every user of
 * them has itself. */
static bool is_export(const ElfW(Sym) * symbol, const char *name) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool is_inline = ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL && !strncmp(name, "_Z", 2);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && !is_inline &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT);
}

static void define_exports(const ElfObject *copy, const SimulatedLibrary *library) {
    const ElfObject *simulated = object_named(library->soname);
    for (size_t i = 0, count = simulated ? elf_object_symbol_count(copy) : 0; i < count; i++) {
        const char *name = copy->strings + copy->symbols[i].st_name;
        if (is_export(&copy->symbols[i], name) && !elf_object_defines(simulated, name) &&
            !is_defined(name, &copy->symbols[i]))
            spares_define(scene.self, name, &copy->symbols[i], library);
    }
}

/* The simulator is a driver of one version, and a program that asks for a newer call must not find a real driver's. */
static void adopt(const ElfObject *copy, const SimulatedLibrary *library, bool would_be_loaded) {
    SimulatedLibraryId id = (SimulatedLibraryId)(library - simulated_libraries);
    if (id == SIMULATED_DRIVER || (own_copies.paths[id] && !strcmp(own_copies.paths[id], copy->path)))
        return;
    define_exports(copy, library);
    if (would_be_loaded && !own_copies.paths[id])
        __atomic_store_n(&own_copies.paths[id], bare_keep(&own_copies.room, copy->path, SIZE_MAX), __ATOMIC_RELEASE);
}

/* Only a name that nothing defines is taken, so a program's own ncclHelper stays its own. That is not known while
 * a library is missing, which the program may yet load by its path. */
static void define_references(const ElfObject *object, const SimulatedLibrary *library) {
    for (size_t i = 0, count = scene.lacks_library ? 0 : elf_object_symbol_count(object); i < count; i++) {
        const ElfW(Sym) *symbol = &object->symbols[i];
        const char *name = object->strings + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            simulated_library_could_have(library, name) && !is_defined(name, symbol))
            spares_define(scene.self, name, symbol, library);
    }
}

static void add_file(ElfObject found, const ElfObject *asker) {
    const char *path = scene.count < MOST_OBJECTS ? bare_keep(&scene.room, found.path, SIZE_MAX) : NULL;
    if (!path || object_named(path)) {
        bare_unmap(found.file);
        return;
    }
    if (found.soname == bare_file_name(found.path))
        found.soname = bare_file_name(path);
    found.path = path;
    found.needed_by = asker;
    scene.objects[scene.count++] = found;
}

/* Breadth first, as the loader goes, since the first to need a library decides where it is looked for. */
static void add_dependencies(size_t first) {
    for (ElfObject *object = scene.objects + first; object < scene.objects + scene.count; object++) {
        size_t at = 0;
        for (const char *name; (name = elf_object_next_needed(object, &at));) {
            ElfObject found;
            ElfObject *known = object_named(name);
            if (known && known > object && !known->needed_by)
                known->needed_by = object;
            if (known || !first)
                continue;
            if (search_library(&found, name, object, scene.objects))
                add_file(found, object);
            else
                scene.lacks_library = true;
        }
    }
}

static void serve(const ElfObject *object) {
    size_t at = 0;
    for (const char *name; (name = elf_object_next_needed(object, &at));) {
        const SimulatedLibrary *library = simulated_library_named(name);
        ElfObject copy;
        if (library && library != &simulated_libraries[SIMULATED_DRIVER] &&
            search_library(&copy, name, object, scene.objects)) {
            adopt(&copy, library, true);
            bare_unmap(copy.file);
        }
    }
    /* After all exports, since cublasLtMatmul could be a name of cuBLAS too. */
    at = 0;
    for (const char *name; (name = elf_object_next_needed(object, &at));)
        if (simulated_library_named(name))
            define_references(object, simulated_library_named(name));
}

/* LD_PRELOAD may have brought in a copy of the program's, behind the simulated one. */
static void serve_from(size_t first) {
    add_dependencies(first);
    for (const ElfObject *object = scene.objects + first; object < scene.objects + scene.count; object++)
        if (simulated_library_named(object->soname) && !elf_object_is_cufaults(object))
            adopt(object, simulated_library_named(object->soname), true);
    for (const ElfObject *object = scene.objects + first; object < scene.objects + scene.count; object++)
        if (!elf_object_is_cufaults(object))
            serve(object);
}

/* Not by _r_debug. An executable that mentions a variable of the loader's has its own copy, which is not filled in yet.
 * dladdr1 needs nothing of the C library to have started. */
static void find_executable_map(void) {
    Dl_info self;
    if (!dladdr1(_DYNAMIC, &self, (void **)&executable_map, RTLD_DL_LINKMAP))
        return;
    while (executable_map->l_prev)
        executable_map = executable_map->l_prev;
}

void names_prepare_start(void) {
    own_copies.room = TEXT_ROOM(own_copies.bytes);
    BARE_CALL(readlinkat, AT_FDCWD, "/proc/self/exe", executable_path, sizeof executable_path - 1);
    find_executable_map();
    begin_scene();
    if (scene.self)
        serve_from(0);
    end_scene();
}

/* Code that is in no file is put down to the one before it. */
static const ElfObject *object_at(const void *address) {
    const ElfObject *nearest = scene.objects;
    for (const ElfObject *object = scene.objects; object < scene.objects + scene.count; object++)
        if (object->base <= (uintptr_t)address && (nearest->base > (uintptr_t)address || object->base > nearest->base))
            nearest = object;
    return nearest;
}

static const SimulatedLibrary *prepare_for(const char *name, bool only_asks, const ElfObject *asker) {
    ElfObject found;
    if ((object_named(name) && !simulated_library_named(name)) || !search_library(&found, name, asker, scene.objects))
        return NULL;
    const SimulatedLibrary *library = simulated_library_named(found.soname);
    if (library || only_asks) {
        if (library)
            adopt(&found, library, !only_asks);
        bare_unmap(found.file);
        return library;
    }
    add_file(found, asker);
    serve_from(scene.loaded_count);
    return NULL;
}

const SimulatedLibrary *names_prepare_dlopen(const char *name, bool only_asks, const void *caller) {
    begin_scene();
    const SimulatedLibrary *library = scene.self ? prepare_for(name, only_asks, object_at(caller)) : NULL;
    end_scene();
    return library;
}
