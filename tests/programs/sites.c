/* usage: sites [new|beside|instead]    Cannot do without memory at a known site, and perhaps at a new one.
 *
 * With -DEDITED it has other lines and other code around the same sites. */
#include "support.h"

#ifdef EDITED
#line 500
#define EDIT puts("edited")
#else
#define EDIT
#endif

static const char *how;

static __attribute__((noinline)) int fresh(void) {
    CUdeviceptr address;
    return cuMemAlloc(&address, 1) != CUDA_SUCCESS;
}

static __attribute__((noinline)) int known(void) {
    CUdeviceptr address;
    EDIT;
    if (strcmp(how, "instead") != 0 && cuMemAlloc(&address, 1) != CUDA_SUCCESS)
        return puts("at the known site");
    if ((!strcmp(how, "beside") || !strcmp(how, "instead")) && cuMemAlloc(&address, 2) != CUDA_SUCCESS)
        return fputs("beside it\n", stderr) >= 0;
    return 0;
}

int main(int argc, char **argv) {
    how = argc > 1 ? argv[1] : "";
    EDIT;
    start();
    return known() || (!strcmp(how, "new") && fresh());
}
