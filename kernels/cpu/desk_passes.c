/* Gives a pass its sheets and takes its results: in the tensors where it can, or else in copies. */
#include "desk.h"

static void find_box(lp_box *box, const lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  lp_box_start(box, sheets->task->slots[slot].offset);
  if (sheets->across) {
    lp_box_repeat(box, &sheets->rows, &desk->rows, slot, 1);
    lp_box_repeat(box, &sheets->places, &desk->places, slot, lp_desk_pitch(desk));
  } else {
    lp_box_repeat(box, &sheets->places, &desk->places, slot, 1);
    lp_box_repeat(box, &sheets->rows, &desk->rows, slot, lp_desk_pitch(desk));
  }
}

static int64_t position_of(const lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  int64_t position = sheets->task->slots[slot].offset;
  for (int i = 0; i < sheets->rows.rank; i++)
    position += desk->rows.starts[i] * sheets->rows.loops[i]->strides[slot];
  for (int i = 0; i < sheets->places.rank; i++)
    position += desk->places.starts[i] * sheets->places.loops[i]->strides[slot];
  return position;
}

static lp_grid grid_at(const lp_desk *desk, int slot, int64_t position) {
  const lp_port *port = &desk->sheets->ports[slot];
  return (lp_grid){port->data + position * port->codec.bytes, desk->sheets->sites[slot].pitch};
}

static int64_t width_of(const lp_desk *desk) {
  return desk->sheets->across ? desk->rows.size : desk->places.size;
}

/* A pass reads whole groups, which must not run off the end of the tensor. */
static bool reads_in_place(const lp_desk *desk, const lp_site *site, int64_t position) {
  const int64_t height = desk->sheets->across ? desk->places.size : desk->rows.size;
  const int64_t last_line = position + lp_max(0, (height - 1) * site->pitch);
  return site->is_grid && last_line + lp_round_up(width_of(desk), LP_GROUP) <= site->end;
}

/* The last sheet has none after it. Past the tensor, each fetch could walk the page tables anew. */
static int64_t distance_from(const lp_site *site, int64_t position) {
  return position + site->distance < site->end ? site->distance : 0;
}

/* A pass can fetch the next sheet if that is one run. Any other is fetched while decoding. */
static lp_grid copy_sheet(lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  lp_reader *reader = &desk->readers[slot];
  lp_box box;
  find_box(&box, desk, slot);
  const lp_upcoming next =
      lp_port_upcoming(reader->port, &box, distance_from(&sheets->sites[slot], box.position));
  const bool by_pass = box.rank == 1 && sheets->stays_cached;
  desk->upcoming[slot] = by_pass && box.extents[0].stride == 1 ? next.address : 0;
  if (!by_pass && box.extents[0].stride == 1)
    box.upcoming = next;
  if (sheets->coding == LP_CODING_NATIVE)
    lp_reader_copy(reader, &box);
  else
    lp_box_gather(&box, reader->port->data, reader->lanes, reader->port->codec.bytes);
  return (lp_grid){reader->lanes, lp_desk_pitch(desk)};
}

lp_grid lp_desk_read(lp_desk *desk, int slot) {
  if (desk->loaded[slot].start)
    return desk->loaded[slot];
  const lp_site *site = &desk->sheets->sites[slot];
  const int64_t position = position_of(desk, slot);
  if (!reads_in_place(desk, site, position))
    return desk->loaded[slot] = copy_sheet(desk, slot);
  const lp_grid grid = grid_at(desk, slot, position);
  desk->upcoming[slot] =
      (uintptr_t)grid.start + distance_from(site, position) * desk->sheets->ports[slot].codec.bytes;
  return desk->loaded[slot] = grid;
}

