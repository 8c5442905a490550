/* Captures a failing case's operands, and finds which of their axes must keep one length. */
#include "specimen.h"

#include "replay.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void capture(void *context, const lp_buffer *buffers, int index) {
  lp_specimen *specimen = context;
  const lp_case *original = specimen->original;
  if (index > specimen->failed_node || !specimen->keeps_node[index])
    return;
  const lp_node *node = &original->nodes[index];
  int reads[LP_MAX_OPERANDS + 1];
  for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--) {
    lp_part *part = &specimen->parts[reads[i]];
    int buffer = original->tensors[reads[i]].buffer;
    if (!part->storage)
      part->storage =
          memcpy(malloc(buffers[buffer].size + 1), buffers[buffer].data, buffers[buffer].size);
    const lp_tensor *result = &original->tensors[node->results[0]];
    if (buffer == result->buffer &&
        lp_format_equal(&result->format, &original->tensors[reads[i]].format))
      part->is_aliased = specimen->parts[node->results[0]].is_aliased = true;
  }
}

/* ---- Dimensions ---- */

static void merge_dimensions(lp_specimen *specimen, int from, int to) {
  for (ptrdiff_t tensor = 0; tensor < arrlen(specimen->original->tensors); tensor++)
    for (int axis = 0; axis < LP_MAX_RANK; axis++)
      if (specimen->parts[tensor].dimensions[axis] == from)
        specimen->parts[tensor].dimensions[axis] = to;
  arrfree(specimen->dimensions[from].runs);
}

/* `of_loop` holds the dimension of each loop that another tensor of the node has met. */
static void follow_loops(lp_specimen *specimen, int tensor, const int *loop_of_axis, int *of_loop) {
  const lp_tensor *shaped = &specimen->original->tensors[tensor];
  for (int axis = 0; axis < shaped->rank; axis++) {
    if (shaped->shape[axis] <= 1 || loop_of_axis[axis] == LP_NO_LOOP)
      continue;
    int *own = &specimen->parts[tensor].dimensions[axis], *shared = &of_loop[loop_of_axis[axis]];
    if (*own < 0 && *shared < 0) {
      *shared = (int)arrlen(specimen->dimensions);
      arrput(specimen->dimensions, ((lp_dimension){.length = shaped->shape[axis]}));
      arrput(arrlast(specimen->dimensions).runs, ((lp_run){0, shaped->shape[axis]}));
    }
    if (*own >= 0 && *shared >= 0 && *own != *shared) {
      int merged = *own;
      merge_dimensions(specimen, merged, *shared);
      for (int loop = 0; loop < LP_MAX_LOOPS; loop++)
        of_loop[loop] = of_loop[loop] == merged ? *own : of_loop[loop];
    }
    *own = *shared = *own >= 0 ? *own : *shared;
  }
}

static void find_dimensions(lp_specimen *specimen, const lp_node *node) {
  int value = node->gradients ? node->upstream : node->results[0];
  lp_signature call = lp_case_signature(specimen->original, node);
  lp_loops loops = {0};
  char reason[LP_REASON_SIZE];
  call.op->loops(&call, &loops, reason);

  int of_loop[LP_MAX_LOOPS];
  memset(of_loop, -1, sizeof of_loop);
  follow_loops(specimen, value, loops.of_axis[LP_UPSTREAM], of_loop);
  for (int i = 0, result = 0; i < node->operand_count; i++) {
    if (node->operands[i] != LP_NO_TENSOR)
      follow_loops(specimen, node->operands[i], loops.of_axis[i], of_loop);
    if (node->gradients >> i & 1)
      follow_loops(specimen, node->results[result++], loops.of_axis[i], of_loop);
  }
}

static void set_focus(lp_specimen *specimen, lp_place wrong) {
  int tensor = specimen->original->nodes[wrong.node].results[wrong.result];
  const lp_tensor *result = &specimen->original->tensors[tensor];
  for (int axis = result->rank - 1; axis >= 0; wrong.index /= result->shape[axis--])
    if (specimen->parts[tensor].dimensions[axis] >= 0)
      specimen->dimensions[specimen->parts[tensor].dimensions[axis]].focus =
          wrong.index % result->shape[axis];
}

