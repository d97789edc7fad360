#include "core/stacks/capture.h"

#include "core/common/text.h"
#include "core/stacks/detours.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

int stack_depth = STACK_MAX_FRAMES;

static char executable[PATH_MAX];
static bool is_fork;

static int unwind_nothing(void **addresses, int capacity) {
    (void)addresses, (void)capacity;
    return 0;
}

void stack_capture_prepare(bool in_fork) {
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        executable[0] = '\0';
    is_fork = in_fork;
    if (is_fork)
        stack_unwind = unwind_nothing;
}

typedef struct {
    void **addresses;
    int count;
} Unwinding;

static void unwind(void *argument) {
    Unwinding *unwinding = argument;
    unwinding->count = stack_unwind(unwinding->addresses, unwinding->count);
}

int stack_unwind_in_shelter(void **addresses, int capacity) {
    Unwinding unwinding = {addresses, capacity};
    shelter_run(unwind, &unwinding);
    return unwinding.count;
}

static int read_unloads(struct dl_phdr_info *module, size_t size, void *unloads) {
    (void)size;
    *(uint64_t *)unloads = module->dlpi_subs;
    return 1;
}

uint64_t stack_unloads(void) {
    uint64_t unloads = 0;
    if (!is_fork)
        dl_iterate_phdr(read_unloads, &unloads);
    return unloads;
}

static CodeAddress locate_in_fork(void *address) {
    Dl_info symbol;
    const struct link_map *module = NULL;
    if (!dladdr1(address, &symbol, (void **)&module, RTLD_DL_LINKMAP) || !module)
        return (CodeAddress){"", 0};
    return (CodeAddress){module->l_name[0] ? module->l_name : executable, (uintptr_t)address - module->l_addr};
}

typedef struct {
    void *const *addresses;
    size_t count;
    CodeAddress *located;
} ModuleSearch;

static int search_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    const ModuleSearch *search = context;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        for (size_t i = 0; i < search->count; i++) {
            uint64_t offset = (uintptr_t)search->addresses[i] - module->dlpi_addr;
            if (offset - segment->p_vaddr <= segment->p_memsz)
                search->located[i] = (CodeAddress){module->dlpi_name[0] ? module->dlpi_name : executable, offset};
        }
    }
    return 0;
}

static void locate(void *const *addresses, size_t count, CodeAddress *located) {
    for (size_t i = 0; i < count; i++)
        located[i] = is_fork ? locate_in_fork(addresses[i]) : (CodeAddress){"", 0};
    if (!is_fork)
        dl_iterate_phdr(search_module, &(ModuleSearch){addresses, count, located});
}

void stack_pack(void *const *addresses, size_t count, PackedStack *packed) {
    CodeAddress located[STACK_FRAMES_WITH_DETOURS];
    locate(addresses, count, located);
    count = detours_drop(located, count);
    packed_begin(packed);
    for (size_t i = 0; i < count && i < STACK_MAX_FRAMES; i++)
        packed_add_address(packed, located[i]);
}

CodeAddress stack_locate_without_lock(void *address) {
    const struct link_map *nearest = NULL;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (module->l_addr <= (uintptr_t)address && (!nearest || module->l_addr > nearest->l_addr))
            nearest = module;
    if (!nearest)
        return (CodeAddress){"", 0};
    return (CodeAddress){nearest->l_name[0] ? nearest->l_name : executable, (uintptr_t)address - nearest->l_addr};
}

const char *stack_module_name(void *address) {
    CodeAddress located;
    locate(&address, 1, &located);
    return text_file_name(located.module);
}
