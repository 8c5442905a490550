/* What the stages of lp_plan_build pass to one another. */
#ifndef LPRUN_COMMON_STAGES_H
#define LPRUN_COMMON_STAGES_H

#include "plan.h"

enum { LP_NODE_OPERANDS = 3, LP_RESULT_ROLE = LP_NODE_OPERANDS, LP_ROLES, LP_NO_AXIS = -1 };
enum { LP_SPACE_RANK = LP_MAX_RANK + 1 };

/* A bit for each attribute that an operator may take. */
enum {
  LP_TAKES_DTYPE = 1,
  LP_TAKES_ROUND = 2,
  LP_TAKES_SATURATE = 4,
  LP_TAKES_ALIGN = 8,
  LP_TAKES_BOUNDS = 16,
  LP_TAKES_AXES = 32,
  LP_TAKES_AXIS = 64,
  LP_TAKES_EPS = 128,
  LP_TAKES_APPROXIMATE = 256,
  LP_TAKES_RANDOM_BITS = 512,
  LP_IMPLIES_MIN_ZERO = 1024,
};

/* A node with its attributes read. A gradient's `result` is its upstream value. */
typedef struct lp_operation {
  const char *name;
  const lp_tensor *operands[LP_NODE_OPERANDS]; /* NULL where there is none */
  const lp_tensor *result;
  char *message;
  lp_rounding_mode rounding;
  bool saturate, keepdims, approximates;
  int64_t align, axis, random_bits;
  double eps;
  const lp_attribute *axes; /* NULL for all */
  lp_bound min, max;
} lp_operation;

/* The dimensions that an operation runs over. Each operand and the result has a role, which says
 * which of its axes follows each dimension. A product's space ends with rows, columns and depth,
 * and that of a softmax or norm with its axis. */
typedef struct lp_space {
  int rank;
  int64_t shape[LP_SPACE_RANK];
  int axes[LP_ROLES][LP_SPACE_RANK]; /* LP_NO_AXIS where the tensor stays in place */
  int result_rank;
  int64_t result_shape[LP_MAX_RANK];
} lp_space;

lp_status lp_attributes_read(lp_operation *operation, const lp_program *program,
                             const lp_node *node, unsigned accepted);

/* Counts a negative axis from the end. LP_INVALID if there is no such axis. */
lp_status lp_axis_resolve(int *resolved, int64_t axis, int rank, char *message);

/* Each checks the shapes of one family's operands, and fills a zeroed space. */
lp_status lp_space_of_pointwise(lp_space *space, const lp_operation *operation);
lp_status lp_space_of_reduction(lp_space *space, const lp_operation *operation);
lp_status lp_space_of_maximum(lp_space *space, const lp_operation *operation);
lp_status lp_space_of_rows(lp_space *space, const lp_operation *operation);
lp_status lp_space_of_matmul(lp_space *space, const lp_operation *operation);
lp_status lp_space_of_bmm(lp_space *space, const lp_operation *operation);

/* A term, and the role of each of its arguments. */
typedef struct lp_formula {
  lp_term term;
  int count; /* 0 for a gradient that is not defined */
  int roles[LP_STEP_ARGUMENTS];
} lp_formula;

/* Which formats an operator's operands and result may have. */
typedef enum lp_signature {
  LP_NUMBERS,    /* one format, not bool */
  LP_REALS,      /* one float format */
  LP_ANY_TO_ANY, /* a cast's */
  LP_FACTORS,    /* one format, and a result that is a float if that is */
  LP_COMPARED,   /* one format, to bool */
  LP_SEARCHED,   /* one format, to i64 */
  LP_SELECTED,   /* bool, then one format */
  LP_DITHERED,   /* a float and an unsigned integer, to a float */
} lp_signature;

typedef struct lp_operator_entry {
  const char *name;
  lp_task_kind kind; /* a map or reduction becomes the other where its shapes ask for that */
  lp_status (*find_space)(lp_space *, const lp_operation *);
  lp_signature signature;
  unsigned attributes;
  lp_formula value;
  lp_formula gradients[LP_NODE_OPERANDS];
} lp_operator_entry;

enum { LP_NO_ROLE = -1 };

/* NULL if the table has none of that name. */
const lp_operator_entry *lp_operator_entry_find(const char *name);

/* How many of its operands a node of this operator names, with those that it leaves out. */
int lp_operator_entry_operands(const lp_operator_entry *entry);

bool lp_signature_admits(lp_signature signature, const lp_operation *operation);

/* Gives a task for each result that has elements, with its loops still in logical order. */
lp_status lp_node_lower(lp_task tasks[LP_NODE_OPERANDS], int *task_count, const lp_program *program,
                        int node_index, char *message);

/* The bytes that a slot can reach; empty if end <= begin. */
typedef struct lp_byte_range {
  int64_t begin, end;
} lp_byte_range;

lp_byte_range lp_slot_range(const lp_task *task, int slot);

bool lp_slot_is_output(const lp_task *task, int slot);

/* Whether an output of `writer` may share a byte with a slot of `reader`. */
bool lp_slot_is_overwritten(const lp_task *reader, int slot, const lp_task *writer);

/* Whether two slots name the same element at every point of two equal nests. */
bool lp_slots_coincide(const lp_task *a, int a_slot, const lp_task *b, int b_slot);

/* Whether the task may write over this input as it goes. */
bool lp_slot_is_updated_in_place(const lp_task *task, int slot);

void lp_plan_fuse(lp_plan *plan, const lp_program *program);
void lp_task_simplify(lp_task *task);

#endif
