/* Runs a map's instructions. CMake compiles this file for each instruction set and lane width.
 *
 * Every format and term shares one loop, in which the strip never leaves its registers. Choosing
 * an instruction costs little beside its vectors, and their independent work hides its latency. */
#include "../step.h"
#include "activations.h"
#include "convert.h"
#include "round.h"
#include "select.h"
#include "terms.h"

enum { STRIP = LP_STRIP_VECTORS, NO_CODE = INT32_MIN };

typedef union __attribute__((may_alias)) constants {
  decoder out_of;
  encoder into;
  byte_encoder into_bytes;
  term_constants term;
  integer_limits limits;
  dither_rule dither;
  real nibbles[LP_LANE_BITS == 32 ? 16 : 1];
  struct {
    word flip, min, max;
  };
} constants;

_Static_assert(sizeof(constants) <= sizeof((lp_instruction){0}.constants), "room for constants");
_Static_assert(STRIP *LP_VECTOR_BYTES <= LP_STRIP_BYTES, "room for a strip");

/* Only a set that cannot convert f16 reads these. */
static const lp_format HALF_FORMAT = {"f16", LP_FLOAT, 16, 5, 10, 0, LP_SPECIALS_IEEE, 1, 1, 15, 0};
static const lp_codec HALF_CODEC = {.format = &HALF_FORMAT, .largest_code = 0x7bff};

INLINE char *address_of(const lp_place *places, lp_locator operand, int64_t element) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return (char *)(places[operand.place].address + (uintptr_t)element * operand.step);
}

INLINE words spread_lanes(const char *lanes, uint64_t rate, int64_t element, bool any_run) {
  const uint64_t position = element * rate, whole = position >> LP_SPREAD_SHIFT;
#if LP_LANE_BITS == 32
  if (any_run) {
    words within = lane_places() * (word)rate + (word)(position & ((1 << LP_SPREAD_SHIFT) - 1));
    return (words)look_up((const real *)lanes + whole, within >> LP_SPREAD_SHIFT);
  }
#endif
  (void)any_run;
  return splat(((const stored_word *)lanes)[whole]);
}

/* An operand in codes has a format narrower than the lanes, so a sum will be rounded again.
 * Not every variant has such operands. */
__attribute__((unused)) INLINE words cheap_term(lp_term term, const term_constants *given, words a,
                                                words b, words c) {
  if (term == LP_TERM_FMA)
    return multiply_add_to_odd((reals)a, (reals)b, (reals)c);
  return lp_term_is_selection(term) ? selection_of(term, (ordering){true, 0}, a, b, c)
                                    : real_term_vector(term, given, (reals)a, (reals)b, (reals)c);
}

#if LP_LANE_BITS == 32
INLINE void store_tops(char *to, const words *strip) {
#if defined(LP_JOINS_HALVES) && LP_STRIP_VECTORS > 1
#pragma GCC unroll 8
  for (int i = 0; i < STRIP; i += 2)
    store(to, i / 2 * LANES, join_tops(strip[i], strip[i + 1]));
#else
#pragma GCC unroll 8
  for (int i = 0; i < STRIP; i++)
    narrow_top(to + 2 * i * LANES, strip[i]);
#endif
}
#endif

INLINE void store_narrow(char *to, byte_encoder format, const words *strip) {
#pragma GCC unroll 4
  for (int i = 0; i + 1 < STRIP; i += 2)
    encode_bytes(&format, to + i * LANES, strip[i], strip[i + 1]);
  if (STRIP == 1)
    encode_bytes_of_one(&format, to, *strip);
}

INLINE void stream_strip(char *to, const words *strip, int64_t bytes) {
  find_pages_ahead(to, bytes);
#pragma GCC unroll 8
  for (int i = 0; i < STRIP; i++)
    if (i * LP_VECTOR_BYTES < bytes)
      stream_store(to + i * LP_VECTOR_BYTES, strip[i]);
}

INLINE void prefetch_lines(const char *codes, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += LP_LINE_BYTES)
    fetch_ahead(codes, i);
}

