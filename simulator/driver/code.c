#include "simulator/driver/code.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "simulator/driver/memory.h"
#include "simulator/driver/ptx.h"
#include "simulator/driver/queue.h"

#include <stdlib.h>

/* The size of a variable in a compiled image is not known, so it gets ample room, which costs nothing. */
enum { UNKNOWN_SIZE = 64 * MiB };

typedef struct {
    LedgerEntry entry;
    char *ptx;
    char *kept_ptx; /* In a compiled image. */
    Index found;    /* From a name to its kernel, or to its variable's address. */
    LedgerEntry **contents;
    size_t content_count;
} Code;

static bool is_compiled(const char *image) {
    static const char *const magic[] = {"\177ELF", "\x50\xed\x55\xba",
                                        "\xb1\x43\x62\x46"}; /* A cubin, a fatbin, its wrapper. */
    for (size_t i = 0; i < COUNT_OF(magic); i++)
        if (text_starts_with(image, magic[i]))
            return true;
    return false;
}

static CUresult load(Code **code, const char *image) {
    ApiKind kind = now.call->variant->call->kind;
    if (kind == KIND_MODULE && !is_compiled(image)) {
        REQUIRE_OR(strstr(image, ".version"), INVALID_IMAGE);
        REQUIRE_OR(strstr(image, ".target") && ptx_has_outline(image), INVALID_PTX);
    }
    *code = object_create(kind, sizeof **code, now.context);
    (*code)->ptx = is_compiled(image) ? NULL : heap_copy(image);
    (*code)->kept_ptx = gpu.values ? ptx_kept_in(image) : NULL;
    return CUDA_SUCCESS;
}

/* Nothing is compiled, so the logs are empty. The value of a size is overwritten with the size that was used. */
static void empty_log(CUjit_option buffer, CUjit_option size, unsigned count, const CUjit_option *options,
                      void **values) {
    char *log = NULL;
    bool has_room = false;
    for (unsigned i = 0; options && values && i < count; i++) {
        if (options[i] == buffer)
            log = values[i];
        if (options[i] == size) {
            has_room = (uint32_t)(uintptr_t)values[i];
            values[i] = NULL;
        }
    }
    if (log && has_room)
        *log = '\0';
}

static CUresult load_with_options(Code **code, const char *image, unsigned count, const CUjit_option *options,
                                  void **values) {
    empty_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, count, options, values);
    empty_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, count, options, values);
    return load(code, image);
}

static CUresult load_file(Code **code, const char *path) {
    OWNED char *image = file_read(path, 4 * GiB, NULL);
    REQUIRE_OR(image, FILE_NOT_FOUND);
    return load(code, image);
}

void code_unload(LedgerEntry *entry) {
    Code *code = (Code *)entry;
    for (size_t i = 0; i < code->content_count; i++) {
        if (code->contents[i]->kind == KIND_MEMORY) {
            allocation_destroy((Allocation *)code->contents[i]);
        } else {
            free(((Kernel *)code->contents[i])->signature.parameters);
            object_destroy(code->contents[i]);
        }
    }
    index_clear(&code->found);
    free(code->contents);
    free(code->ptx);
    free(code->kept_ptx);
    object_destroy(entry);
}

