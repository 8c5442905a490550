/* Primitives in plain C, at any vector width. vector.h says what each does. */
#include <math.h>

enum { PANEL_VECTORS = LP_VECTOR_BYTES == 64 ? 4 : 2 };

INLINE void stream_store(void *to, words value) { *(stored_words *)to = value; }
INLINE void stream_fence(void) {}

typedef uint8_t codes_8 __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef uint16_t codes_16 __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
typedef uint32_t codes_32 __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

INLINE words widen(const void *from, int bytes) {
  if (bytes == 1)
    return __builtin_convertvector(*(const codes_8 *)from, words);
  if (bytes == 2)
    return __builtin_convertvector(*(const codes_16 *)from, words);
  return __builtin_convertvector(*(const codes_32 *)from, words);
}

INLINE void narrow(void *to, words value, int bytes) {
  if (bytes == 1)
    *(codes_8 *)to = __builtin_convertvector(value, codes_8);
  else if (bytes == 2)
    *(codes_16 *)to = __builtin_convertvector(value, codes_16);
  else
    *(codes_32 *)to = __builtin_convertvector(value, codes_32);
}

static inline words lesser(words a, words b) {
  return a ^ ((a ^ b) & (words)((signed_words)b < (signed_words)a));
}

static inline words greater(words a, words b) { return a ^ b ^ lesser(a, b); }

/* These two call the C library for each lane, so copies of them would gain nothing. */
static __attribute__((noinline, unused)) reals multiply_add(reals a, reals b, reals c) {
  for (int i = 0; i < LANES; i++)
    c[i] = _Generic(c[i], float : fmaf, double : fma)(a[i], b[i], c[i]);
  return c;
}

static __attribute__((noinline, unused)) reals square_root(reals a) {
  for (int i = 0; i < LANES; i++)
    a[i] = _Generic(a[i], float : sqrtf, double : sqrt)(a[i]);
  return a;
}

static inline reals look_up(const real *table, words index) {
  reals entries = {0};
  for (int i = 0; i < LANES; i++)
    entries[i] = table[index[i] & 15];
  return entries;
}

#if LP_LANE_BITS == 32
enum { UNSIGNED_DOTS = true };

INLINE words signed_field(words a, int start, int bits) {
  return (words)((signed_words)(a << (32 - start - bits)) >> (32 - bits));
}

__attribute__((noinline, unused)) static words add_i8_dots(words sum, words x, words y) {
  for (int start = 0; start < 32; start += 8)
    sum += (x >> start & 255) * signed_field(y, start, 8);
  return sum;
}

__attribute__((noinline, unused)) static words add_i16_dots(words sum, words x, words y) {
  for (int start = 0; start < 32; start += 16)
    sum += signed_field(x, start, 16) * signed_field(y, start, 16);
  return sum;
}

#define LP_DOTS_BF16
__attribute__((noinline, unused)) static words add_bf16_dots(words sum, words x, words y) {
  reals first = multiply_add((reals)(x >> 16 << 16), (reals)(y >> 16 << 16), (reals)sum);
  return (words)multiply_add((reals)(x << 16), (reals)(y << 16), first);
}
#endif
