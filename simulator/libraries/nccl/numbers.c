#include "simulator/libraries/nccl/numbers.h"

#include <math.h>

typedef enum { UNSIGNED, SIGNED, FLOAT, DOUBLE, SMALL_FLOAT } Family;

typedef struct {
    const char *name;
    unsigned size;
    Family family;
    int fraction_bits;   /* Of a small float. */
    bool lacks_infinity; /* Its largest exponent has ordinary numbers too, and one NaN. */
} Type;

static const Type types[] = {[ncclInt8] = {"int8", 1, SIGNED, 0, false},
                             [ncclUint8] = {"uint8", 1, UNSIGNED, 0, false},
                             [ncclInt32] = {"int32", 4, SIGNED, 0, false},
                             [ncclUint32] = {"uint32", 4, UNSIGNED, 0, false},
                             [ncclInt64] = {"int64", 8, SIGNED, 0, false},
                             [ncclUint64] = {"uint64", 8, UNSIGNED, 0, false},
                             [ncclFloat32] = {"float32", 4, FLOAT, 0, false},
                             [ncclFloat64] = {"float64", 8, DOUBLE, 0, false},
                             [ncclFloat16] = {"float16", 2, SMALL_FLOAT, 10, false},
                             [ncclBfloat16] = {"bfloat16", 2, SMALL_FLOAT, 7, false},
                             [ncclFloat8e4m3] = {"float8e4m3", 1, SMALL_FLOAT, 3, true},
                             [ncclFloat8e5m2] = {"float8e5m2", 1, SMALL_FLOAT, 2, false}};

size_t size_of_type(ncclDataType_t type) {
    return (size_t)type < COUNT_OF(types) ? types[type].size : 0;
}

const char *name_of_type(ncclDataType_t type) {
    return size_of_type(type) ? types[type].name : "an unknown type";
}

static uint64_t sign_bit(const Type *type) {
    return (uint64_t)1 << (8 * type->size - 1);
}

static uint64_t bits_at(const Type *type, const void *numbers, size_t index) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)numbers + index * type->size, type->size);
    return type->family == SIGNED ? (bits ^ sign_bit(type)) - sign_bit(type) : bits;
}

static void set_bits(const Type *type, void *numbers, size_t index, uint64_t bits) {
    memcpy((char *)numbers + index * type->size, &bits, type->size);
}

/* The magnitudes of a small float are in the order of their bits. This is the first that is no ordinary number. */
static uint64_t first_special(const Type *type) {
    return sign_bit(type) - (type->lacks_infinity ? 1 : (uint64_t)1 << type->fraction_bits);
}

/* That of the smallest normal number. */
static int least_exponent(const Type *type) {
    return 2 - (int)(sign_bit(type) >> (type->fraction_bits + 1));
}

static double widen(const Type *type, uint64_t bits) {
    uint64_t magnitude = bits & (sign_bit(type) - 1);
    int steps = MAX((int)(magnitude >> type->fraction_bits) - 1, 0);
    double value = ldexp((double)(magnitude - ((uint64_t)steps << type->fraction_bits)),
                         least_exponent(type) + steps - type->fraction_bits);
    if (magnitude >= first_special(type))
        value = magnitude == first_special(type) && !type->lacks_infinity ? INFINITY : NAN;
    return bits & sign_bit(type) ? -value : value;
}

/* To the nearest, and from a tie to the even one. */
static uint64_t narrow(const Type *type, double value) {
    uint64_t sign = signbit(value) ? sign_bit(type) : 0;
    uint64_t largest = first_special(type) - type->lacks_infinity;
    if (!isfinite(value))
        return isnan(value) ? sign_bit(type) - 1 : sign | largest;
    int exponent = MAX(value ? ilogb(value) : INT_MIN, least_exponent(type));
    uint64_t fraction = (uint64_t)nearbyint(ldexp(fabs(value), type->fraction_bits - exponent));
    uint64_t magnitude = ((uint64_t)(exponent - least_exponent(type)) << type->fraction_bits) + fraction;
    return sign | MIN(magnitude, largest);
}

static double real_at(const Type *type, const void *numbers, size_t index) {
    if (type->family == FLOAT)
        return ((const float *)numbers)[index];
    return type->family == DOUBLE ? ((const double *)numbers)[index] : widen(type, bits_at(type, numbers, index));
}

static void set_real(const Type *type, void *numbers, size_t index, double value) {
    if (type->family == FLOAT)
        ((float *)numbers)[index] = (float)value;
    else if (type->family == DOUBLE)
        ((double *)numbers)[index] = value;
    else
        set_bits(type, numbers, index, narrow(type, value));
}

static double combine_reals(double one, double other, ncclRedOp_t reduction) {
    if (reduction == ncclMax || reduction == ncclMin)
        return reduction == ncclMax ? fmax(one, other) : fmin(one, other);
    return reduction == ncclProd ? one * other : one + other;
}

static uint64_t combine_integers(const Type *type, uint64_t one, uint64_t other, ncclRedOp_t reduction) {
    bool is_less = type->family == SIGNED ? (int64_t)one < (int64_t)other : one < other;
    if (reduction == ncclMax || reduction == ncclMin)
        return is_less == (reduction == ncclMin) ? one : other;
    return reduction == ncclProd ? one * other : one + other;
}

/* `step` is 0 if `part` is one number for all. */
static void combine(const Type *type, void *total, const void *part, size_t step, size_t count, ncclRedOp_t reduction) {
    for (size_t i = 0; i < count; i++) {
        if (type->family >= FLOAT)
            set_real(type, total, i, combine_reals(real_at(type, total, i), real_at(type, part, i * step), reduction));
        else
            set_bits(type, total, i,
                     combine_integers(type, bits_at(type, total, i), bits_at(type, part, i * step), reduction));
    }
}

void numbers_combine(void *total, const void *part, size_t count, ncclDataType_t type, ncclRedOp_t reduction) {
    combine(&types[type], total, part, 1, count, reduction);
}

void numbers_multiply(void *numbers, const void *factor, size_t count, ncclDataType_t type) {
    combine(&types[type], numbers, factor, 0, count, ncclProd);
}

void numbers_divide(void *numbers, int divisor, size_t count, ncclDataType_t type) {
    const Type *of = &types[type];
    for (size_t i = 0; i < count; i++) {
        if (of->family >= FLOAT)
            set_real(of, numbers, i, real_at(of, numbers, i) / divisor);
        else if (of->family == SIGNED)
            set_bits(of, numbers, i, (uint64_t)((int64_t)bits_at(of, numbers, i) / divisor));
        else
            set_bits(of, numbers, i, bits_at(of, numbers, i) / (unsigned)divisor);
    }
}
