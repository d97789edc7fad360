#pragma once

/* The interposer has it, if that is loaded. It may be called in a signal handler. */
void cufault_child_was_killed(int pid, int signal) __attribute__((weak, visibility("default")));
