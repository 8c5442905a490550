/* Checks a safetensors file's header against itself and against the file. */
#include "safetensors.h"

#include "spelling.h"
#include "support.h"
#include "view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

/* F8_E4M3 has no infinity, whatever its name suggests. */
static const struct dtype {
  const char *name, *format;
} dtypes[] = {
    {"F64", "f64"},
    {"F32", "f32"},
    {"F16", "f16"},
    {"BF16", "bf16"},
    {"F8_E4M3", "e4m3fn"},
    {"F8_E5M2", "e5m2"},
    {"F8_E4M3FNUZ", "e4m3fnuz"},
    {"F8_E5M2FNUZ", "e5m2fnuz"},
    {"F8_E8M0", "e8m0"},
    {"F6_E2M3", "e2m3"},
    {"F6_E3M2", "e3m2"},
    {"F4", "e2m1"},
    {"I64", "i64"},
    {"I32", "i32"},
    {"I16", "i16"},
    {"I8", "i8"},
    {"U64", "u64"},
    {"U32", "u32"},
    {"U16", "u16"},
    {"U8", "u8"},
    {"BOOL", "bool"},
};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

const char *lp_safetensors_dtype(const lp_format *format) {
  for (const struct dtype *dtype = dtypes; dtype < dtypes + DTYPE_COUNT; dtype++)
    if (lp_format_equal(format, lp_format_find(dtype->format)))
      return dtype->name;
  return NULL;
}

LP_PRINTF(2) static bool refuse(lp_text *why_not, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(why_not->text, sizeof why_not->text, format, arguments);
  va_end(arguments);
  return false;
}

/* ---- The file ---- */

typedef struct extent {
  json_int_t begin, end;
  const char *name;
} extent;

static bool read_extent(json_t *entry, extent *into) {
  return json_unpack(entry, "{s:[II!]}", "data_offsets", &into->begin, &into->end) == 0 &&
         into->begin >= 0 && into->begin <= into->end;
}

static int by_place(const void *a, const void *b) {
  const extent *first = a, *second = b;
  return first->begin != second->begin ? (first->begin > second->begin ? 1 : -1)
                                       : (first->end > second->end) - (first->end < second->end);
}

/* The tensors must fill the data, with neither gap nor overlap. */
static bool check_extents(lp_safetensors *file, lp_text *why_not) {
  extent *extents = calloc(json_object_size(file->tensors) + 1, sizeof *extents);
  size_t count = 0, reached = 0;
  bool ok = true;
  const char *name;
  json_t *entry;
  json_object_foreach(file->tensors, name, entry) {
    extents[count].name = name;
    ok = ok && (read_extent(entry, &extents[count++]) ||
                refuse(why_not, "its header gives \"%.80s\" no valid data_offsets", name));
  }
  qsort(extents, count, sizeof *extents, by_place);
  for (const extent *next = extents; ok && next < extents + count; reached = next++->end)
    ok = (size_t)next->begin == reached ||
         refuse(why_not, "its header has \"%.80s\" begin at byte %lld, where %zu is next",
                next->name, next->begin, reached);
  free(extents);
  file->missing_bytes = reached > file->data_size ? reached - file->data_size : 0;
  return ok && (reached >= file->data_size ||
                refuse(why_not, "its header accounts for %zu bytes of data, but it has %zu",
                       reached, file->data_size));
}

static bool read_header(lp_safetensors *file, lp_text *why_not) {
  uint64_t length;
  const char *header = (const char *)file->mapping + sizeof length;
  memcpy(&length, file->mapping, sizeof length);
  if (length > MAX_HEADER_BYTES)
    return refuse(why_not, "it is no safetensors file: it claims a header of %ju bytes", length);
  if (length > file->size - sizeof length)
    return refuse(why_not, "it is truncated: it ends within its header of %ju bytes", length);
  json_error_t error;
  file->tensors = json_loadb(header, length, JSON_REJECT_DUPLICATES, &error);
  if (!json_is_object(file->tensors))
    return refuse(why_not, "its header is no JSON object: %s",
                  file->tensors ? "it is a list" : error.text);
  file->metadata = json_incref(json_object_get(file->tensors, LP_SAFETENSORS_METADATA));
  json_object_del(file->tensors, LP_SAFETENSORS_METADATA);
  file->data = (const uint8_t *)header + length;
  file->data_size = file->size - sizeof length - length;
  return check_extents(file, why_not);
}

