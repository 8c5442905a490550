/* One run of a case, call by call, as export and import both make it. It gives each call and tensor
 * the name and the form that it has in the files. */
#ifndef LPRUN_RUNNER_EXCHANGE_TOUR_H
#define LPRUN_RUNNER_EXCHANGE_TOUR_H

#include "execution/trial.h"
#include "text.h"

enum { LP_STAMP_LENGTH = 16 };

typedef struct lp_tour {
  lp_trial trial;
  int run;      /* of a case that repeats, from 0 */
  lp_span span; /* the call at hand */
  /* Of the ID, the seed, the program and the inputs. It begins every name, so that the far side
   * cannot help saying what it has answered. */
  char stamp[LP_STAMP_LENGTH + 1];
  lp_hash handed_over; /* of the reference's results that calls have read so far */
} lp_tour;

/* `run`, and the trial's case, outcome, profile and `keeps_results`, must be set. */
void lp_tour_begin(lp_tour *tour, lp_arena *arena, uint64_t seed);
/* Readies the next call, for lp_trial_judge. After the last, ends the trial and returns false. */
bool lp_tour_next(lp_tour *tour);

lp_text lp_tour_call_name(const lp_tour *tour);
/* Under which the far side returns a whole storage of the call. */
lp_text lp_tour_storage_name(const lp_tour *tour, const lp_use *use);
/* Under which it returns a result's elements alone: the same, if they are the whole storage. */
lp_text lp_tour_result_name(const lp_tour *tour, const lp_use *use);

/* The format and shape that a storage, or a tensor's elements alone, have in a file. */
lp_tensor lp_tour_storage_form(const lp_tour *tour, const lp_use *use);
lp_tensor lp_stored_form(const lp_tensor *tensor);

#endif
