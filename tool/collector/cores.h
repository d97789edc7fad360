/* Keeps the collector off the program's cores. Linux wakes a thread where it last ran if that core is idle just then,
 * as one always is where two threads take turns, like PyTorch's forward and backward passes. So a collector that has
 * once landed there stays, empties their caches and holds them up. */
#pragma once

#include <sched.h>

/* If this thread is on one of those cores, moves it to another that it may use. Its affinity stays as it was. */
void cores_leave(const cpu_set_t *busy);
