/* Lays out a safetensors file. */
#include "packing.h"

#include "safetensors.h"
#include "support.h"
#include "vector.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ALIGNMENT = 8, COPIED_BYTES = 1 << 17 };

static size_t bytes_of(const lp_tensor *form) {
  return lp_tensor_count(form) * (form->format.bits / 8);
}

static FILE *open_spool(const char *folder) {
  char *path = lp_print("%s/.spool-XXXXXX", folder);
  int fd = mkostemp(path, O_CLOEXEC);
  FILE *spool = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w+b") : NULL;
  free(path);
  return spool;
}

void lp_packing_add(lp_packing *packing, const char *name, const lp_tensor *form,
                    const void *data) {
  if (!packing->tensors)
    sh_new_arena(packing->tensors);
  if (shgeti(packing->tensors, name) >= 0)
    return;
  size_t size = bytes_of(form);
  shput(packing->tensors, name, ((lp_packed){*form, packing->bytes}));
  packing->bytes += size;
  if (packing->error || size == 0)
    return;
  if (!packing->spool)
    packing->spool = open_spool(packing->folder);
  if (!packing->spool || fwrite(data, 1, size, packing->spool) < size)
    packing->error = errno;
}

json_t *lp_integers_to_json(const int64_t *integers, int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++)
    json_array_append_new(list, json_integer(integers[i]));
  return list;
}

/* The format allows no gaps, so the widest elements go first to keep all of them aligned. */
static ptrdiff_t *widest_first(const lp_packing *packing) {
  ptrdiff_t *order = NULL;
  for (int bits = 8 * ALIGNMENT; bits >= 8; bits /= 2)
    for (ptrdiff_t i = 0; i < shlen(packing->tensors); i++)
      if (packing->tensors[i].value.form.format.bits == bits)
        arrput(order, i);
  return order;
}

static void write_header(const lp_packing *packing, ptrdiff_t *order, json_t *header, FILE *out) {
  json_int_t at = 0;
  LP_EACH(index, order) {
    const lp_tensor *form = &packing->tensors[*index].value.form;
    json_int_t end = at + (json_int_t)bytes_of(form);
    json_object_set_new(
        header, packing->tensors[*index].key,
        json_pack("{s:s, s:o, s:[II]}", "dtype", lp_safetensors_dtype(&form->format), "shape",
                  lp_integers_to_json(form->shape, form->rank), "data_offsets", at, end));
    at = end;
  }
  char *text = json_dumps(header, JSON_COMPACT);
  uint64_t length = (strlen(text) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  fwrite(&length, sizeof length, 1, out);
  fprintf(out, "%-*s", (int)length, text);
  free(text);
}

static bool copy_tensor(FILE *spool, const lp_packed *tensor, FILE *out) {
  char piece[COPIED_BYTES];
  for (size_t done = 0, size = bytes_of(&tensor->form); done < size;) {
    ssize_t length = pread(fileno(spool), piece, lp_min(size - done, sizeof piece),
                           (off_t)(tensor->start + done));
    if (length <= 0 || fwrite(piece, length, 1, out) < 1)
      return false;
    done += length;
  }
  return true;
}

static bool write_tensors(const lp_packing *packing, json_t *header, FILE *out) {
  errno = packing->error;
  if (packing->error || (packing->spool && fflush(packing->spool) != 0))
    return false;
  ptrdiff_t *order = widest_first(packing);
  write_header(packing, order, header, out);
  bool ok = true;
  LP_EACH(index, order) {
    ok = ok && copy_tensor(packing->spool, &packing->tensors[*index].value, out);
  }
  arrfree(order);
  return ok && fflush(out) == 0 && !ferror(out) && fsync(fileno(out)) == 0;
}

bool lp_packing_write(const lp_packing *packing, json_t *metadata, const char *path) {
  json_t *header = json_pack("{s:o}", LP_SAFETENSORS_METADATA, metadata);
  FILE *out = fopen(path, "wbxe");
  bool written = out && write_tensors(packing, header, out);
  json_decref(header);
  return ((out && fclose(out) == 0) & written) || lp_fail("%s: %s", path, strerror(errno));
}

void lp_packing_clear(lp_packing *packing) {
  if (packing->spool)
    fclose(packing->spool);
  shfree(packing->tensors);
  *packing = (lp_packing){.folder = packing->folder};
}
