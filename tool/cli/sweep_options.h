/* From the command line to a sweep's settings. */
#pragma once

#include "tool/cli/scripting.h"
#include "tool/sweep/settings.h"

extern const Option jobs_option, case_timeout_option, calls_option, stack_option, every_option, persist_option,
    sample_option, shard_option, compare_option, allow_output_option, allow_signal_option, errors_option, depth_option,
    memory_option, stall_option, stall_ms_option, allow_inconclusive_option, allow_unhandled_option;

/* All but the machine, which comes last because finding it takes longest. */
SweepSettings sweep_settings_or_refuse(const Arguments *arguments, const Scripting *scripting);
void sweep_settings_set_machine(SweepSettings *settings, const Arguments *arguments, const Machine *machine);
void sweep_settings_free(SweepSettings *settings);
