/* Carries doubt from a fused run's intermediates to the elements computed from them. */
#include "doubt.h"

#include <string.h>

LP_CLONES static void inherit_pointwise(const lp_factor *factor, bool is_divisor, int64_t first,
                                        int count, uint64_t *doubts) {
  uint64_t own[LP_TILE];
  lp_view_load(&factor->by_result, first, count, own);
  for (int i = 0; i < count; i++)
    doubts[i] =
        lp_max(lp_min((int64_t)own[i] << is_divisor, LP_DOUBTFUL_VALUE), (int64_t)doubts[i]);
}

static bool has_doubtful_term(const lp_factor *factor, int64_t index) {
  uint64_t own[LP_TILE];
  for (int64_t term = 0; term < factor->by_term.count; term += LP_TILE) {
    int count = (int)lp_min(factor->by_term.count - term, LP_TILE);
    lp_plan_load_terms(factor, index, term, count, own);
    for (int i = 0; i < count; i++)
      if (own[i] == LP_DOUBTFUL_VALUE)
        return true;
  }
  return false;
}

static bool inherit_from_any(const lp_plan *plan, const lp_doubts *of_buffer, int count,
                             uint64_t *doubts) {
  int present = 0;
  for (int i = 0; i < LP_UPSTREAM + plan->is_gradient; i++)
    present |= plan->tensors[i] ? of_buffer[plan->tensors[i]->buffer].present : 0;
  for (int i = 0; present && i < count; i++)
    doubts[i] = present & LP_DOUBTFUL_VALUE ? LP_DOUBTFUL_VALUE : LP_DOUBTFUL_SIGN;
  return present;
}

static bool has_doubtful_scaling(const lp_plan *plan, const lp_doubts *of_buffer, int64_t index) {
  const lp_product_scaling *scaling = &plan->scaling;
  int found = lp_doubts_at(of_buffer, plan->tensors[LP_ALPHA], 0) |
              lp_doubts_at(of_buffer, plan->tensors[LP_OUT_SCALE], 0);
  if (scaling->addend && of_buffer[scaling->addend->buffer].present)
    found |=
        of_buffer[scaling->addend->buffer].of_element[lp_view_position(&scaling->addends, index)];
  for (int side = 0; side < 2 && scaling->has_scales; side++) {
    const lp_blocks *blocks = &scaling->blocks[side];
    int64_t line = side ? index % plan->columns : index / plan->columns;
    for (int64_t block = 0; block < blocks->counts[!side]; block++)
      found |= lp_doubts_at(of_buffer, plan->tensors[LP_SCALES + side],
                            lp_scale_number(blocks, side, line, block * blocks->lengths[!side]));
  }
  return found & LP_DOUBTFUL_VALUE;
}

bool lp_doubts_inherit(const lp_plan *plan, const lp_doubts *of_buffer, int64_t first, int count,
                       uint64_t *doubts) {
  const lp_composite *composite = plan->formula->composite;
  if (composite && !composite->inherits_as_sum)
    return composite->inherit ? composite->inherit(plan, of_buffer, first, count, doubts)
                              : inherit_from_any(plan, of_buffer, count, doubts);
  const lp_pointwise *pointwise = plan->formula->pointwise;
  int factor_count = plan->formula->factor_count;
  bool has_any = plan->scaling.is_scaled;
  for (int i = 0; has_any && i < count; i++)
    doubts[i] = has_doubtful_scaling(plan, of_buffer, first + i) ? LP_DOUBTFUL_VALUE : LP_NO_DOUBT;
  for (int i = 0; i < factor_count; i++) {
    const lp_doubts *source = &of_buffer[plan->factors[i].tensor->buffer];
    /* The sign of a zero term changes no sum. */
    if (!(pointwise ? source->present : source->present & LP_DOUBTFUL_VALUE))
      continue;
    if (!has_any)
      memset(doubts, 0, count * sizeof *doubts);
    has_any = true;

    lp_factor factor = plan->factors[i];
    factor.by_result.format = factor.by_term.format = lp_u8;
    factor.by_result.data = factor.by_term.data = source->of_element;
    if (pointwise)
      inherit_pointwise(&factor,
                        (pointwise->divides || pointwise->has_pole) && i == factor_count - 1, first,
                        count, doubts);
    else
      for (int j = 0; j < count; j++)
        doubts[j] = doubts[j] || has_doubtful_term(&factor, first + j) ? LP_DOUBTFUL_VALUE : 0;
  }
  return has_any;
}

bool lp_doubts_may_reach(const lp_plan *plan, const lp_doubts *of_buffer) {
  int present = 0;
  for (int i = 0; of_buffer && i < plan->formula->factor_count; i++)
    present |= of_buffer[plan->factors[i].tensor->buffer].present;
  return present;
}

lp_doubt lp_doubts_at(const lp_doubts *of_buffer, const lp_tensor *tensor, int64_t index) {
  if (!tensor || !of_buffer[tensor->buffer].present)
    return LP_NO_DOUBT;
  lp_view view = lp_view_of(tensor, NULL);
  return of_buffer[tensor->buffer].of_element[lp_view_position(&view, index)];
}

LP_CLONES void lp_doubts_record(lp_doubts *doubts, int64_t first, int count,
                                const uint64_t *restrict of_each) {
  uint8_t *restrict kept = doubts->of_element + first;
  uint64_t present = 0;
  for (int i = 0; i < count; i++)
    present |= of_each[i];
  for (int i = 0; i < (present ? count : 0); i++)
    kept[i] = of_each[i];
  if (present & ~__atomic_load_n(&doubts->present, __ATOMIC_RELAXED))
    __atomic_fetch_or(&doubts->present, present, __ATOMIC_RELAXED);
}
