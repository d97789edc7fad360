#include "tool/collector/cores.h"

void cores_leave(const cpu_set_t *busy) {
    int core = sched_getcpu();
    cpu_set_t allowed;
    if (core < 0 || !CPU_ISSET(core, busy) || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t taken, others;
    CPU_AND(&taken, &allowed, busy);
    CPU_XOR(&others, &allowed, &taken);
    if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
