/* Replaces a template's tags. */
#include "template.h"

#include "support.h"

#include <libxml/entities.h>
#include <stdlib.h>
#include <string.h>

static void write_escaped(FILE *out, const char *text) {
  char *clean = lp_clean_lines(text);
  xmlChar *escaped = xmlEncodeSpecialChars(NULL, BAD_CAST clean);
  fputs((const char *)escaped, out);
  xmlFree(escaped);
  free(clean);
}

static void fill(FILE *out, const char *at, const char *end, const json_t *values);

/* `body` follows the opening tag. Returns what follows the closing one. */
static const char *fill_section(FILE *out, const char *body, const char *key, bool is_inverted,
                                const json_t *values) {
  char *closing = lp_print("{{/%s}}", key);
  const char *end = strstr(body, closing), *after = end + strlen(closing);
  free(closing);
  const json_t *value = json_object_get(values, key);
  bool is_set = json_is_true(value) || json_string_length(value) || json_array_size(value);
  if (is_inverted ? !is_set : is_set && !json_is_array(value))
    fill(out, body, end, values);
  for (size_t i = 0; !is_inverted && i < json_array_size(value); i++)
    fill(out, body, end, json_array_get(value, i));
  return after;
}

static void fill(FILE *out, const char *at, const char *end, const json_t *values) {
  for (const char *tag; (tag = memmem(at, end - at, "{{", 2));) {
    fwrite(at, 1, tag - at, out);
    char sigil = tag[2];
    const char *name = tag + 2 + (strchr("&#^", sigil) != NULL);
    char *key = strndup(name, strcspn(name, "}"));
    at = name + strlen(key) + 2;
    const json_t *value = json_object_get(values, key);
    if (sigil == '#' || sigil == '^')
      at = fill_section(out, at, key, sigil == '^', values);
    else if (sigil == '&')
      fputs(json_string_value(value), out);
    else if (json_is_integer(value))
      fprintf(out, "%lld", json_integer_value(value));
    else if (json_is_string(value))
      write_escaped(out, json_string_value(value));
    free(key);
  }
  fwrite(at, 1, end - at, out);
}

char *lp_template_fill(const char *source, json_t *values) {
  char *page;
  size_t size;
  FILE *out = open_memstream(&page, &size);
  fill(out, source, source + strlen(source), values);
  fclose(out);
  json_decref(values);
  return page;
}
