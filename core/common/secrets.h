/* Keeping tokens, keys and passwords out of what cufault writes.
 *
 * A secret is the value of an option or an assignment whose name says that it is one, as in `--hf-token X`, `API_KEY=X`
 * or `"password": "X"`, or the password of a URL. Those of cufault's own command line and environment are learnt, and
 * then masked wherever they stand, since a program may print them under no name at all. */
#pragma once

#define SECRET_MASK "***"

/* Call it once, before there are threads. */
void secrets_learn(char *const *argv, char *const *variables);

/* Masking a masked text changes nothing. The caller frees it. */
char *secrets_masked(const char *text);
