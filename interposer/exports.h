#pragma once

/* Takes a function of one of the interposers out of its exports. Programs probe for newer calls with dlsym, and must
 * not find one that their driver lacks. */
void withdraw_export(void *function);
