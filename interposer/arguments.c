#include "interposer/arguments.h"

#include "core/common/careful.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/shelter.h"
#include "core/signatures/signature.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

/* It lasts as long as the process, since another thread may be launching it while its handle is given out again. */
typedef struct {
    char *symbol;
    Signature of_ptx;
    Signature *_Atomic signature; /* NULL until its first launch. */
} KnownKernel;

static struct {
    const Driver *driver;
    bool is_simulated;
    pthread_mutex_t lock;
    Index ptx_of_code, kernels, kernel_handles; /* The last is the set of those that are a CUkernel. */
    Index by_source;
} known;

void arguments_start(const Driver *driver, bool is_simulated) {
    known = (__typeof__(known)){.driver = driver, .is_simulated = is_simulated};
    pthread_mutex_init(&known.lock, NULL);
}

/* Cubins and fat binaries have a byte that no text has among their first four. */
static bool is_text(const unsigned char *image) {
    for (size_t i = 0; i < 4; i++)
        if (image[i] < '\t' || image[i] > '~')
            return false;
    return true;
}

static char *ptx_in(const Call *call) {
    const char *path = call_pointer(call, FIELD_path);
    char *file = path ? file_read(path, 256 * MiB, NULL) : NULL;
    const char *image = path ? file : call_pointer(call, FIELD_image);
    char *ptx = image && is_text((const unsigned char *)image) ? heap_copy(image) : NULL;
    free(file);
    return ptx;
}

static uint64_t code_in(const Call *call) {
    return call_find_arg(call, FIELD_library) >= 0 ? arg_library(call) : arg_module(call);
}

/* Programs that load the same module again and again would otherwise fill the heap. */
static KnownKernel *kernel_named(const char *symbol, const char *ptx) {
    KnownKernel *kernel =
        index_object(&known.by_source, hash_text(hash_text(1, symbol), ptx ? ptx : ""), sizeof *kernel);
    if (!kernel->symbol) {
        kernel->symbol = heap_copy(symbol);
        kernel->of_ptx = ptx ? signature_from_ptx(ptx, symbol) : (Signature){0};
    }
    return kernel;
}

static void follow_load(void *argument) {
    const Call *call = argument;
    const ApiCall *api = call->variant->call;
    const char *symbol = call_pointer(call, FIELD_symbol);
    pthread_mutex_lock(&known.lock);
    const char *ptx = index_find_object(&known.ptx_of_code, code_in(call));
    if (call_find_arg(call, FIELD_kernel) >= 0) {
        const KnownKernel *kernel =
            symbol ? kernel_named(symbol, ptx) : index_find_object(&known.kernels, arg_original(call));
        index_put(&known.kernels, arg_kernel(call), ARG(kernel));
        index_put(&known.kernel_handles, arg_kernel(call), call_find_arg(call, FIELD_library) >= 0);
    } else if (api->id == API_cuLibraryGetModule || api->effect == API_ACQUIRES) {
        uint64_t code = api->effect == API_ACQUIRES ? call_subject(call) : arg_module(call);
        char *its_ptx = api->effect == API_ACQUIRES ? ptx_in(call) : ptx ? heap_copy(ptx) : NULL;
        free(as_pointer(index_take(&known.ptx_of_code, code)));
        index_put(&known.ptx_of_code, code, ARG(its_ptx));
    }
    pthread_mutex_unlock(&known.lock);
}

typedef struct {
    KnownKernel *kernel;
    Signature *signature;
} Learning;

static void learn(void *argument) {
    const Learning *learning = argument;
    Signature of_name = signature_from_name(learning->kernel->symbol);
    pthread_mutex_lock(&known.lock);
    signature_merge(learning->signature, learning->kernel->of_ptx);
    signature_merge(learning->signature, of_name);
    learning->kernel->of_ptx = (Signature){0};
    if (learning->kernel->signature) {
        free(learning->signature->parameters);
        free(learning->signature);
    } else {
        learning->kernel->signature = learning->signature;
    }
    pthread_mutex_unlock(&known.lock);
}

