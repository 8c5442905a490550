/* Tries a fused program again with its intermediates in a wider format. */
#include "mechanisms.h"

#include <stdlib.h>
#include <string.h>

enum { EVERY_BUFFER = -1, MOST_NODES = 16 };

static bool is_widened(const lp_program *program, const lp_tensor *tensor, int chosen,
                       const lp_format *wide) {
  return !program->buffers[tensor->buffer].flags &&
         (chosen == EVERY_BUFFER || chosen == tensor->buffer) &&
         lp_format_is_float(&tensor->format) && tensor->format.bits < wide->bits;
}

/* Widens one hidden buffer or every one, and judges a copy of the delivered results. */
static bool fits_widened(const lp_evidence *evidence, int chosen, const lp_format *wide) {
  lp_program program = *evidence->request->program;
  const lp_program *original = evidence->request->program;
  lp_tensor *tensors = calloc(program.tensor_count, sizeof *tensors);
  lp_buffer *buffers = calloc(program.buffer_count, sizeof *buffers);
  bool *is_copied = calloc(program.buffer_count, sizeof *is_copied), widens = false;
  memcpy(buffers, program.buffers, program.buffer_count * sizeof *buffers);
  for (int i = 0; i < program.tensor_count; i++) {
    tensors[i] = original->tensors[i];
    if (is_widened(original, &tensors[i], chosen, wide))
      tensors[i].format = *wide;
  }
  for (const lp_node *node = program.nodes; node < program.nodes + program.node_count; node++)
    for (int i = 0; i < node->result_count; i++) {
      const lp_tensor *result = &original->tensors[node->results[i]];
      lp_buffer *buffer = &buffers[result->buffer];
      widens |= is_widened(original, result, chosen, wide);
      is_copied[result->buffer] = true;
      buffer->data = buffer->flags ? memcpy(malloc(buffer->size + 1),
                                            evidence->delivered[result->buffer], buffer->size)
                                   : calloc(lp_tensor_count(result) + 1, sizeof(double));
    }

  program.tensors = tensors;
  program.buffers = buffers;
  lp_request request = {&program, .profile = evidence->request->profile, .is_plain = true};
  lp_judgement judgement = {.wrong = 1};
  if (widens)
    lp_reference_judge(&request, &judgement);
  for (int i = 0; i < program.buffer_count; i++)
    free(is_copied[i] ? buffers[i].data : NULL);
  free(is_copied);
  free(buffers);
  free(tensors);
  return judgement.wrong == 0 && judgement.undetermined <= evidence->judgement->undetermined;
}

bool lp_fits_unrounded(const lp_evidence *evidence) {
  const lp_program *program = evidence->request->program;
  if (program->node_count == 1 || program->node_count > MOST_NODES)
    return false;
  for (int node = -1; node < program->node_count - 1; node++) {
    int chosen = node < 0 ? EVERY_BUFFER : program->tensors[program->nodes[node].results[0]].buffer;
    if (fits_widened(evidence, chosen, lp_f32) || fits_widened(evidence, chosen, lp_f64))
      return true;
  }
  return false;
}