static __attribute__((noinline)) const char *call_out(const lp_instruction *instruction,
                                                      const lp_place *places, int64_t element) {
  const int spares = instruction->call.spares;
  lp_step_call call = {instruction->call.isa,
                       instruction->call.kernels,
                       instruction->call.step,
                       instruction->call.source,
                       .count = STRIP * LANES,
                       .to = address_of(places, (lp_locator){spares, 0}, 0),
                       .spare = address_of(places, (lp_locator){spares + 1, 0}, 0)};
  for (int i = 0; i < call.step->argument_count; i++)
    call.arguments[i] = address_of(places, instruction->operands[i], element);
  return lp_step_compute(&call);
}

/* A is one vector of the strip and `at` its first lane. B and C are of the other operands. */
#define EACH _Pragma("GCC unroll 8") for (int at = 0; at < STRIP * LANES; at += LANES)
#define A strip[at / LANES]
#define B load(second, at)
#define C load(third, at)
#define K ((const constants *)instruction->constants)
#define OPERAND(i) address_of(places, instruction->operands[i], element)
#define OPERANDS                                                                                   \
  __attribute__((unused)) const char *first = OPERAND(0), *second = OPERAND(1), *third = OPERAND(2)
#define BF16(codes) widen_top((codes) + 2 * at)
#define HALF(codes) decode_vector(&from_half, (codes) + 2 * at, LP_CODING_HALF, 2)
#define SPREAD(i, any_run)                                                                         \
  spread_lanes(OPERAND(i), places[instruction->operands[i].place].rate, element + at, any_run)

#define GO_ON(next) goto *((char *)&&start + (next)->code) // NOLINT(bugprone-macro-parentheses)
#define LABEL(number) at_##number
#define DEFINE_AT(number, opcode, ...)                                                             \
  case opcode:                                                                                     \
    return (int)((char *)&&LABEL(number) - (char *)&&start);                                       \
    LABEL(number) : { __VA_ARGS__; }                                                               \
    GO_ON(++instruction);
#define DEFINE(...) DEFINE_AT(__COUNTER__, __VA_ARGS__)
/* See make_alone in instruction.h. */
#define PACE(i) (instruction->operands[i].step * (step / STRIP))
#define ALONE(opcode, ...)                                                                         \
  DEFINE(                                                                                          \
      LP_OP_ALONE + (opcode), OPERANDS; char *to = OPERAND(3);                                     \
      const int64_t paces[] = {PACE(0), PACE(1), PACE(2), PACE(3)};                                \
      for (const int at = 0; element < end; element += step / STRIP, (void)at) {                   \
        __VA_ARGS__;                                                                               \
        first += paces[0], second += paces[1], third += paces[2], to += paces[3];                  \
      } return 0)

#define COMPUTE(opcode, value) DEFINE(opcode, OPERANDS; EACH A = (words)(value))
#define CHEAP(opcode, value)                                                                       \
  COMPUTE(opcode, value) ALONE(opcode, A = load(first, 0); store(to, 0, (words)(value)))
#define LOAD(opcode, value) COMPUTE(opcode, value) ALONE(opcode, store(to, 0, (words)(value)))
#define STORE(opcode, statement)                                                                   \
  DEFINE(opcode, char *to = OPERAND(0); EACH statement) ALONE(opcode, A = load(first, 0); statement)

#define REAL_TERM(define, name)                                                                    \
  define(LP_OP_REAL + (name), real_term_vector(name, &K->term, (reals)A, (reals)B, (reals)C))
#define ARITHMETIC(name)                                                                           \
  REAL_TERM(CHEAP, name) CHEAP(LP_OP_INTEGER + (name), integer_term_vector(name, A, B, C))
#define SELECTION(define, name)                                                                    \
  define(LP_OP_REAL + (name), selection_of(name, (ordering){true, 0}, A, B, C))                    \
      define(LP_OP_INTEGER + (name), selection_of(name, (ordering){false, K->flip}, A, B, C))
#define ACTIVATION(name)                                                                           \
  COMPUTE(LP_OP_REAL + (name), activation_of(name, (reals)A))                                      \
  COMPUTE(LP_OP_REAL + (name) + 1, gradient_of(name, (reals)A, (reals)B))
#define WITH_CODES(name)                                                                           \
  COMPUTE(LP_OP_WITH_BF16 + (name), cheap_term(name, &K->term, A, BF16(second), BF16(third)))      \
  COMPUTE(LP_OP_WITH_HALF + (name), cheap_term(name, &K->term, A, HALF(second), HALF(third)))
