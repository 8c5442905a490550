/* lprun eval: an expression's exact values and results, with each back end's answer beside them. */
#include "diagnosis/lab.h"
#include "diagnosis/replay.h"
#include "plain/plain.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_ROWS = 256 };

typedef struct answer {
  char *label;
  lp_profile *profile;
  lp_outcome outcome;
} answer;

typedef struct evaluation {
  const lp_case *described;
  answer *answers;  /* an stb_ds array */
  bool *is_printed; /* by entry of the case's `checked` */
} evaluation;

/* Where a tensor comes from; the node is NULL for an input or a view. */
typedef struct origin {
  lp_program program;
  const lp_node *node;
  int result;
} origin;

static void derive(const origin *from, const lp_profile *profile, int64_t index,
                   lp_allowed *allowed, lp_derivation *derivation) {
  lp_plan plan;
  lp_plan_build(&plan, &from->program, from->node, from->result, NULL, profile);
  lp_plain_element(&plan, index, allowed, derivation);
}

/* Only a buffer's last results are kept. */
static bool is_written_over(const lp_case *described, const lp_node *node, int tensor) {
  while (node && ++node < described->nodes + arrlen(described->nodes))
    for (int i = 0; i < node->result_count; i++)
      if (described->tensors[node->results[i]].buffer == described->tensors[tensor].buffer)
        return true;
  return false;
}

static void print_answer(const evaluation *of, const answer *given, const origin *from, int tensor,
                         int64_t index) {
  lp_view view = lp_lab_result(of->described, &given->outcome, tensor);
  if (!view.data || is_written_over(of->described, from->node, tensor))
    return;
  uint64_t code = lp_view_code_at(&view, lp_view_position(&view, index));
  printf("  %s %s", given->label, lp_code_text(view.format, code).text);
  if (!from->node)
    return;
  lp_allowed allowed;
  derive(from, given->profile, index, &allowed, NULL);
  fputs(lp_allowed_holds(&allowed, code) ? "" : " WRONG", stdout);
}

static void print_element(const evaluation *of, const origin *from, int tensor, int64_t index) {
  const lp_tensor *shaped = &of->described->tensors[tensor];
  printf("%s  ", lp_index_text(shaped, index).text);
  if (from->node) {
    lp_allowed allowed;
    lp_derivation derivation = {"", ""};
    derive(from, NULL, index, &allowed, &derivation);
    printf("exact %s  result %s", derivation.exact,
           allowed.has_canonical ? lp_code_text(&shaped->format, allowed.canonical).text
                                 : "undetermined");
    if (allowed.has_canonical && !lp_allowed_is_single(&allowed))
      printf("  allowed %s", lp_allowed_text(&allowed).text);
  } else {
    lp_view view = lp_view_of(shaped, from->program.buffers[shaped->buffer].data);
    printf("value %s",
           lp_code_text(view.format, lp_view_code_at(&view, lp_view_position(&view, index))).text);
  }
  LP_EACH(given, of->answers) { print_answer(of, given, from, tensor, index); }
  putchar('\n');
}

static void print_tensor(const evaluation *of, const origin *from, int tensor) {
  const lp_tensor *shaped = &of->described->tensors[tensor];
  int64_t count = lp_tensor_count(shaped);
  printf("%s %s\n", shaped->format.name, lp_shape_text(shaped).text);
  for (int64_t index = 0; index < count && index < MOST_ROWS; index++)
    print_element(of, from, tensor, index);
  if (count > MOST_ROWS)
    printf("and %" PRId64 " more elements\n", count - MOST_ROWS);
}

/* A result is printed just before its node runs, while its operands are as the node finds them. */
static void visit(void *context, const lp_buffer *buffers, int node) {
  evaluation *of = context;
  const lp_case *described = of->described;
  bool is_end = node == arrlen(described->nodes);
  origin from = {
      {described->nodes, described->tensors, buffers, .attributes = described->attributes},
      is_end ? NULL : &described->nodes[node],
      0};
  for (ptrdiff_t i = 0; i < arrlen(described->checked); i++) {
    int tensor = described->checked[i];
    for (from.result = 0; from.node && from.result < from.node->result_count; from.result++)
      if (from.node->results[from.result] == tensor)
        break;
    if (!of->is_printed[i] && (!from.node || from.result < from.node->result_count)) {
      print_tensor(of, &from, tensor);
      of->is_printed[i] = true;
    }
  }
}

static bool ask(evaluation *of, const lp_options *options, const char *spec) {
  lp_lab lab;
  answer given = {.label = lp_clean_text(spec, SIZE_MAX)};
  bool ok = lp_lab_open(&lab, options, spec) && lp_lab_observe(&lab, of->described, &given.outcome);
  if (ok && lab.target.has_own_label) {
    free(given.label);
    given.label = strdup(lab.target.label);
  }
  given.profile = lab.target.profile;
  lab.target.profile = NULL;
  arrput(of->answers, given);
  lp_lab_close(&lab);
  return ok;
}

static int print_verdicts(const evaluation *of) {
  int status = of->answers ? LP_EXIT_BROKEN : LP_EXIT_PASSED; /* until something is judged */
  LP_EACH(given, of->answers) {
    const lp_outcome *outcome = &given->outcome;
    if (outcome->verdict == LP_PASSED && status == LP_EXIT_BROKEN)
      status = LP_EXIT_PASSED;
    printf("%s: %s", given->label, lp_verdict_names[outcome->verdict]);
    if (outcome->verdict == LP_FAILED_CASE) {
      status = LP_EXIT_FAILED;
      printf(": %s", outcome->kind);
    }
    if (outcome->node >= 0)
      printf(" in %s", of->described->nodes[outcome->node].op);
    printf("%s%s\n", outcome->reason ? ": " : "", outcome->reason ? outcome->reason : "");
  }
  return status;
}

int lp_command_eval(lp_options *options) {
  char *body = lp_print("lp.check(%s\n)", options->paths[0]);
  lp_corpus corpus = {.takes_unchecked = true};
  bool ok = lp_lab_load_body(&corpus, "expression", "", body);
  evaluation of = {corpus.cases, NULL,
                   ok ? calloc(arrlenu(corpus.cases->checked) + 1, sizeof(bool)) : NULL};
  ok = ok && (of.described->checked || lp_fail("the expression gives no tensor"));
  LP_EACH(spec, options->backends) { ok = ok && ask(&of, options, *spec); }
  int status = ok && lp_replay(of.described, options->seed, visit, &of) ? print_verdicts(&of)
                                                                        : LP_EXIT_BROKEN;

  LP_EACH(given, of.answers) {
    free(given->label);
    lp_profile_free(given->profile);
    lp_outcome_clear(&given->outcome);
  }
  arrfree(of.answers);
  free(of.is_printed);
  lp_corpus_free(&corpus);
  free(body);
  return status;
}
