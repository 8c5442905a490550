/* Integrates the density with the four basic operations, which round alike on every machine. */
#include "normal.h"

#include <pthread.h>

static double quantiles[LP_NORMAL_CELLS + 1];

/* For the tiny arguments used here, the series is exact to f64's precision. */
static double small_exp(double x) { return 1 + x * (1 + x / 2 * (1 + x / 3)); }

static void integrate(void) {
  const double step = 0x1p-10, two_over_root_two_pi = 0.7978845608028654;
  double x = 0, probability = 0, density = two_over_root_two_pi;
  double decay = small_exp(-step * step / 2); /* of the density, over the next step */
  for (int cell = 1; cell <= LP_NORMAL_CELLS;) {
    double mass = density * (1 + decay) / 2 * step;
    double wanted = (cell < LP_NORMAL_CELLS ? cell : cell - 1.0 / 12) / LP_NORMAL_CELLS;
    if (probability + mass >= wanted) {
      quantiles[cell++] = x + step * (wanted - probability) / mass;
    } else {
      x += step;
      probability += mass;
      density *= decay;
      decay *= small_exp(-step * step);
    }
  }
}

const double *lp_normal_quantiles(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, integrate);
  return quantiles;
}