#define WITH_SPREAD(name)                                                                          \
  COMPUTE(LP_OP_WITH_SPREAD + (name), cheap_term(name, &K->term, A, SPREAD(1, false), A))

typedef uint8_t quarters __attribute__((vector_size(LP_VECTOR_BYTES)));

/* Runs a list or, without one, finds where an opcode's code lies. Each piece of code jumps straight
 * to the next, which a processor predicts sooner than one jump with many targets.
 *
 * A clone would have its code elsewhere. For AVX-512, GCC must be asked to interleave the vectors'
 * chains, or a long one stalls the rest. */
#if defined(__AVX512F__) && !defined(__clang__)
__attribute__((noclone, optimize("schedule-insns", "sched-pressure", "no-crossjumping", "no-gcse",
                                 "fp-contract=off")))
#elif !defined(__clang__)
__attribute__((noclone))
#endif
static __attribute__((noinline)) int
interpret(const lp_instruction *list, const lp_place *places, int64_t element, int64_t end,
          int64_t step, int opcode) {
  const decoder from_half = float_decoder(&HALF_CODEC);
  const encoder to_half = float_encoder(&HALF_CODEC);
  words strip[STRIP] = {0};
  const lp_instruction *instruction = list;
  if (list) {
  start:
    GO_ON(instruction = list);
  }
  switch (opcode) {
    DEFINE(LP_OP_END, if ((element += step) >= end) return 0; GO_ON(instruction = list))
    DEFINE(LP_OP_PREFETCH,
           prefetch_lines(OPERAND(0) + K->min, step * instruction->operands[0].step))
    DEFINE(LP_OP_CALL, const char *result = call_out(instruction, places, element);
           EACH A = load(result, at))
#include "opcodes.h"
  default: return NO_CODE;
  }
}

static bool make_alone(lp_instruction *instruction) {
  const int code = interpret(NULL, NULL, 0, 0, 0, LP_OP_ALONE + instruction->opcode);
  if (code != NO_CODE)
    instruction->code = code;
  return code != NO_CODE;
}

static void prepare(lp_instruction *instruction, const lp_parameters *given) {
  constants *made = (constants *)instruction->constants;
  const int opcode = instruction->opcode;
  instruction->code = interpret(NULL, NULL, 0, 0, 0, opcode);
  switch (opcode) {
  case LP_OP_DECODE_INTEGER: made->out_of = integer_decoder(given->codec); break;
  case LP_OP_UNPAD:
  case LP_OP_DECODE_UPPER:
  case LP_OP_DECODE_GENERAL: made->out_of = float_decoder(given->codec); break;
  case LP_OP_DECODE_NIBBLE:
    for (int i = 0; LP_LANE_BITS == 32 && i < 16; i += LANES) {
      const decoder format = float_decoder(given->codec);
      store(made->nibbles, i, decode_general(&format, lane_places() + (word)i));
    }
    break;
  case LP_OP_ENCODE_INTEGER: made->into = integer_encoder(given->codec); break;
  case LP_OP_TAME_NAN:
  case LP_OP_ROUND_UPPER:
  case LP_OP_ENCODE_UPPER ... LP_OP_PAD: made->into = float_encoder(given->codec); break;
  case LP_OP_STORE_NARROW: made->into_bytes = byte_encoder_of(given->codec); break;
  case LP_OP_TRUNCATE:
  case LP_OP_ROUND_TO_EVEN: made->limits = limits_of(given->format); break;
  case LP_OP_DITHER:
  case LP_OP_DITHER_UPPER: made->dither = dither_rule_of(given->format, given->count); break;
  case LP_OP_REAL ... LP_OP_INTEGER - 1:
  case LP_OP_WITH_BF16 ... LP_OP_WITH_SPREAD - 1:
    made->term = term_constants_of(given->min, given->max, given->count);
    break;
  default:
    made->flip = given->format ? flip_of(given->format) : 0;
    made->min = (word)given->min.integer;
    made->max = (word)given->max.integer;
  }
}

static void run(const lp_instruction *list, const lp_place *places, int64_t first, int64_t end,
                int64_t step) {
  if (first < end)
    interpret(list, places, first, end, step, 0);
}

const lp_strip_kernels LP_STRIPS = {STRIP * LANES, prepare, make_alone, run};
