/* Profiles: where a back end declares that its arithmetic departs from the strict one. */
#ifndef LPRUN_INTERP_PROFILE_H
#define LPRUN_INTERP_PROFILE_H

#include "operator.h"

typedef enum lp_departure {
  LP_FLUSH_SUBNORMALS = 1 << 0,
  LP_TF32_OPERANDS = 1 << 1,
  LP_NARROW_STEPS = 1 << 2,
  LP_RECIPROCAL_DIVISION = 1 << 3,
  LP_CONTRACTION = 1 << 4,
  LP_EXCESS_PRECISION = 1 << 5,
  LP_NONDETERMINISTIC = 1 << 6,
  LP_ANY_ROUNDING = 1 << 7, /* of the accumulator */
} lp_departure;

/* The arithmetic that a node may use. */
typedef struct lp_arithmetic {
  unsigned departures; /* lp_departure bits */
  int precision;       /* the accumulator's, p */
  int least_step;      /* the exponent of its t */
  int least_normal;    /* an exponent */
  double largest;
  int allowance; /* of a transcendental function, in ulps */
} lp_arithmetic;

enum { LP_STRICT_ALLOWANCE = 4 };

/* NULL is the strict profile. */
typedef struct lp_profile lp_profile;

struct json_t;

/* From a profile's text, its JSON, or just the list. On failure each returns NULL and says why. */
lp_profile *lp_profile_parse(const char *text, char *message, size_t message_size);
lp_profile *lp_profile_from_json(struct json_t *root, char *message, size_t message_size);
lp_profile *lp_profile_of_departures(struct json_t *departures, char *message, size_t message_size);
void lp_profile_free(lp_profile *profile);

/* The departures as a JSON list, which the profile owns. */
struct json_t *lp_profile_departures(const lp_profile *profile);

/* Sums and steps in a format, with no departure. */
lp_arithmetic lp_arithmetic_of(const lp_format *format);

/* Leaves it no more precision and no more range than this format has. */
void lp_arithmetic_narrow(lp_arithmetic *arithmetic, const lp_format *format);

/* Loosens `arithmetic` by all that is declared for this operator on this format. */
void lp_profile_apply(const lp_profile *profile, const lp_operator *op, bool is_gradient,
                      const lp_format *format, lp_arithmetic *arithmetic);

/* The key of a departure that `profile` declares here, and `floor` does not permit; or NULL. */
const char *lp_profile_find_excess(const lp_profile *profile, const lp_profile *floor,
                                   const lp_operator *op, bool is_gradient,
                                   const lp_format *format);

/* The exponent of the sum rule's u. */
static inline int lp_arithmetic_unit(const lp_arithmetic *arithmetic) {
  return (arithmetic->departures & LP_ANY_ROUNDING ? 2 : 0) - arithmetic->precision;
}

/* The exponent of what one operation can lose to underflow. A product and the sum that takes it in
 * may each be flushed. */
static inline int lp_arithmetic_underflow(const lp_arithmetic *arithmetic) {
  return arithmetic->departures & LP_FLUSH_SUBNORMALS ? arithmetic->least_normal + 1
                                                      : arithmetic->least_step;
}

/* The exponent of the least q that rule 1 accepts. */
static inline int lp_arithmetic_least_grain(const lp_arithmetic *arithmetic) {
  return arithmetic->departures & LP_FLUSH_SUBNORMALS ? arithmetic->least_normal
                                                      : arithmetic->least_step;
}

#endif
