/* What the parts of the search for a cause share. */
#ifndef LPRUN_INTERP_CAUSES_MECHANISMS_H
#define LPRUN_INTERP_CAUSES_MECHANISMS_H

#include "causes.h"

/* One wrong result. */
typedef struct lp_scene {
  const lp_evidence *evidence;
  lp_plan plan;
  lp_view delivered;
  const uint8_t *verdicts; /* the judgement's */
} lp_scene;

static inline uint64_t lp_code_of(const lp_view *view, int64_t index) {
  return lp_view_code_at(view, lp_view_position(view, index));
}

/* How an exact value becomes a code. */
typedef enum lp_finish {
  LP_FINISH_RIGHTLY,
  LP_FINISH_THROUGH, /* another format */
  LP_FINISH_IN_MODE,
  LP_FINISH_TIES_TOWARD_ZERO,
  LP_FINISH_TESTING_OVERFLOW_FIRST,
  LP_FINISH_SATURATING,
  LP_FINISH_OVERFLOWING,
  LP_FINISH_FLUSHING_BEFORE, /* rounding */
  LP_FINISH_FLUSHING_AFTER,
  LP_FINISH_SIGNING_ZERO, /* in a format whose -0 is NaN */
  LP_FINISH_SIGNING_UNDERFLOW,
  LP_FINISH_OUTWARD,
  LP_FINISH_SHORTENED, /* first to `bits` bits, in `mode` */
  LP_FINISH_AS_ZERO,
} lp_finish;

/* What happens to operands first. */
typedef enum lp_intake {
  LP_TAKE_RIGHTLY,
  LP_TAKE_FLUSHED,
  LP_TAKE_NARROWED, /* to `format`, in `mode` */
  LP_TAKE_RECIPROCAL,
  LP_TAKE_OTHER_SIGNEDNESS,
  LP_TAKE_AS_IEEE, /* in a format whose top exponent holds numbers */
} lp_intake;

/* How terms are added. */
typedef enum lp_summing {
  LP_SUM_RIGHTLY,
  LP_SUM_ROUNDED_TERMS, /* each rounded to the tensor's format */
  LP_SUM_NARROWLY,      /* in `format`, cut to `bits` if that is set, in `mode` and in some order */
  LP_SUM_NARROW_PIECES, /* pieces rounded to the result's format */
  LP_SUM_SHORT_RESULTS, /* in any way, within the rule for `bits`, and leaving no more bits */
  LP_SUM_DROPPING_TAIL,
  LP_SUM_OVERFLOWING, /* the result's format, before a mean divides */
} lp_summing;

typedef struct lp_mechanism {
  const char *name;
  const char *family; /* what can still be said if several of one family fit */
  lp_intake intake;
  lp_summing summing;
  lp_finish finish;
  const char *format;
  lp_round_mode mode;
  int bits;
} lp_mechanism;

/* Applies the mechanism to a factor, in place. */
void lp_mechanism_take(const lp_mechanism *mechanism, const lp_format *format, mpfr_ptr value);

/* Whether the delivered code lies between the mechanism's results for two exact values. */
bool lp_mechanism_yields(const lp_mechanism *mechanism, const lp_scene *scene, int64_t index,
                         mpfr_srcptr low, mpfr_srcptr high);

/* Whether `fits` holds of every element that is not undetermined. Wrong ones are tried first. */
bool lp_scene_all(const lp_scene *scene, bool (*fits)(const lp_scene *, int64_t, const void *),
                  const void *context);

bool lp_fits_pointwise(const lp_mechanism *mechanism, const lp_scene *scene);
bool lp_fits_sum(const lp_mechanism *mechanism, const lp_scene *scene);
bool lp_fits_swapped_pairs(const lp_scene *scene);
/* Whether a fused run's results are right for intermediates that were left wide. */
bool lp_fits_unrounded(const lp_evidence *evidence);

/* Whether it quantizes, dequantizes or is a scaled product. */
bool lp_plan_is_scaled(const lp_plan *plan);
/* For such a plan, the one mechanism that fits, or NULL. */
const char *lp_scaling_cause_find(const lp_scene *scene);

/* The same for softmax and the norms. */
const char *lp_row_cause_find(const lp_scene *scene);

/* Describes a small set of places or of values that holds every wrong element, or is empty. */
lp_text lp_region_find(const lp_scene *scene);

#endif
