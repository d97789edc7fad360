/* Knowing a file that cufault wrote from any other, so that a mistyped name costs nobody a file. */
#pragma once

#include <stdbool.h>

/* After the name of a sweep's results, for the folder of its traces. */
#define SWEEP_TRACES_SUFFIX ".traces"

/* Every release has begun these files so. */
#define JUNIT_OPENING "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite"
#define JUNIT_NAME "cufault sweep: "
#define ACCEPT_FILE_OPENING "# Cases that cufault sweep --accept lets pass:"

bool file_is_trace(const char *path);
bool file_is_sweep(const char *path);
bool file_is_junit_report(const char *path);
bool file_is_accept_file(const char *path);

/* Any of those, or SQLite's journal beside one. */
bool file_is_from_cufault(const char *path);