bool lp_specimen_take(lp_specimen *specimen, const lp_case *original, const lp_outcome *failure,
                      int first_node, uint64_t seed) {
  int node_count = (int)arrlen(original->nodes);
  *specimen = (lp_specimen){original,
                            failure->node >= 0 ? failure->node : node_count - 1,
                            calloc(node_count, sizeof(bool)),
                            calloc(arrlenu(original->tensors), sizeof(lp_part)),
                            .is_fused = original->is_fused,
                            .repeats = original->repeats};
  for (ptrdiff_t tensor = 0; tensor < arrlen(original->tensors); tensor++) {
    memset(specimen->parts[tensor].dimensions, -1, sizeof specimen->parts->dimensions);
    specimen->parts[tensor].keeps_layout = true;
  }
  for (int node = first_node; node <= specimen->failed_node; node++) {
    lp_demand demand = original->notes[node].demand;
    specimen->keeps_node[node] = node == specimen->failed_node || demand == LP_MUST_RUN;
    if (specimen->keeps_node[node] && demand != LP_MUST_REFUSE) /* an invalid call has no loops */
      find_dimensions(specimen, &original->nodes[node]);
  }
  if (failure->first_wrong.index >= 0)
    set_focus(specimen, failure->first_wrong);
  return lp_replay(original, seed, capture, specimen);
}

void lp_specimen_free(lp_specimen *specimen) {
  for (ptrdiff_t tensor = 0; tensor < arrlen(specimen->original->tensors); tensor++)
    free(specimen->parts[tensor].storage);
  LP_EACH(dimension, specimen->dimensions) { arrfree(dimension->runs); }
  arrfree(specimen->dimensions);
  free(specimen->parts);
  free(specimen->keeps_node);
}

/* ---- What is left ---- */

int64_t lp_runs_length(const lp_run *runs) {
  int64_t length = 0;
  LP_EACH(run, runs) { length += run->count; }
  return length;
}

lp_tensor lp_specimen_tensor(const lp_specimen *specimen, int tensor) {
  const lp_part *part = &specimen->parts[tensor];
  lp_tensor cut = specimen->original->tensors[tensor];
  bool was_contiguous = lp_tensor_is_contiguous(&cut);
  for (int axis = 0; axis < cut.rank; axis++)
    if (part->dimensions[axis] >= 0)
      cut.shape[axis] = lp_runs_length(specimen->dimensions[part->dimensions[axis]].runs);
  if (!part->is_aliased && (was_contiguous || !part->keeps_layout))
    lp_tensor_make_contiguous(&cut);
  if (!part->is_aliased && !part->keeps_layout)
    cut.offset = 0;
  return cut;
}

int64_t lp_specimen_position(const lp_specimen *specimen, int tensor, int64_t index) {
  const lp_tensor *source = &specimen->original->tensors[tensor];
  int64_t position = source->offset;
  for (int axis = source->rank - 1; axis >= 0; axis--) {
    int dimension = specimen->parts[tensor].dimensions[axis];
    if (dimension < 0) {
      position += index % source->shape[axis] * source->strides[axis];
      index /= source->shape[axis];
      continue;
    }
    const lp_run *run = specimen->dimensions[dimension].runs;
    int64_t length = lp_runs_length(run);
    assert(length > 0); /* no cut takes a whole dimension */
    int64_t along = index % length;
    for (; along >= run->count; run++)
      along -= run->count;
    position += (run->first + along) * source->strides[axis];
    index /= length;
  }
  return position;
}

bool lp_specimen_is_input(const lp_specimen *specimen, int tensor) {
  for (int index = 0; index <= specimen->failed_node; index++) {
    const lp_node *node = &specimen->original->nodes[index];
    int reads[LP_MAX_OPERANDS + 1];
    for (int i = specimen->keeps_node[index] ? lp_node_reads(node, reads) - 1 : -1; i >= 0; i--)
      if (reads[i] == tensor)
        return true;
    for (int i = 0; specimen->keeps_node[index] && i < node->result_count; i++)
      if (node->results[i] == tensor)
        return false;
  }
  return false;
}