const void *lp_desk_read_vector(lp_desk *desk, int slot) {
  if (desk->vectors[slot])
    return desk->vectors[slot];
  lp_box box;
  lp_box_start(&box, desk->sheets->task->slots[slot].offset);
  lp_box_repeat(&box, &desk->sheets->places, &desk->places, slot, 1);
  lp_reader *reader = &desk->readers[slot];
  if (lp_sheets_vector_coding(desk->sheets) == LP_CODING_NATIVE)
    return desk->vectors[slot] = lp_reader_read(reader, &box);
  if (box.extents[0].stride == 1 && desk->places.size % LP_GROUP == 0)
    return desk->vectors[slot] = grid_at(desk, slot, box.position).start;
  lp_box_gather(&box, reader->port->data, reader->lanes, reader->port->codec.bytes);
  return desk->vectors[slot] = reader->lanes;
}

static bool writes_in_place(const lp_desk *desk) {
  return desk->sheets->sites[0].is_grid && !desk->sheets->ports[0].streams &&
         width_of(desk) >= LP_GROUP;
}

/* With nothing to fetch, a pass fetches what it reads, which costs less than a test. */
uintptr_t lp_desk_upcoming(const lp_desk *desk, int slot) {
  if (slot == 0 && desk->sheets->stays_cached && writes_in_place(desk))
    return (uintptr_t)grid_at(desk, 0, position_of(desk, 0)).start;
  return slot && desk->upcoming[slot] ? desk->upcoming[slot] : (uintptr_t)desk->loaded[1].start;
}

/* Every field is named, as clearing the struct first would be a tenth of a sheet's time. */
lp_pass lp_desk_pass(lp_desk *desk, lp_pass_kind kind, lp_totals *totals) {
  const lp_sheets *sheets = desk->sheets;
  const lp_grid x = lp_desk_read(desk, 1);
  const int64_t kept = sheets->stays_cached && desk->sheet ? desk->sheet * sheets->bytes : 0;
  lp_row_array *of = totals->of;
  return (lp_pass){
      .kind = kind,
      .coding = sheets->coding,
      .across = sheets->across,
      .is_unsigned = false,
      .rows = desk->rows.size,
      .length = desk->places.size,
      .x = x,
      .g = x,
      .to = x,
      .lanes = {desk->lanes + kept, lp_desk_pitch(desk)},
      .weight = NULL,
      .bias = NULL,
      .facts = desk->facts,
      .totals = {of, of + 1, of + 2},
      .upcoming = {sheets->stays_cached ? (uintptr_t)x.start : lp_desk_upcoming(desk, 1),
                   (uintptr_t)x.start},
      .upcoming_step = sheets->ports[1].codec.bytes};
}

void lp_desk_write(lp_desk *desk, lp_pass *pass) {
  const lp_sheets *sheets = desk->sheets;
  const bool in_place = writes_in_place(desk);
  pass->to = in_place ? grid_at(desk, 0, position_of(desk, 0))
                      : (lp_grid){desk->output, lp_desk_pitch(desk)};
  sheets->kernels->pass(pass);
  if (in_place)
    return;
  lp_box box;
  find_box(&box, desk, 0);
  if (sheets->coding == LP_CODING_NATIVE)
    lp_port_store(&sheets->ports[0], &box, desk->output, desk->staging);
  else
    lp_port_store_codes(&sheets->ports[0], &box, desk->output);
}

void lp_desk_write_lanes(const lp_desk *desk, const void *lanes) {
  lp_box box;
  find_box(&box, desk, 0);
  if (box.rank == 1)
    box.upcoming = (lp_upcoming){lp_desk_upcoming(desk, 1), desk->sheets->ports[1].codec.bytes};
  lp_port_store(&desk->sheets->ports[0], &box, lanes, desk->staging);
}

void lp_desk_write_rows(const lp_desk *desk, const lp_port *port, int slot, const void *lanes) {
  lp_box box;
  lp_box_start(&box, desk->sheets->task->slots[slot].offset);
  lp_box_repeat(&box, &desk->sheets->rows, &desk->rows, slot, 1);
  lp_port_store(port, &box, lanes, desk->staging);
}