static const Signature *signature_of(uint64_t handle) {
    pthread_mutex_lock(&known.lock);
    KnownKernel *kernel = index_find_object(&known.kernels, handle);
    bool is_kernel = kernel && !kernel->signature && index_get(&known.kernel_handles, handle);
    pthread_mutex_unlock(&known.lock);
    if (kernel && !kernel->signature) {
        Learning learning = {kernel, heap_zeroed(sizeof(Signature))};
        if (!known.is_simulated)
            *learning.signature = signature_from_driver(known.driver, handle, is_kernel);
        shelter_run(learn, &learning);
    }
    return kernel ? kernel->signature : NULL;
}

static void add(KernelArguments *arguments, KernelPointer pointer) {
    enum { LOWEST_ADDRESS = 1 << 16, ADDRESS_BITS = 57 };
    if (!pointer.traits && (pointer.address < LOWEST_ADDRESS || pointer.address >> ADDRESS_BITS))
        return;
    if (arguments->count == MOST_KERNEL_POINTERS)
        arguments->is_complete = false;
    else
        arguments->pointers[arguments->count++] = pointer;
}

/* A GPU's driver has just read the same bytes. The simulator has not, and so takes a list that is too short. */
static bool read_word(void *const *value, size_t at, uint64_t *word) {
    const char *bytes;
    if (known.is_simulated)
        return copy_carefully(&bytes, value, sizeof bytes) == sizeof bytes &&
               copy_carefully(word, bytes + at, sizeof *word) == sizeof *word;
    if (*value)
        memcpy(word, (const char *)*value + at, sizeof *word);
    return *value;
}

static bool read_values(const Signature *signature, void *const *values, KernelArguments *arguments) {
    bool is_all_read = true;
    for (uint32_t i = 0; i < signature->count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        is_all_read &= parameter->is_number || parameter->size;
        for (uint64_t at = 0, word; !parameter->is_number && at + sizeof word <= parameter->size; at += sizeof word) {
            if (!read_word(&values[i], at, &word))
                return false;
            add(arguments, (KernelPointer){i, parameter->traits, word});
        }
    }
    if (!is_all_read)
        add(arguments, (KernelPointer){.traits = POINTER_IS_UNREAD});
    return true;
}

/* Parameters lie in the buffer as in a struct. From the first whose place is not known, its words count as that one's.
 */
static bool read_buffer(const Signature *signature, ParameterBuffer buffer, KernelArguments *arguments) {
    void *const *bytes = &buffer.bytes;
    size_t offset = 0;
    for (uint32_t i = 0; offset < buffer.size && (i < signature->count || !signature->is_known); i++) {
        Parameter parameter = i < signature->count ? signature->parameters[i] : (Parameter){0};
        if (!parameter.alignment)
            parameter = (Parameter){.size = (uint32_t)buffer.size, .alignment = sizeof(uint64_t)};
        offset = parameter.offset ? parameter.offset : round_up(offset, parameter.alignment);
        size_t end = MIN(offset + parameter.size, buffer.size);
        for (uint64_t at = round_up(offset, sizeof at), word; !parameter.is_number && at + sizeof word <= end;
             at += sizeof word) {
            if (!read_word(bytes, at, &word))
                return false;
            add(arguments, (KernelPointer){i, parameter.traits, word});
        }
        offset += parameter.size;
    }
    return true;
}

bool arguments_follow(const Call *call, KernelArguments *arguments) {
    const ApiCall *api = call->variant->call;
    if (api->call_class == CLASS_LOAD)
        shelter_run(follow_load, (void *)call);
    const Signature *signature = api_runs_kernel(api) ? signature_of(call_kernel(call)) : NULL;
    if (!signature)
        return false;
    void *const *values = signature_values_in(call);
    ParameterBuffer buffer = values ? (ParameterBuffer){0} : signature_buffer_in(call);
    arguments->count = 0;
    arguments->is_complete = signature->is_complete;
    if (buffer.bytes)
        return read_buffer(signature, buffer, arguments);
    return signature->is_known && (!signature->count || values) && read_values(signature, values, arguments);
}

bool arguments_visit_words(const Call *call, WordVisitor *visit) {
    return signature_visit_words(signature_of(call_kernel(call)), call, MOST_PARAMETER_BYTES, visit, NULL);
}
