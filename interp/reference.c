/* Walks a program's nodes, and links those of a fused run through their intermediates. */
#include "judge.h"

#include <stdlib.h>
#include <string.h>

typedef struct chain {
  lp_doubts *doubts; /* by buffer */
  lp_plan *plans;    /* by buffer; the formula is NULL unless its values are open */
} chain;

static bool reads(const lp_program *program, const lp_node *node, int buffer) {
  for (int i = 0; i < node->operand_count; i++)
    if (node->operands[i] != LP_NO_TENSOR && program->tensors[node->operands[i]].buffer == buffer)
      return true;
  return node->gradients && program->tensors[node->upstream].buffer == buffer;
}

static bool follows_ranges(const lp_node *node) {
  return !node->gradients && lp_operator_find(node->op)->value.pointwise;
}

/* Connects a result to the intermediates that it reads, and to the later nodes that read it. */
static void link_result(chain *links, const lp_program *program, int node, lp_plan *plan,
                        lp_judge *judge) {
  for (int i = 0; i < plan->formula->factor_count && follows_ranges(&program->nodes[node]); i++) {
    const lp_plan *source = &links->plans[plan->factors[i].tensor->buffer];
    plan->factors[i].open_source = source->formula ? source : NULL;
  }
  judge->inherited = links->doubts;

  int buffer = plan->target->buffer;
  bool is_open = lp_plan_is_open(plan);
  for (int later = node + 1; later < program->node_count; later++)
    if (reads(program, &program->nodes[later], buffer)) {
      judge->doubts = &links->doubts[buffer];
      judge->must_settle |= is_open && !follows_ranges(&program->nodes[later]);
    }
  if (judge->doubts)
    judge->doubts->of_element = calloc(plan->result.count + 1, 1);
  if (is_open)
    links->plans[buffer] = *plan;
}

/* A doubt takes a byte for each element, so it goes once no later node can inherit it. */
static void drop_spent_doubts(chain *links, const lp_program *program, int node) {
  for (int buffer = 0; buffer < program->buffer_count; buffer++) {
    lp_doubts *doubts = &links->doubts[buffer];
    int later = node + 1;
    while (doubts->of_element && later < program->node_count &&
           !reads(program, &program->nodes[later], buffer))
      later++;
    if (later == program->node_count) {
      free(doubts->of_element);
      *doubts = (lp_doubts){0};
    }
  }
}

static void start(lp_judgement *judgement) {
  judgement->judged = judgement->undetermined = judgement->wrong = 0;
  judgement->is_canonical = true;
  judgement->has_other_values = false;
  judgement->first_poisoned = INT64_MAX;
  judgement->example_count = 0;
  judgement->verdicts = NULL;
  judgement->audit_failure[0] = '\0';
}

static void add(lp_judgement *total, lp_judgement *part) {
  part->judged += total->judged;
  part->undetermined += total->undetermined;
  part->is_canonical &= total->is_canonical;
  part->has_other_values |= total->has_other_values;
  bool is_first =
      !total->audit_failure[0] && (part->audit_failure[0] || (part->wrong && !total->wrong));
  uint8_t *kept = is_first ? part->verdicts : total->verdicts;
  free(is_first ? total->verdicts : part->verdicts);
  if (is_first)
    *total = *part;
  total->verdicts = kept;
  total->judged = part->judged;
  total->undetermined = part->undetermined;
  total->is_canonical = part->is_canonical;
  total->has_other_values = part->has_other_values;
}

void lp_reference_judge(const lp_request *request, lp_judgement *judgement) {
  const lp_program *program = request->program;
  chain links = {0};
  if (program->node_count > 1)
    links = (chain){calloc(program->buffer_count, sizeof(lp_doubts)),
                    calloc(program->buffer_count, sizeof(lp_plan))};
  start(judgement);

  for (int node = 0; node < program->node_count; node++)
    for (int result = 0; result < program->nodes[node].result_count; result++) {
      lp_plan plan;
      lp_plan_build(&plan, program, &program->nodes[node], result, request->sources,
                    request->profile);
      lp_judgement part;
      start(&part);
      part.node = node;
      part.result = result;
      if (plan.result.count > 0 && plan.result.count <= request->most_verdicts)
        part.verdicts = calloc(plan.result.count, 1);
      lp_judge judge = {request, &plan, .judgement = &part,
                        .has_results =
                            program->buffers[plan.target->buffer].flags & LP_BUFFER_WRITTEN};
      if (links.doubts)
        link_result(&links, program, node, &plan, &judge);
      lp_judge_result(&judge);
      add(judgement, &part);
      if (links.doubts && result == program->nodes[node].result_count - 1)
        drop_spent_doubts(&links, program, node);
    }

  if (judgement->first_poisoned == INT64_MAX)
    judgement->first_poisoned = -1;
  free(links.doubts);
  free(links.plans);
}
