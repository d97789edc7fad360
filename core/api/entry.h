/* For a library that exports the driver's symbols. Each generated entry point fills in a Call and hands it over. */
#pragma once

#include "core/api/call.h"

#define API_EXPORT __attribute__((visibility("default")))

/* Where the library is optimized as one unit, each entry point gets its own copy of what it calls. */
#define API_ENTRY API_EXPORT __attribute__((flatten))

/* The library defines these. `caller` is the return address in the program. */
CUresult api_enter(const Call *call, void *caller);
CUresult api_enter_unlisted(const char *symbol, void *caller);

/* The interposer defines this in place of the first. `invoke` does what the variant's own does, but can be inlined. */
CUresult api_enter_with(ApiInvoker *invoke, const Call *call, void *caller);

/* And this, to which an entry point jumps when its own frame has gone. */
CUresult api_leave(CUresult result);

/* The exported function of each variant, or NULL. */
extern void *const api_entries[API_VARIANT_COUNT];

/* The library defines these too. */
API_EXPORT CUresult api_get_proc_address(const char *name, void **function, int version,
                                         uint64_t flags) __asm__("cuGetProcAddress");
API_EXPORT CUresult api_get_proc_address_v2(const char *name, void **function, int version, uint64_t flags,
                                            int *status) __asm__("cuGetProcAddress_v2");

enum { GET_PROC_ADDRESS_SINCE = 11030, GET_PROC_ADDRESS_V2_SINCE = 12000 };
