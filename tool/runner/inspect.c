#include "tool/runner/inspect.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/own_code.h"
#include "core/session/simulated_libraries.h"
#include "tool/runner/loading.h"
#include "tool/runner/unwritten.h"

#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

typedef struct {
    const Session *session;
    ObstacleListener *listen;
    void *context;
} Inspection;

static void report(const Inspection *inspection, ObstacleKind kind, const ElfFile *file, const char *what) {
    OWNED char *text = heap_format("%s %s", file->path, what);
    inspection->listen(kind, text, inspection->context);
}

static const char *find_text(const ElfFile *file, const char *from, const char *text) {
    return file->bytes ? memmem(from, file->length - (size_t)(from - file->bytes), text, strlen(text)) : NULL;
}

static bool names_driver_by_absolute_path(const ElfFile *file) {
    for (const char *at = file->bytes; at && (at = find_text(file, at, "/libcuda.so")); at++) {
        const char *start = at;
        while (start > file->bytes && start[-1] > ' ')
            start--;
        if (*start == '/' && start != at)
            return true;
    }
    return false;
}

const char *inspect_why_not_simulated(const char *path) {
    switch (code_origin(path)) {
    case ORIGIN_OWN:
        return "has NVIDIA's CUDA runtime linked into it, which cannot start on the simulator. Link it again under "
               "'cufault build -- CMD', or with -cudart shared (in CMake, CMAKE_CUDA_RUNTIME_LIBRARY=Shared or "
               "CUDA::cudart). If it came prebuilt, it needs a real GPU";
    case ORIGIN_NVIDIA_LIBRARY:
    case ORIGIN_NVIDIA_TOOL:
        return "is one of NVIDIA's libraries, and needs a real GPU";
    default:
        return "came prebuilt with NVIDIA's CUDA runtime linked into it, as CuPy's wheel does, and so needs a real "
               "GPU, unless you build it from source under 'cufault build -- CMD'";
    }
}

/* Such as libcudart.so.11.0. */
static bool is_other_major_version(const char *name) {
    for (size_t i = 0; i < SIMULATED_LIBRARY_COUNT; i++) {
        const char *soname = simulated_libraries[i].soname;
        if (!strncmp(name, soname, (size_t)(strrchr(soname, '.') + 1 - soname)))
            return true;
    }
    return false;
}

static void report_unwritten_functions(const Inspection *inspection, const ElfFile *file) {
    OWNED char *functions = inspection->session->is_simulated ? unwritten_functions_of(file) : NULL;
    OWNED char *what =
        functions ? heap_format("links to %s, which the simulator answers with NOT_SUPPORTED", functions) : NULL;
    if (what)
        report(inspection, OBSTACLE_NOTE, file, what);
}

static void inspect_code(const Inspection *inspection, const ElfFile *file) {
    const char *name = text_file_name(file->path);
    CodeOrigin origin = code_origin(file->path);
    if (simulated_library_named(name) || origin == ORIGIN_NVIDIA_TOOL)
        return;
    if (is_other_major_version(name)) {
        report(inspection, OBSTACLE_TO_SIMULATING, file, "is of a major version that the simulator does not have");
        return;
    }
    if (find_text(file, file->bytes, "cuGetExportTable") && find_text(file, file->bytes, "cudaErrorMemoryAllocation"))
        report(inspection, OBSTACLE_TO_SIMULATING, file, inspect_why_not_simulated(file->path));
    else if (origin != ORIGIN_NVIDIA_LIBRARY)
        report_unwritten_functions(inspection, file);
    if (names_driver_by_absolute_path(file))
        report(inspection, OBSTACLE_NOTE, file,
               "names the driver by an absolute path; calls made through that are not seen");
}

static void inspect_library(const char *path, void *inspection) {
    ElfFile library = elf_file_open(path);
    inspect_code(inspection, &library);
    elf_file_close(&library);
}

static void report_refusal(const char *text, void *context) {
    const Inspection *inspection = context;
    inspection->listen(OBSTACLE_TO_LOADING, text, inspection->context);
}

static bool gains_privileges(const ElfFile *file) {
    struct stat status;
    return fstat(file->descriptor, &status) == 0 &&
           ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
            (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
            (getuid() != 0 && fgetxattr(file->descriptor, "security.capability", NULL, 0) > 0));
}

void inspect_program(const char *path, const Session *session, ObstacleListener *listen, void *context) {
    Inspection inspection = {session, listen, context};
    ElfFile file = elf_file_open(path);
    GElf_Ehdr header;
    if (!gelf_getehdr(file.elf, &header)) {
        report(&inspection, OBSTACLE_NOTE, &file,
               "is a script, or cannot be read, so what it starts was not looked at");
    } else if (header.e_machine != own_header.e_machine || header.e_ident[EI_CLASS] != ELFCLASS64) {
        report(&inspection, OBSTACLE_TO_HOOKING, &file, "is built for another processor than cufault is");
    } else if (!elf_file_loader(&file)) {
        report(&inspection, OBSTACLE_TO_HOOKING, &file, "is linked statically, so it loads no interposer");
    } else {
        if (gains_privileges(&file))
            report(&inspection, OBSTACLE_TO_HOOKING, &file,
                   "gains privileges when it starts, so the loader ignores LD_PRELOAD");
        inspect_code(&inspection, &file);
        loading_visit_libraries(path, inspect_library, &inspection);
        loading_visit_refusals(path, session, report_refusal, &inspection);
    }
    elf_file_close(&file);
}
