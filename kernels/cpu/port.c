/* Codes contiguous rows in place, and takes every other layout through a staging array. */
#include "port.h"

#include <string.h>

enum { STREAMED_ROW_BYTES = 1024 };

lp_port lp_port_of(const lp_engine *engine, const lp_kernels *kernels, const lp_slot *slot,
                   const lp_step *last) {
  return (lp_port){kernels, engine->buffers[slot->buffer],
                   lp_codec_make(&slot->format, kernels->lane_bits, last->rounding, last->saturate),
                   false};
}

void lp_ports_open(lp_port *ports, const lp_engine *engine, const lp_kernels *kernels,
                   const lp_task *task) {
  for (int i = 0; i < task->slot_count; i++)
    if (lp_task_has(task, i))
      ports[i] = lp_port_of(engine, kernels, &task->slots[i], &task->steps[task->step_count - 1]);
}

double lp_slot_factor(const lp_engine *engine, const lp_task *task, int number) {
  const lp_slot *slot = &task->slots[number];
  float factor = 1;
  if (lp_task_has(task, number))
    memcpy(&factor, engine->buffers[slot->buffer] + slot->offset * sizeof factor, sizeof factor);
  return factor;
}

static bool is_packed(const lp_port *port) { return port->codec.format->bits < 8; }

static bool has_whole_rows(const lp_port *port, const lp_box *box) {
  const lp_extent *columns = &box->extents[0];
  return !is_packed(port) && columns->stride == 1 && columns->pitch == 1 &&
         columns->length >= LP_GROUP;
}

/* A ragged row ends with a group that overlaps the one before it. */
static void code_rows(const lp_port *port, const lp_box *box, char *to, const char *from,
                      bool decodes) {
  const int64_t code_bytes = port->codec.bytes, lane_bytes = port->kernels->lane_bits / 8;
  const int64_t length = box->extents[0].length;
  const lp_extent rows = box->extents[1];
  lp_cursor cursor;
  lp_cursor_start(&cursor, box);
  do {
    for (int64_t left = length, count; left > 0; left -= count) {
      count = lp_max(left & -LP_GROUP, LP_GROUP);
      int64_t column = length - lp_max(left, LP_GROUP);
      int64_t codes = (cursor.position + column) * code_bytes;
      int64_t lanes = (cursor.place + column) * lane_bytes;
      int64_t code_pitch = rows.stride * code_bytes, lane_pitch = rows.pitch * lane_bytes;
      lp_upcoming upcoming = box->upcoming;
      upcoming.address +=
          upcoming.address ? (cursor.position - box->position + column) * upcoming.step : 0;
      if (decodes)
        port->kernels->decode(&port->codec, &(lp_plane){to + lanes, from + codes, lane_pitch,
                                                        code_pitch, rows.length, count, upcoming});
      else
        port->kernels->encode(&port->codec, &(lp_plane){to + codes, from + lanes, code_pitch,
                                                        lane_pitch, rows.length, count, upcoming});
    }
  } while (lp_cursor_advance(&cursor, box));
}

/* Whether the box is one run of whole groups, which lanes can be laid over. */
static bool is_lanes(const lp_port *port, const lp_box *box) {
  return port->codec.decoding == LP_CODING_NATIVE && box->rank == 1 && has_whole_rows(port, box) &&
         box->extents[0].length % LP_GROUP == 0;
}

static char *start_of(const lp_port *port, const lp_box *box) {
  return port->data + box->position * port->codec.bytes;
}

void lp_port_load_codes(const lp_port *port, const lp_box *box, char *codes) {
  if (is_packed(port))
    lp_box_unpack(box, (const uint8_t *)port->data, (uint8_t *)codes, port->codec.format->bits);
  else
    lp_box_gather(box, port->data, codes, port->codec.bytes);
}

void lp_port_load(const lp_port *port, const lp_box *box, void *lanes, char *staging) {
  const lp_codec *codec = &port->codec;
  if (has_whole_rows(port, box)) {
    code_rows(port, box, lanes, port->data, true);
    return;
  }
  bool native = codec->decoding == LP_CODING_NATIVE;
  lp_port_load_codes(port, box, native ? lanes : staging);
  if (!native)
    port->kernels->decode(codec, &(lp_plane){lanes, staging, 0, 0, 1, lp_box_reach(box), {0}});
}

void lp_port_load_run(const lp_port *port, int64_t position, int64_t stride, int64_t count,
                      void *lanes) {
  lp_row_array staging;
  lp_box box;
  lp_box_start(&box, position);
  lp_box_add(&box, count, stride, 1);
  lp_port_load(port, &box, lanes, staging.lanes);
}

/* Short rows would leave too many cache lines partly written. */
static bool streams_rows(const lp_port *port, const lp_box *box) {
  return port->streams && has_whole_rows(port, box) &&
         (box->rank == 1 ||
          (box->rank == 2 && box->extents[0].length * port->codec.bytes >= STREAMED_ROW_BYTES));
}

void lp_port_store_codes(const lp_port *port, const lp_box *box, const char *codes) {
  const int bytes = port->codec.bytes;
  const lp_extent rows = box->extents[1];
  if (streams_rows(port, box))
    for (int64_t row = 0; row < rows.length; row++)
      port->kernels->stream(start_of(port, box) + row * rows.stride * bytes,
                            codes + row * rows.pitch * bytes, box->extents[0].length * bytes);
  else if (is_packed(port))
    lp_box_pack(box, (uint8_t *)port->data, (const uint8_t *)codes, port->codec.format->bits);
  else
    lp_box_scatter(box, port->data, codes, bytes);
}

void lp_port_store(const lp_port *port, const lp_box *box, const void *lanes, char *staging) {
  const lp_codec *codec = &port->codec;
  if (has_whole_rows(port, box) && !streams_rows(port, box)) {
    code_rows(port, box, port->data, lanes, false);
    return;
  }
  const char *codes = lanes;
  if (codec->encoding != LP_CODING_NATIVE) {
    port->kernels->encode(codec,
                          &(lp_plane){staging, lanes, 0, 0, 1, lp_box_reach(box), box->upcoming});
    codes = staging;
  }
  lp_port_store_codes(port, box, codes);
}

void lp_reader_start(lp_reader *reader, const lp_port *port, void *lanes, char *staging) {
  reader->port = port;
  reader->lanes = lanes;
  reader->staging = staging;
  lp_box_start(&reader->loaded, -1);
}

const void *lp_reader_read(lp_reader *reader, const lp_box *box) {
  if (!is_lanes(reader->port, box))
    return lp_reader_copy(reader, box);
  reader->loaded.position = -1;
  return start_of(reader->port, box);
}

const void *lp_reader_copy(lp_reader *reader, const lp_box *box) {
  if (!lp_box_keep(&reader->loaded, box))
    lp_port_load(reader->port, box, reader->lanes, reader->staging);
  return reader->lanes;
}
