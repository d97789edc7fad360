/* The one function of the C library that the interposer takes over. A program that is started under a root without the
 * run's folder loads no interposer, so nothing but this could tell of it. */
#include "core/api/entry.h"
#include "interposer/real_driver.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

API_EXPORT int chroot(const char *path) {
    Session *session = real_driver()->session;
    int result = (int)syscall(SYS_chroot, path);
    int saved_errno = errno;
    if (result == 0 && session && !session_has_its_folder(session))
        session_doubt(session, DOUBT_LOST_CALLS,
                      "process %d changed its root to %.400s, which does not have the run's folder; run cufault inside "
                      "that root",
                      getpid(), path);
    errno = saved_errno;
    return result;
}
