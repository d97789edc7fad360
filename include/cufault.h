/* Faults from inside a test, for C and C++. There is nothing to link (but -ldl before glibc 2.34), and outside cufault
 * every function does nothing and returns 0.
 *
 *     int rule = cufault_fail("cuMemSetAccess", "NOT_READY");
 *     if (!rule) skip("run under: cufault inject --from-program");
 *     grow(&pool);
 *     assert(cufault_disarm(rule) == 1);
 */
#ifndef CUFAULT_H
#define CUFAULT_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* The numbers are part of the interface. */
enum {
    CUFAULT_PRESENT = 1,
    CUFAULT_CAN_INJECT,
    CUFAULT_MARK,
    CUFAULT_ARM,
    CUFAULT_FIRED,
    CUFAULT_DISARM,
    CUFAULT_LAST_ERROR,
    CUFAULT_COUNTS_MEMORY,
    CUFAULT_WATCH_LEAKS,
    CUFAULT_LEAKS
};

static inline long cufault_request(int request, const char *text, long number) {
    long (*control)(int, const char *, long);
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, "cufault_control") : driver;
    if (driver)
        dlclose(driver);
    if (!symbol) {
        dlerror();
        return 0;
    }
    memcpy(&control, &symbol, sizeof control);
    return control(request, text, number);
}

/* Whether this process runs under cufault; and under a command that injects, such as inject or sweep. */
static inline int cufault_is_present(void) {
    return cufault_request(CUFAULT_PRESENT, "", 0) != 0;
}

static inline int cufault_can_inject(void) {
    return cufault_request(CUFAULT_CAN_INJECT, "", 0) != 0;
}

/* Names this moment, for `after` and `since` in scripts. It holds for all processes, from the first time on. */
static inline void cufault_mark(const char *name) {
    cufault_request(CUFAULT_MARK, name, 0);
}

/* Arms the rules of some Lua, for all threads of this process. They count calls from now on. Returns a number for them;
 * 0 if nothing can be injected; or -1 if the Lua is wrong, and cufault_last_error then says why. */
static inline int cufault_arm(const char *lua) {
    return (int)cufault_request(CUFAULT_ARM, lua, 0);
}

/* cufault_arm for the next such call. */
static inline int cufault_fail(const char *call, const char *error) {
    char lua[512];
    snprintf(lua, sizeof lua, "fail { call = [==[%.200s]==], error = [==[%.200s]==] }", call, error);
    return cufault_arm(lua);
}

/* How many of their faults have been delivered. */
static inline long cufault_fired(int rules) {
    return cufault_request(CUFAULT_FIRED, "", rules);
}

/* Also drops their deferred errors. Returns what cufault_fired would. */
static inline long cufault_disarm(int rules) {
    return cufault_request(CUFAULT_DISARM, "", rules);
}

/* Makes each device act as one of that size, such as "2G", until cufault_disarm. What is held already counts. It
 * returns what cufault_arm does. It needs inject --from-program, and returns 0 without it. */
static inline int cufault_limit(const char *device_size) {
    char lua[128];
    snprintf(lua, sizeof lua, "limit { device = [==[%.64s]==] }", device_size);
    return cufault_request(CUFAULT_COUNTS_MEMORY, "", 0) ? cufault_arm(lua) : 0;
}

/* Begins a stretch in which all threads must give back the memory that they acquire. Returns a number for it. */
static inline int cufault_no_leaks_begin(void) {
    return (int)cufault_request(CUFAULT_WATCH_LEAKS, "", 0);
}

/* Ends it, and returns how many things are still held. cufault_last_error then names their lines. It works under
 * check, sweep and inject --from-program, and returns -1 under an inject that cannot tell. */
static inline long cufault_no_leaks_end(int stretch) {
    return cufault_request(CUFAULT_LEAKS, "", stretch);
}

/* Of this thread; "" if there is none. */
static inline const char *cufault_last_error(void) {
    const char *text;
    long address = cufault_request(CUFAULT_LAST_ERROR, "", 0);
    memcpy(&text, &address, sizeof text);
    return address ? text : "";
}

#endif
