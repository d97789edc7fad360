#pragma once

/* The interposer has it. It may be called in a signal handler. */
void cufault_child_was_killed(int pid, int signal);
