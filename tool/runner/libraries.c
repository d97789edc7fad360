#include "tool/runner/libraries.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/session/simulated_libraries.h"
#include "tool/runner/driver_link.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* cufault's own libraries get symbolic links, because they find the run's folder by the path that they were opened by.
 */
static bool link_library(const char *folder, const char *name, const char *target, bool is_own, Problem *problem) {
    OWNED char *path = heap_format("%s/%s", folder, name);
    if (access(target, R_OK) != 0)
        return PROBLEM(problem, "cannot read %s: %s; is cufault completely installed?", target, strerror(errno));
    bool is_made = is_own
                       ? symlink(target, path) == 0
                       : driver_link_write(path, strcmp(name, SESSION_NVML_LINK) ? SESSION_DRIVER_LINK : name, target);
    return is_made || PROBLEM(problem, "cannot create %s: %s", path, strerror(errno));
}

/* Where the machine has no NVML, the program must find none. */
static bool link_nvml(const char *folder, const Machine *machine, bool is_hooked, Problem *problem) {
    static const char name[] = "libnvidia-ml.so.1";
    OWNED char *interposer = installed_path("hook/libnvidia-ml.so.1");
    if (!machine->nvml_path)
        return true;
    if (!is_hooked)
        return !machine->is_simulated || link_library(folder, name, machine->nvml_path, true, problem);
    return link_library(folder, name, interposer, true, problem) &&
           link_library(folder, SESSION_NVML_LINK, machine->nvml_path, machine->is_simulated, problem);
}

static bool link_names(const char *folder, const SimulatedLibrary *library, const char *target, bool is_own,
                       Problem *problem) {
    return link_library(folder, library->soname, target, is_own, problem) &&
           (!library->unversioned_name || link_library(folder, library->unversioned_name, target, is_own, problem));
}

static bool link_driver(const char *folder, const Machine *machine, bool is_hooked, Problem *problem) {
    OWNED char *interposer = installed_path("hook/libcuda.so.1");
    return link_names(folder, &simulated_libraries[SIMULATED_DRIVER], is_hooked ? interposer : machine->driver_path,
                      is_hooked || machine->is_simulated, problem) &&
           link_library(folder, SESSION_DRIVER_LINK, machine->driver_path, machine->is_simulated, problem);
}

static bool link_simulators_libraries(const char *folder, Problem *problem) {
    for (SimulatedLibraryId id = 0; id < SIMULATED_LIBRARY_COUNT; id++) {
        OWNED char *name = heap_format("sim/%s", simulated_libraries[id].soname);
        OWNED char *target = installed_path(name);
        bool may_be_hooked = id == SIMULATED_DRIVER || id == SIMULATED_NVML;
        if (!may_be_hooked && !link_names(folder, &simulated_libraries[id], target, true, problem))
            return false;
    }
    OWNED char *loader = installed_path("sim/" SIMULATED_LOADER);
    return link_library(folder, SIMULATED_LOADER, loader, true, problem);
}

bool libraries_link(const char *folder, const Machine *machine, bool is_hooked, Problem *problem) {
    OWNED char *garbage = installed_path("hook/" SESSION_GARBAGE_LINK);
    OWNED char *children = installed_path("hook/" SESSION_CHILDREN_LINK);
    return link_driver(folder, machine, is_hooked, problem) && link_nvml(folder, machine, is_hooked, problem) &&
           link_library(folder, SESSION_GARBAGE_LINK, garbage, true, problem) &&
           link_library(folder, SESSION_CHILDREN_LINK, children, true, problem) &&
           (!machine->is_simulated || link_simulators_libraries(folder, problem));
}
