#include "tool/cli/replaying.h"

#include "core/common/clock.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <sys/param.h>

enum { DEFAULT_TIMEOUT_SECONDS = 60 };

const Option pressure_option = {"--pressure", NULL, "limit|ballast|none",
                                "choose how to be as short of memory as the recording was (default: limit)"};
const Option device_map_option = {"--device-map", NULL, "FROM=TO[,...]", "replay each recorded device on this device"};
const Option concurrent_option = {"--concurrent", NULL, NULL, "let threads race, held only by what they share"};
const Option timing_option = {"--timing", NULL, NULL, "keep the gaps between calls"};
const Option replays_option = {"--repeat", NULL, "N", "replay N times, for failures that come and go"};
const Option kernel_time_option = {"--kernel-time", NULL, "MS", "make the stand-in kernel spin for this long"};
const Option timeout_option = {"--timeout", NULL, "SECONDS", "end the replay if one call takes longer (default: 60)"};

static void map_devices(ReplaySettings *settings, const char *list) {
    OWNED char *pairs = list ? heap_copy(list) : NULL;
    for (int device = 0; device < SESSION_MAX_DEVICES; device++)
        settings->device_map[device] = device % settings->devices_here;
    if (!list && settings->recorded_devices > settings->devices_here)
        say("the recording machine had %d GPUs and this one has %d, so they take turns; --device-map chooses",
            settings->recorded_devices, settings->devices_here);
    for (char *rest = pairs; rest;) {
        char *to_text = strsep(&rest, ",");
        const char *from_text = strsep(&to_text, "=:");
        uint64_t from;
        uint64_t to;
        if (!to_text || !parse_count(from_text, &from) || !parse_count(to_text, &to))
            refuse("--device-map must be pairs of device numbers, such as 1=0,3=1, not '%s'", list);
        if (from >= (uint64_t)settings->recorded_devices)
            refuse("--device-map names device %s, but the recording machine had %d", from_text,
                   settings->recorded_devices);
        if (to >= (uint64_t)settings->devices_here)
            refuse("--device-map names device %s here, but this machine has %d", to_text, settings->devices_here);
        settings->device_map[from] = (int)to;
    }
}

void replaying_begin(Replaying *replaying, const Arguments *arguments) {
    static const char *const pressures[] = {"limit", "ballast", "none", NULL};
    DriverOptions driver = driver_options(arguments);
    *replaying = (Replaying){.path = argument(arguments, NULL),
                             .repeat = MAX(argument_count(arguments, &replays_option, 1000000), 1)};
    ReplaySettings *settings = &replaying->settings;
    *settings =
        (ReplaySettings){.pressure = choose("--pressure", argument(arguments, &pressure_option), pressures),
                         .is_concurrent = argument(arguments, &concurrent_option),
                         .keeps_timing = argument(arguments, &timing_option),
                         .kernel_ns = argument_duration(arguments, &kernel_time_option, MILLISECOND, 0),
                         .timeout_ns = argument_duration(arguments, &timeout_option, SECOND, DEFAULT_TIMEOUT_SECONDS)};
    scripting_begin(&replaying->scripting, arguments, driver.seed);
    replaying->run = replaying->scripting.run;
    replaying->run.machine = &replaying->machine;
    replaying->trace = trace_or_refuse(replaying->path);
    trace_facts(replaying->trace, trace_next_run(replaying->trace, 0), &replaying->recorded);
    settings->recorded_devices = simulate_as_recorded(replaying->trace, &driver);
    const Machine *machine = &replaying->machine;
    driver.may_fall_back = true;
    replaying->machine = machine_or_refuse(&driver);
    settings->devices_here =
        (int)(machine->is_simulated ? machine->sim_devices : facts_number(&machine->facts, FACT_GPU_COUNT));
    map_devices(settings, argument(arguments, &device_map_option));
    if (settings->pressure == PRESSURE_BALLAST && !machine->is_simulated &&
        !strcmp(facts_text(&machine->facts, FACT_PLATFORM), "wsl2"))
        say("warning: really filling the card under WSL2 can crash Windows; --pressure limit is safer");
}

void replaying_end(Replaying *replaying) {
    scripting_end(&replaying->scripting);
    facts_free(&replaying->recorded);
    machine_free(&replaying->machine);
    trace_close(replaying->trace);
}
