/* What nvcc's start-up code registers. Each module is loaded, and each kernel looked up, on first use. */
#include "core/common/heap.h"
#include "core/common/index.h"
#include "simulator/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct Symbol {
    struct Module *module;
    const void *host; /* For a managed variable, where the program keeps its address. */
    const char *name;
    size_t size; /* 0 for a kernel. */
    bool is_managed;
    CUkernel kernel;
    struct Symbol *next;
} Symbol;

typedef struct Module {
    const void *image; /* First, because the program's handle points to it. */
    CUlibrary library;
    pid_t loader;
    bool has_managed;
    Symbol *symbols;
    struct Module *next;
} Module;

enum { GONE = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Module *modules;
static Index symbols; /* From a host address to its Symbol, or to GONE. */

static Symbol *symbol_at(const void *host) {
    uint64_t found = index_get(&symbols, ARG(host));
    return found == GONE ? NULL : as_pointer(found);
}

static int load(Module *module) {
    if (module->library)
        return 0;
    TRY(CALL(cuLibraryLoadData, ARG(&module->library), ARG(module->image)));
    module->loader = getpid();
    for (const Symbol *symbol = module->symbols; symbol; symbol = symbol->next)
        if (symbol->is_managed)
            TRY(CALL(cuLibraryGetManaged, ARG(symbol->host), 0, ARG(module->library), ARG(symbol->name)));
    return 0;
}

static int load_managed(void) {
    int result = 0;
    pthread_mutex_lock(&lock);
    for (Module *module = modules; module && !result; module = module->next)
        result = module->has_managed ? load(module) : 0;
    pthread_mutex_unlock(&lock);
    return result;
}

__attribute__((constructor)) static void add_start_step(void) {
    runtime_start_steps[START_LOAD_MANAGED] = load_managed;
}

static int look_up_kernel(Symbol *symbol, CUkernel *kernel) {
    TRY(load(symbol->module));
    if (!symbol->kernel)
        TRY(CALL(cuLibraryGetKernel, ARG(&symbol->kernel), ARG(symbol->module->library), ARG(symbol->name)));
    *kernel = symbol->kernel;
    return 0;
}

int modules_find_kernel(const void *function, CUkernel *kernel) {
    REQUIRE_OR(*kernel = (CUkernel)function, ERROR_INVALID_FUNCTION);
    pthread_mutex_lock(&lock);
    Symbol *symbol = symbol_at(function);
    int result = symbol && !symbol->size ? look_up_kernel(symbol, kernel) : 0;
    pthread_mutex_unlock(&lock);
    return result;
}

static int look_up_variable(const Symbol *symbol, CUdeviceptr *address, size_t *size) {
    REQUIRE_OR(symbol && symbol->size, ERROR_INVALID_SYMBOL);
    TRY(load(symbol->module));
    *size = symbol->size;
    return CALL(cuLibraryGetGlobal, ARG(address), 0, ARG(symbol->module->library), ARG(symbol->name));
}

static const Symbol *managed_at(const void *address) {
    for (const Module *module = modules; module; module = module->next)
        for (const Symbol *symbol = module->has_managed ? module->symbols : NULL; symbol; symbol = symbol->next)
            if (symbol->is_managed && *(void *const *)symbol->host == address)
                return symbol;
    return NULL;
}

int modules_find_variable(const void *host, CUdeviceptr *address, size_t *size) {
    pthread_mutex_lock(&lock);
    int result = look_up_variable(symbol_at(host) ? symbol_at(host) : managed_at(host), address, size);
    pthread_mutex_unlock(&lock);
    return result;
}

static void add(Symbol symbol) {
    Symbol *kept = heap_zeroed(sizeof *kept);
    pthread_mutex_lock(&lock);
    *kept = symbol;
    kept->next = symbol.module->symbols;
    symbol.module->symbols = kept;
    symbol.module->has_managed |= symbol.is_managed;
    index_put(&symbols, ARG(symbol.host), ARG(kept));
    pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are nvcc's. */

RUNTIME_EXPORT Module *__cudaRegisterFatBinary(const void *image) {
    Module *module = heap_zeroed(sizeof *module);
    pthread_mutex_lock(&lock);
    *module = (Module){.image = image, .next = modules};
    modules = module;
    pthread_mutex_unlock(&lock);
    return module;
}

RUNTIME_EXPORT void __cudaRegisterFatBinaryEnd(void) {
}

RUNTIME_EXPORT void __cudaRegisterFunction(Module *module, const void *host, const void *unused, const char *name) {
    (void)unused;
    add((Symbol){.module = module, .host = host, .name = name});
}

RUNTIME_EXPORT void __cudaRegisterVar(Module *module, const void *host, const void *unused, const char *name,
                                      int is_extern, size_t size) {
    (void)unused, (void)is_extern;
    add((Symbol){.module = module, .host = host, .name = name, .size = size});
}

RUNTIME_EXPORT void __cudaRegisterManagedVar(Module *module, void **host, const void *unused, const char *name,
                                             int is_extern, size_t size) {
    (void)unused, (void)is_extern;
    add((Symbol){.module = module, .host = host, .name = name, .size = size, .is_managed = true});
}

RUNTIME_EXPORT bool __cudaInitModule(void) {
    return !runtime_enter(NEEDS_DRIVER, false) && !load_managed();
}

RUNTIME_EXPORT void __cudaUnregisterFatBinary(Module *module) {
    pthread_mutex_lock(&lock);
    Module **link = &modules;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    for (Symbol *symbol = module->symbols, *next; symbol; symbol = next) {
        next = symbol->next;
        if (symbol_at(symbol->host) == symbol)
            index_put(&symbols, ARG(symbol->host), GONE);
        free(symbol);
    }
    pthread_mutex_unlock(&lock);
    if (module->library && module->loader == getpid())
        CALL(cuLibraryUnload, ARG(module->library));
    free(module);
}

/* NOLINTEND(bugprone-reserved-identifier) */

static int get_variable(const void *symbol, CUdeviceptr *address, size_t *size) {
    REQUIRE(address && size);
    return modules_find_variable(symbol, address, size);
}

ENTRY(cudaGetSymbolAddress, NEEDS_CONTEXT, (CUdeviceptr * address, const void *symbol),
      get_variable(symbol, address, &(size_t){0}))
ENTRY(cudaGetSymbolSize, NEEDS_CONTEXT, (size_t * size, const void *symbol),
      get_variable(symbol, &(CUdeviceptr){0}, size))

/* Libraries that the program loads itself. */
#define LOADER(name)                                                                                                   \
    ENTRY(cuda##name, NEEDS_DRIVER,                                                                                    \
          (uint64_t a, uint64_t b, uint64_t c, uint64_t d, unsigned e, uint64_t f, uint64_t g, unsigned h),            \
          CALL_ID(API_cu##name, 0, a, b, c, d, e, f, g, h))
LOADER(LibraryLoadData)
LOADER(LibraryLoadFromFile)
FORWARD(cudaLibraryUnload, NEEDS_DRIVER, cuLibraryUnload)
FORWARD(cudaLibraryGetKernel, NEEDS_DRIVER, cuLibraryGetKernel)
SAME(LibraryGetGlobal)
SAME(LibraryGetManaged)
