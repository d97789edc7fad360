/* `--kernel-args`: finds the words in a launch's parameters that may be addresses. The collector keeps those that are.
 */
#pragma once

#include "core/api/driver.h"
#include "core/api/kernel_arguments.h"
#include "core/signatures/signature.h"

/* Call this once in a process, and again in a forked child. */
void arguments_start(const Driver *driver, bool is_simulated);

/* Takes in a successful call. True if it names a kernel whose parameters are known; then `arguments` has them. */
bool arguments_follow(const Call *call, KernelArguments *arguments);

/* Visits each word that may be in a kernel's parameters, and more where a size is not known. False if it cannot tell
 * where they are. Call it in the shelter. */
bool arguments_visit_words(const Call *call, WordVisitor *visit);
