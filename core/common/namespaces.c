#include "core/common/namespaces.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_current(int namespace, const char *own_path) {
    struct stat wanted;
    struct stat own;
    return fstat(namespace, &wanted) == 0 && stat(own_path, &own) == 0 && wanted.st_ino == own.st_ino;
}

bool namespaces_enter_user(int user) {
    return is_current(user, "/proc/self/ns/user") || setns(user, CLONE_NEWUSER) == 0;
}

bool namespaces_enter(Namespaces namespaces, const char *folder) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct before[_LINUX_CAPABILITY_U32S_3];
    if (is_current(namespaces.mount, "/proc/self/ns/mnt"))
        return true;
    /* Entering a user namespace grants every capability in it, and only an exec would take them away again. */
    return syscall(SYS_capget, &header, before) == 0 && namespaces_enter_user(namespaces.user) &&
           setns(namespaces.mount, CLONE_NEWNS) == 0 && syscall(SYS_capset, &header, before) == 0 && chdir(folder) == 0;
}
