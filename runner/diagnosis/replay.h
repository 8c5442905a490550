/* Steps through a case with the reference alone, so that its values can be read on the way. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_REPLAY_H
#define LPRUN_RUNNER_DIAGNOSIS_REPLAY_H

#include "execution/trial.h"

/* `buffers` hold the canonical values before `node`; the last call is for the node count. */
typedef void lp_replay_visitor(void *context, const lp_buffer *buffers, int node);

/* Returns false if the case is broken, which has then been said. */
bool lp_replay(const lp_case *described, uint64_t seed, lp_replay_visitor *visit, void *context);

#endif
