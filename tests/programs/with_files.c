/* with_files NAME: programs that keep something in their working folder. */
#include "support.h"

#include <unistd.h>

static int read_number(const char *path, int otherwise) {
    char line[32] = "";
    FILE *file = fopen(path, "r");
    if (!file)
        return otherwise;
    if (!fgets(line, sizeof line, file))
        abort();
    fclose(file);
    return (int)strtol(line, NULL, 10);
}

static int write_number(FILE *file, int number) {
    fprintf(file, "%d\n", number);
    return fclose(file);
}

/* A right one, which skips a batch that does not fit. */
static int write_batches(void) {
    FILE *out = fopen("out.txt", "w");
    for (int batch = 0; batch < 5; batch++) {
        CUdeviceptr memory;
        if (cuMemAlloc(&memory, MiB))
            continue;
        fprintf(out, "batch %d\n", batch);
        MUST(cuMemFree(memory));
    }
    return fclose(out);
}

/* A right one, whose scratch file always has the same name. */
static int use_scratch_file(void) {
    CUdeviceptr memory[4];
    write_number(fopen("model.tmp", "w"), 1);
    for (int i = 0; i < 4; i++)
        while (cuMemAlloc(&memory[i], MiB)) {
        }
    usleep(100000);
    for (int i = 0; i < 4; i++)
        MUST(cuMemFree(memory[i]));
    return rename("model.tmp", "model.bin");
}

/* A second run in the same folder has no step left, and so never gets to the broken handler. */
static int resume(void) {
    int step = read_number("step.txt", 0);
    for (CUdeviceptr batch; step < 10; step++) {
        if (cuMemAlloc(&batch, MiB))
            abort();
        MUST(cuMemFree(batch));
    }
    return write_number(fopen("step.txt", "w"), step);
}

/* Giving up leaves its state empty, on which the next run would abort. The first handler is broken. */
static int write_in_place(void) {
    int runs = read_number("state.txt", 0);
    FILE *state = fopen("state.txt", "w");
    CUdeviceptr first;
    CUdeviceptr second;
    if (cuMemAlloc(&first, MiB))
        abort();
    bool has_second = !cuMemAlloc(&second, MiB);
    MUST(cuMemFree(first));
    if (!has_second)
        return fclose(state);
    MUST(cuMemFree(second));
    return write_number(state, runs + 1);
}

/* Only its handler writes. */
static int save_on_failure(void) {
    CUdeviceptr memory;
    return cuMemAlloc(&memory, MiB) ? write_number(fopen("emergency.txt", "w"), 1) : (int)cuMemFree(memory);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(void);
    } programs[] = {{"batches", write_batches},
                    {"scratch", use_scratch_file},
                    {"resume", resume},
                    {"in-place", write_in_place},
                    {"save-on-failure", save_on_failure}};
    start();
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++)
        if (!strcmp(argv[1], programs[i].name))
            return programs[i].run();
    return 98;
}
