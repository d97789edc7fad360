/* Who is to blame for a recorded failure, given how its replays went. */
#pragma once

#include "tool/replay/replay.h"

typedef enum { BLAME_MISUSE, BLAME_PRESSURE, BLAME_PLATFORM, BLAME_INCONCLUSIVE } Blame;

typedef struct {
    Blame blame;
    uint64_t comebacks;
    bool comes_and_goes;
    const char *evidence; /* What the replay showed. */
} Verdict;

Verdict verdict_of(const Outcome *failure, const ReplayTally *tally);

/* "misuse", "pressure", "platform" or "inconclusive" */
const char *blame_name(Blame blame);

/* The shell command to run next. `conditions` is the options without which the failure might not have come back. The
 * caller frees it. */
char *verdict_next_command(Verdict verdict, const Outcome *failure, const ReplaySettings *settings,
                           const char *trace_path, const char *conditions);
