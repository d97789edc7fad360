/* Private to injector/: what rules want to know of the stack of the call in hand. Answers are remembered. */
#pragma once

#include "core/place/mailbox.h"
#include "injector/filters.h"

void stack_questions_start(Session *session);

/* These need no symbols, and so no help. */
SiteNames stack_ask_names(const Attempt *attempt);

/* `pattern` may be empty. If cufault has been killed, the program runs on: this is then false, and notes a doubt. */
bool stack_ask_cufault(const Attempt *attempt, const StackPattern *pattern, StackAnswer *answer);
