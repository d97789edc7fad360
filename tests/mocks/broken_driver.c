/* A driver after an upgrade without a reboot. */
#define EXPORT __attribute__((visibility("default")))

enum { SYSTEM_DRIVER_MISMATCH = 803 };

EXPORT int cuInit(unsigned flags);
EXPORT int cuGetErrorString(int error, const char **words);

int cuInit(unsigned flags) {
    (void)flags;
    return SYSTEM_DRIVER_MISMATCH;
}

int cuGetErrorString(int error, const char **words) {
    *words = "the kernel module is of another version";
    return error != SYSTEM_DRIVER_MISMATCH;
}
