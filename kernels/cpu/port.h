/* A port moves boxes of one tensor into lanes and back, decoding or rounding on the way.
 *
 * Lane arrays and `staging` must hold the box's reach in lanes, rounded up to a whole group. */
#ifndef LPRUN_CPU_PORT_H
#define LPRUN_CPU_PORT_H

#include "box.h"
#include "engine.h"

typedef struct lp_port {
  const lp_kernels *kernels;
  char *data;
  lp_codec codec;
  bool streams; /* an output too large to stay in any cache */
} lp_port;

/* An output rounds as the step `last` says. */
lp_port lp_port_of(const lp_engine *engine, const lp_kernels *kernels, const lp_slot *slot,
                   const lp_step *last);

static inline bool lp_task_has(const lp_task *task, int slot) {
  return slot < task->slot_count && task->slots[slot].buffer != LP_NO_TENSOR;
}

/* One for each slot that is not left out. */
void lp_ports_open(lp_port *ports, const lp_engine *engine, const lp_kernels *kernels,
                   const lp_task *task);

/* The value of an f32 scalar, or 1 if the slot is left out. */
double lp_slot_factor(const lp_engine *engine, const lp_task *task, int number);

/* The memory `distance` elements on from a box. */
static inline lp_upcoming lp_port_upcoming(const lp_port *port, const lp_box *box,
                                           int64_t distance) {
  int64_t bytes = (box->position + distance) * port->codec.format->bits / 8;
  return (lp_upcoming){(uintptr_t)port->data + bytes, port->codec.bytes};
}

static inline bool lp_port_should_stream(const lp_port *port, int64_t elements) {
  return elements * port->codec.bytes >= 32 << 20;
}

void lp_port_load(const lp_port *port, const lp_box *box, void *lanes, char *staging);
void lp_port_store(const lp_port *port, const lp_box *box, const void *lanes, char *staging);

enum { LP_PORT_RUN = LP_SHEET_ROWS };

/* Loads up to LP_PORT_RUN elements that lie `stride` apart. */
void lp_port_load_run(const lp_port *port, int64_t position, int64_t stride, int64_t count,
                      void *lanes);

/* Loading and storing without coding: the array holds codes, each in whole bytes. */
void lp_port_load_codes(const lp_port *port, const lp_box *box, char *codes);
void lp_port_store_codes(const lp_port *port, const lp_box *box, const char *codes);

/* Loads an input tile after tile, and skips what needs no work: a box that repeats the last, as a
 * broadcast does, and one that lies in the tensor as it would in lanes. */
typedef struct lp_reader {
  const lp_port *port;
  void *lanes;
  char *staging;
  lp_box loaded;
} lp_reader;

void lp_reader_start(lp_reader *reader, const lp_port *port, void *lanes, char *staging);
const void *lp_reader_read(lp_reader *reader, const lp_box *box);
const void *lp_reader_copy(lp_reader *reader, const lp_box *box); /* never the tensor itself */

#endif