static bool map_file(lp_safetensors *file, int fd, lp_text *why_not) {
  struct stat status;
  if (fd < 0 || fstat(fd, &status) != 0)
    return refuse(why_not, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode))
    return refuse(why_not, "it is not a file");
  if ((size_t)status.st_size < sizeof(uint64_t))
    return refuse(why_not, "it is truncated: it has %jd bytes", (intmax_t)status.st_size);
  void *mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (mapping == MAP_FAILED)
    return refuse(why_not, "%s", strerror(errno));
  *file = (lp_safetensors){mapping, .size = status.st_size};
  return true;
}

bool lp_safetensors_open(lp_safetensors *file, const char *path, lp_text *why_not) {
  *file = (lp_safetensors){0};
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a named pipe would wait */
  bool ok = map_file(file, fd, why_not) && read_header(file, why_not);
  if (fd >= 0)
    close(fd);
  if (!ok)
    lp_safetensors_close(file);
  return ok;
}

void lp_safetensors_close(lp_safetensors *file) {
  if (file->mapping)
    munmap(file->mapping, file->size);
  json_decref(file->tensors);
  json_decref(file->metadata);
  *file = (lp_safetensors){0};
}

/* ---- A tensor ---- */

static bool read_dtype(const char *name, lp_format *format, lp_text *why_not) {
  const char *names[DTYPE_COUNT + 1] = {0};
  if (!name)
    return refuse(why_not, "its header gives no dtype");
  for (int i = 0; i < DTYPE_COUNT; i++) {
    names[i] = dtypes[i].name;
    if (strcmp(name, names[i]) == 0) {
      *format = *lp_format_find(dtypes[i].format);
      return true;
    }
  }
  if (strcmp(name, "C64") == 0)
    return refuse(why_not, "its dtype is C64, and lprun has no complex numbers");
  const char *nearest = lp_nearest_name(name, names);
  return refuse(why_not, "its dtype \"%.40s\" is unknown%s%s%s", name,
                nearest ? "; did you mean " : "", nearest ? nearest : "", nearest ? "?" : "");
}

static bool read_shape(const json_t *shape, lp_tensor *shaped, lp_text *why_not) {
  if (json_array_size(shape) > LP_MAX_RANK)
    return refuse(why_not, "its rank passes the limit of %d", LP_MAX_RANK);
  bool is_valid = json_is_array(shape);
  int64_t bound = shaped->format.bits; /* so that no product of lengths overflows later */
  for (; shaped->rank < (int)json_array_size(shape); shaped->rank++) {
    const json_t *given = json_array_get(shape, shaped->rank);
    int64_t length = shaped->shape[shaped->rank] = json_integer_value(given);
    is_valid &= json_is_integer(given) && length >= 0 &&
                !__builtin_mul_overflow(bound, length ? length : 1, &bound);
  }
  return is_valid || refuse(why_not, "its header gives no valid shape");
}

bool lp_safetensors_get(const lp_safetensors *file, const char *name, lp_stored *stored,
                        lp_text *why_not) {
  json_t *entry = json_object_get(file->tensors, name);
  lp_tensor *shaped = &stored->shaped;
  extent place = {0};
  *stored = (lp_stored){0};
  read_extent(entry, &place);
  if (!read_dtype(json_string_value(json_object_get(entry, "dtype")), &shaped->format, why_not) ||
      !read_shape(json_object_get(entry, "shape"), shaped, why_not))
    return false;
  int64_t bits = lp_tensor_count(shaped) * shaped->format.bits;
  if (bits % 8 || bits / 8 != place.end - place.begin)
    return refuse(why_not, "its header gives it %lld bytes, but %s %s takes %.17g",
                  place.end - place.begin, lp_safetensors_dtype(&shaped->format),
                  lp_shape_text(shaped).text, (double)bits / 8);
  if ((size_t)place.end > file->data_size)
    return refuse(why_not, "the file is truncated, by %zu bytes", file->missing_bytes);
  stored->data = file->data + place.begin;
  stored->size = bits / 8;
  return true;
}
