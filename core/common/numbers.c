#include "core/common/numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
enum { LARGEST_UNIT = 4 };

/* Reads digits at `*text`. False if there are none, or too many. */
static bool take_digits(const char **text, uint64_t *value) {
    const char *start = *text;
    for (*value = 0; isdigit((unsigned char)**text); ++*text)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, **text - '0', value))
            return false;
    return *text != start;
}

bool parse_count(const char *text, uint64_t *count) {
    return take_digits(&text, count) && !*text;
}

/* The unit's power of 1024, or -1. */
static int unit_power(const char *unit) {
    if (!*unit || !strcasecmp(unit, "B") || !strcasecmp(unit, units[0]))
        return 0;
    const char *rest = unit + 1;
    for (int power = 1; power <= LARGEST_UNIT; power++)
        if (toupper((unsigned char)*unit) == units[power][0])
            return !*rest || !strcasecmp(rest, "B") || !strcasecmp(rest, "iB") || !strcasecmp(rest, "i") ? power : -1;
    return -1;
}

/* Not strtod: inside a program under test, its locale would decide what a decimal point is. */
bool parse_size(const char *text, uint64_t *bytes) {
    uint64_t whole;
    double fraction = 0;
    text += strspn(text, " ");
    if (!take_digits(&text, &whole))
        return false;
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++)
            fraction += (*text - '0') / (place *= 10);
    }
    int power = unit_power(text + strspn(text, " "));
    if (power < 0 || (power == 0 && fraction > 0))
        return false;
    uint64_t unit = (uint64_t)1 << (10 * power);
    *bytes = saturating_add(saturating_multiply(whole, unit), (uint64_t)(fraction * (double)unit + 0.5));
    return *bytes <= INT64_MAX;
}

NumberText size_exact(uint64_t bytes) {
    NumberText out;
    int power = 0;
    for (; bytes && bytes % 1024 == 0 && power < LARGEST_UNIT; power++)
        bytes /= 1024;
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s%s", bytes, power ? " " : "", power ? units[power] : "");
    return out;
}

NumberText size_rounded(uint64_t bytes) {
    NumberText out;
    int power = 0;
    double value = (double)bytes;
    for (; value >= 1024 && power < LARGEST_UNIT; power++)
        value /= 1024;
    int decimals = value < 100 && value != (double)(uint64_t)value;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, bytes == 1 ? "byte" : units[power]);
    return out;
}

NumberText duration_rounded(uint64_t nanoseconds) {
    static const char *const names[] = {"ns", "us", "ms", "s"};
    NumberText out;
    int power = 0;
    double value = (double)nanoseconds;
    for (; value >= 1000 && power < 3; power++)
        value /= 1000;
    snprintf(out.text, sizeof out.text, "%.*f %s", power && value < 100, value, names[power]);
    return out;
}
