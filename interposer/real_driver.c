#include "interposer/real_driver.h"

#include "core/api/entry.h"
#include "interposer/lua_stdio.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static RealDriver real;

static void bind_once(void) {
    int saved_errno = errno;
    lua_stdio_connect();
    real.library = dlopen(SESSION_DRIVER_LINK, RTLD_LAZY | RTLD_NOLOAD);
    if (real.library)
        driver_bind(&real.driver, real.library);
    real.session = session_of_library();
    errno = saved_errno;
}

RealDriver *real_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_once);
    return &real;
}

/* The loader passes over a symbol whose value is 0. The table is in the first segment, which the linker is told to
 * keep apart from code. */
static void withdraw_export(void *function) {
    Dl_info library;
    ElfW(Sym) *symbol = NULL;
    if (!dladdr1(function, &library, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = as_pointer((uintptr_t)&symbol->st_value & -page_size);
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) {
        symbol->st_value = 0;
        mprotect(page, page_size, PROT_READ);
    }
}

/* Programs probe for newer calls with dlsym, and must not find one that their driver lacks. */
__attribute__((constructor)) static void withdraw_missing_calls(void) {
    const RealDriver *bound = real_driver();
    int saved_errno = errno;
    for (size_t i = 0; i < API_VARIANT_COUNT; i++)
        if (api_entries[i] && !bound->driver.functions[i])
            withdraw_export(api_entries[i]);
    if (bound->library && !dlsym(bound->library, "cuGetProcAddress_v2"))
        withdraw_export((void *)api_get_proc_address_v2);
    dlerror();
    errno = saved_errno;
}
