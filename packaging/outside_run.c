/* Fills, in the manylinux wheel, the names that only a run's folder has otherwise, such as libcufault-driver.so. A run
 * finds its own first, so this is loaded only when something reaches cufault's libraries without one. */
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void refuse(void) {
    fputs("cufault: this program needs cufault to choose its driver; try: cufault record -- PROGRAM\n", stderr);
    _exit(125);
}
