/* Mutations that keep a sample's JSON, lines and numbers whole, and so get past its outer layer. */
#include "fuzz.h"

#include "support.h"

#include <ctype.h>
#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Each is JSON. */
static const char *const numbers[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "7",
                                      "8",
                                      "9",
                                      "64",
                                      "255",
                                      "4096",
                                      "65536",
                                      "16777216",
                                      "-1",
                                      "-2",
                                      "2147483647",
                                      "2147483648",
                                      "4294967295",
                                      "4294967297",
                                      "68719476736",
                                      "4611686018427387904",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "0.5",
                                      "1e308"};
static const char *const values[] = {"null",
                                     "true",
                                     "false",
                                     "[]",
                                     "{}",
                                     "[[]]",
                                     "[null]",
                                     "{\"\":0}",
                                     "\"\"",
                                     "\"%s%n\"",
                                     "\"\\u001b[31m\\n\"",
                                     "\"é\"",
                                     "\"..\"",
                                     "\"passed\"",
                                     "\"failed\"",
                                     "\"skipped\"",
                                     "\"not run\"",
                                     "\"crash\"",
                                     "\"F4\"",
                                     "\"bfloat16\""};
static const char *const marks[] = {"\n",   "\r\n", " ",  "\t",    ":",   ",",  "=",  "*",
                                    "[",    "{",    "}",  "{a,b}", "#",   "\\", "\"", "\033",
                                    "\xff", "é",    "%s", "-",     "nil", "0/0"};

typedef struct mutator {
  char *data;
  size_t size, most;
  unsigned seed;
} mutator;

static size_t below(mutator *self, size_t bound) { return bound ? rand_r(&self->seed) % bound : 0; }

#define PICK(list) (list)[below(self, sizeof(list) / sizeof *(list))]

static void splice(mutator *self, size_t at, size_t cut, const char *with, size_t length) {
  if (self->size - cut + length > self->most)
    return;
  char *copy = memcpy(malloc(length + 1), with, length); /* it may be a part of the data */
  memmove(self->data + at + length, self->data + at + cut, self->size - at - cut);
  memcpy(self->data + at, copy, length);
  self->size += length - cut;
  free(copy);
}

/* ---- JSON ---- */

typedef struct member {
  json_t *parent, *value;
  const char *key; /* NULL in a list */
  size_t index;
} member;

static void list_members(json_t *parent, member **members) {
  size_t index;
  const char *key;
  json_t *value;
  json_array_foreach(parent, index, value) {
    arrput(*members, ((member){parent, value, NULL, index}));
    list_members(value, members);
  }
  json_object_foreach(parent, key, value) {
    arrput(*members, ((member){parent, value, key, 0}));
    list_members(value, members);
  }
}

static void change_member(mutator *self, const member *chosen, const member *other) {
  size_t choice = below(self, 5);
  json_t *value = choice == 0   ? NULL
                  : choice == 1 ? json_deep_copy(other->value)
                  : choice == 2 || (choice == 3 && json_is_number(chosen->value))
                      ? json_loads(PICK(numbers), JSON_DECODE_ANY, NULL)
                      : json_loads(PICK(values), JSON_DECODE_ANY, NULL);
  if (chosen->key && value)
    json_object_set_new(chosen->parent, chosen->key, value);
  else if (chosen->key)
    json_object_del(chosen->parent, chosen->key);
  else if (!value)
    json_array_remove(chosen->parent, chosen->index);
  else
    (below(self, 4) ? json_array_set_new : json_array_insert_new)(chosen->parent, chosen->index,
                                                                  value);
}

/* Returns whether these bytes were JSON with something in it. */
static bool mutate_json(mutator *self, size_t at, size_t length) {
  json_t *root = json_loadb(self->data + at, length, 0, NULL);
  member *members = NULL;
  list_members(root, &members);
  size_t count = arrlenu(members);
  if (count) {
    const member *chosen = &members[below(self, count)];
    change_member(self, chosen, &members[below(self, count)]);
    char *text = json_dumps(root, JSON_COMPACT);
    splice(self, at, length, text, strlen(text));
    free(text);
  }
  arrfree(members);
  json_decref(root);
  return count;
}

static bool mutate_safetensors(mutator *self) {
  uint64_t length;
  size_t before = self->size;
  if (before < sizeof length)
    return false;
  memcpy(&length, self->data, sizeof length);
  if (length > before - sizeof length || !mutate_json(self, sizeof length, length))
    return false;
  length += self->size - before;
  memcpy(self->data, &length, sizeof length);
  return true;
}

/* ---- Text ---- */

static int is_in_line(int byte) { return byte != '\n'; }

/* Moves `*at` to the start of the first run of such bytes from there on, and returns its length. */
static size_t find_run(const mutator *self, size_t *at, int (*belongs)(int)) {
  const unsigned char *data = (unsigned char *)self->data;
  while (*at < self->size && !belongs(data[*at]))
    ++*at;
  size_t end = *at;
  while (*at > 0 && belongs(data[*at - 1]))
    --*at;
  while (end < self->size && belongs(data[end]))
    end++;
  return end - *at;
}

static void mutate_text(mutator *self) {
  size_t at = below(self, self->size), from = below(self, self->size), choice = below(self, 8);
  if (choice < 3) {
    const char *number = PICK(numbers);
    size_t length = find_run(self, &at, isdigit);
    splice(self, at, length, number, strlen(number));
  } else if (choice < 5) { /* a word or a line takes another's place, or goes */
    int (*belongs)(int) = choice == 3 ? isalnum : is_in_line;
    size_t cut = find_run(self, &at, belongs), length = find_run(self, &from, belongs);
    splice(self, at, cut, self->data + from, below(self, 4) ? length : 0);
  } else if (choice == 5) {
    const char *mark = PICK(marks);
    splice(self, at, 0, mark, strlen(mark));
  } else if (choice == 6 && self->size) {
    self->data[at] ^= 1 << below(self, 8);
  } else {
    self->size = at;
  }
}

size_t mutate(char *data, size_t size, size_t most, unsigned seed) {
  mutator self = {data, size, most, seed};
  size_t line = below(&self, size), length = find_run(&self, &line, is_in_line);
  if (!below(&self, 4) || !(mutate_safetensors(&self) || mutate_json(&self, 0, size) ||
                            mutate_json(&self, line, length)))
    mutate_text(&self);
  return self.size;
}