/* A library also serves as its own module. */
static CUresult find(const void *handle, Code **code) {
    *code = object_find(KIND_LIBRARY, handle);
    REQUIRE_OR(*code || (*code = object_find(KIND_MODULE, handle)), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUresult unload(const void *handle) {
    ApiKind kind = now.call->variant->call->kind;
    LedgerEntry *code = object_find(kind, handle);
    if (code && kind == KIND_MODULE)
        queue_finish(as_pointer(code->context));
    REQUIRE_OR(code = object_find(kind, handle), INVALID_HANDLE);
    code_unload(code);
    return CUDA_SUCCESS;
}

static CUresult get_module(Code **module, const void *library) {
    TRY(find(library, module));
    return gpu_admit();
}

static void keep(Code *code, uint64_t key, LedgerEntry *content) {
    APPEND(code->contents, code->content_count) = content;
    index_put(&code->found, key, content->start);
}

static CUresult get_kernel(Kernel **kernel, const void *handle, const char *name) {
    Code *code;
    uint64_t size = 0;
    uint64_t key = hash_text(KIND_KERNEL, name);
    TRY(find(handle, &code));
    if (!index_get(&code->found, key)) {
        TRY(code->ptx ? ptx_size_of(code->ptx, name, &size) : CUDA_SUCCESS);
        REQUIRE_OR(!size, NOT_FOUND);
        Kernel *made = object_create(KIND_KERNEL, sizeof *made + strlen(name) + 1, as_pointer(code->entry.context));
        memcpy(made->name, name, strlen(name) + 1);
        made->ptx = code->ptx ? code->ptx : code->kept_ptx;
        memcpy(made->attributes, (int[KERNEL_ATTRIBUTE_COUNT]){1024, 0, 0, 0, 32, 90, 90, 0, 48 * KiB, -1},
               sizeof made->attributes);
        keep(code, key, &made->entry);
    }
    *kernel = as_pointer(index_get(&code->found, key));
    return CUDA_SUCCESS;
}

const Signature *code_signature_of(Kernel *kernel) {
    if (!kernel->has_signature && kernel->ptx)
        kernel->signature = signature_with_uses_from_ptx(kernel->ptx, kernel->name);
    if (!kernel->has_signature)
        signature_merge(&kernel->signature, signature_from_name(kernel->name));
    kernel->has_signature = true;
    return &kernel->signature;
}

static CUresult get_variable(CUdeviceptr *address, size_t *length, const void *handle, const char *name) {
    Code *code;
    uint64_t size = UNKNOWN_SIZE;
    uint64_t key = hash_text(KIND_MEMORY, name);
    bool is_managed = now.call->variant->call->id == API_cuLibraryGetManaged;
    TRY(find(handle, &code));
    TRY(gpu_admit());
    TRY(code->ptx ? ptx_size_of(code->ptx, name, &size) : CUDA_SUCCESS);
    REQUIRE_OR(!is_managed || !code->ptx || ptx_is_managed(code->ptx, name), NOT_FOUND);
    REQUIRE(size && (address || length));
    if (length && !code->ptx)
        return not_simulated("the size of a variable in a compiled module");
    if (!index_get(&code->found, key)) {
        Allocation *made = is_managed ? allocation_on_host(MEMORY_GLOBAL, size)
                                      : allocation_apart(MEMORY_GLOBAL, (Backing){.size = size}, 0, size);
        REQUIRE_OR(made, OUT_OF_MEMORY);
        made->entry.context = code->entry.context;
        keep(code, key, &made->entry);
    }
    if (address)
        *address = index_get(&code->found, key);
    if (length)
        *length = size;
    return CUDA_SUCCESS;
}

static CUresult get_loading_mode(int *mode) {
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuModuleLoad, load_file, NEEDS_CONTEXT, 1 | 2), HANDLER(cuModuleLoadData, load, NEEDS_CONTEXT, 1 | 2),
         HANDLER(cuModuleLoadDataEx, load_with_options, NEEDS_CONTEXT, 1 | 2),
         HANDLER(cuModuleLoadFatBinary, load, NEEDS_CONTEXT, 1 | 2), HANDLER(cuModuleUnload, unload, 0, 0),
         HANDLER(cuModuleGetFunction, get_kernel, 0, 1 | 4), HANDLER(cuModuleGetGlobal_v2, get_variable, 0, 8),
         HANDLER(cuModuleGetLoadingMode, get_loading_mode, 0, 1), HANDLER(cuLibraryLoadData, load, 0, 1 | 2),
         HANDLER(cuLibraryLoadFromFile, load_file, 0, 1 | 2), HANDLER(cuLibraryUnload, unload, 0, 0),
         HANDLER(cuLibraryGetModule, get_module, CHECKS_FIRST | NEEDS_CONTEXT, 1),
         HANDLER(cuLibraryGetKernel, get_kernel, 0, 1 | 4),
         HANDLER(cuLibraryGetGlobal, get_variable, CHECKS_FIRST | NEEDS_CONTEXT, 8),
         HANDLER(cuLibraryGetManaged, get_variable, 0, 8));
