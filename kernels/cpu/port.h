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

/* One for each slot. The output rounds as the last step says. */
void lp_ports_open(lp_port *ports, const lp_engine *engine, const lp_kernels *kernels,
                   const lp_task *task);

/* The memory `distance` elements on from a box. */
static inline lp_upcoming lp_port_upcoming(const lp_port *port, const lp_box *box,
                                           int64_t distance) {
  int64_t bytes = (box->position + distance) * port->codec.format->bits / 8;
  return (lp_upcoming){(uintptr_t)port->data + bytes, port->codec.bytes};
}

void lp_port_load(const lp_port *port, const lp_box *box, void *lanes, char *staging);
void lp_port_store(const lp_port *port, const lp_box *box, const void *lanes, char *staging);

/* Loads an input tile after tile, and skips what needs no work: a box that repeats the last, as a
 * broadcast does, and one that lies in the tensor as it would in lanes. */
typedef struct lp_reader {
  const lp_port *port;
  void *lanes;
  char *staging;
  lp_box loaded;
  bool repeats; /* the last read gave the same values as the one before it */
} lp_reader;

void lp_reader_start(lp_reader *reader, const lp_port *port, void *lanes, char *staging);
const void *lp_reader_read(lp_reader *reader, const lp_box *box);

#endif
