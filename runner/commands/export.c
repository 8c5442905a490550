/* lprun export: writes cases as calls and inputs, for a device that no worker can reach. */
#include "contest.h"

#include "exchange/part.h"
#include "reports/json.h"
#include "reports/lock.h"
#include "writing.h"

#include <errno.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A part ends with the case that passes either limit, so a script can hold one in memory. */
enum { PART_CALLS = 10000, PART_BYTES = 128 << 20, DEFAULT_MAX_MIB = 16 };

typedef struct exporter {
  lp_contest contest;
  const char *folder;
  char **made; /* an stb_ds array of paths, which a failure removes again */
  lp_part_draft part;
  json_t *parts, *cases; /* of the index */
  size_t call_count, input_bytes, left_out;
} exporter;

/* The path of something that is about to be made. */
static const char *claim(exporter *self, const char *name) {
  arrput(self->made, lp_print("%s/%s", self->folder, name));
  return arrlast(self->made);
}

static bool make_folders(exporter *self) {
  static const char *const names[] = {"", "programs", "inputs", "outputs"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *path = claim(self, names[i]);
    if (mkdir(path, 0777) == 0)
      continue;
    bool is_there = errno == EEXIST || lp_fail("%s: %s", path, strerror(errno));
    free(arrpop(self->made));
    if (!is_there)
      return false;
  }
  return true;
}

static bool end_part(exporter *self) {
  if (!self->part.calls)
    return true;
  size_t number = json_array_size(self->parts) + 1;
  json_t *part =
      json_pack("{s:o, s:o, s:o}", "programs", json_sprintf("programs/%04zu.json", number),
                "inputs", json_sprintf("inputs/%04zu.safetensors", number), "outputs",
                json_sprintf("outputs/%04zu.safetensors", number));
  json_array_append_new(self->parts, part);
  bool ok =
      lp_part_write(&self->part, claim(self, json_string_value(json_object_get(part, "programs"))),
                    claim(self, json_string_value(json_object_get(part, "inputs"))));
  self->call_count += arrlenu(self->part.calls);
  self->input_bytes += self->part.inputs.bytes;
  lp_part_clear(&self->part);
  return ok;
}

static uint64_t max_mib(const lp_options *options) {
  return options->max_mib ? options->max_mib : DEFAULT_MAX_MIB;
}

/* Why a case stays out of the export, or NULL. */
static json_t *find_obstacle(exporter *self, const lp_case *described) {
  size_t bytes = 0;
  LP_EACH(storage, described->storages) {
    bytes += storage->is_used ? lp_storage_bytes(storage) : 0;
  }
  uint64_t most = max_mib(self->contest.options);
  if (bytes > most << 20) {
    self->left_out++;
    return json_sprintf("it was too large to export with --max-size %ju", most);
  }
  if (LP_MAILBOX_BYTES + lp_trial_slot_bytes(described) >= self->contest.schedule.arena.bytes) {
    lp_note("%s needs more memory than this machine has", described->id);
    return json_string("it was too large for the machine that exported it");
  }
  return NULL;
}

static bool export_case(exporter *self, const lp_case *described, lp_outcome *outcome) {
  json_t *obstacle = find_obstacle(self, described);
  if (obstacle) {
    json_object_set_new(self->cases, described->id, json_pack("{s:o}", "left_out", obstacle));
    return true;
  }
  const lp_options *options = self->contest.options;
  lp_arena *arena = &self->contest.schedule.arena;
  omp_set_num_threads(lp_case_is_large(described) ? options->jobs : 1);
  lp_tour tour = {0};
  for (int run = 0; run < described->repeats && !tour.trial.is_broken; run++) {
    tour = (lp_tour){{described, .outcome = outcome}, .run = run};
    lp_arena_release_slots(arena);
    lp_tour_begin(&tour, arena, options->seed);
    while (lp_tour_next(&tour)) {
      lp_part_add_call(&self->part, &tour);
      lp_trial_judge(&tour.trial, tour.span, NULL);
    }
  }
  json_object_set_new(self->cases, described->id,
                      json_pack("{s:I, s:s, s:s}", "part", (json_int_t)json_array_size(self->parts),
                                "stamp", tour.stamp, "operands",
                                lp_hash_to_text(tour.handed_over).text));
  bool is_full = arrlen(self->part.calls) >= PART_CALLS || self->part.inputs.bytes >= PART_BYTES;
  return !tour.trial.is_broken && (!is_full || end_part(self));
}

static bool export_cases(exporter *self) {
  lp_contest *contest = &self->contest;
  lp_outcome *outcomes = lp_outcomes_new(&contest->corpus);
  arrput(contest->entrants, ((lp_entrant){.outcomes = outcomes})); /* the reference, for the lock */
  for (ptrdiff_t i = 0; i < arrlen(contest->corpus.cases); i++)
    if (!export_case(self, &contest->corpus.cases[i], &outcomes[i]))
      return false;
  return end_part(self) && (contest->options->seed != 0 || lp_lock_check(contest));
}

/* It is written last, so a folder that has it is whole. */
static bool write_index(const exporter *self) {
  const lp_options *options = self->contest.options;
  json_t *paths = json_array();
  char *index_path = lp_print("%s/%s", self->folder, LP_EXPORT_INDEX);
  LP_EACH(path, options->paths) {
    char *absolute = lp_corpus_absolute_path(*path);
    json_array_append_new(paths, json_string(absolute));
    free(absolute);
  }
  bool ok =
      lp_json_write(json_pack("{s:i, s:s, s:I, s:o, s:b, s:O, s:O}", "format", LP_EXPORT_FORMAT,
                              "lprun", LPRUN_VERSION, "seed", (json_int_t)options->seed, "paths",
                              paths, "filtered", lp_selection_is_filtered(&options->selection),
                              "parts", self->parts, "cases", self->cases),
                    index_path);
  free(index_path);
  return ok;
}

int lp_command_export(lp_options *options) {
  exporter self = {.folder = options->output,
                   .part.inputs.folder = options->output,
                   .parts = json_array(),
                   .cases = json_object()};
  /* Outputs that came back for an earlier export may have taken days. */
  bool ok = lp_check_vacant(self.folder) && lp_contest_load(&self.contest, options) &&
            make_folders(&self) && export_cases(&self);
  if (ok && self.left_out)
    printf("%zu left out for having over %ju MiB of tensors, which --max-size changes; import "
           "counts them as skipped\n",
           self.left_out, max_mib(options));
  ok = ok && (self.call_count || lp_fail("there is no call to export")) && write_index(&self);
  if (ok)
    printf("%s: %zu cases, as %zu calls in %zu part%s with %zu MiB of inputs\n", self.folder,
           json_object_size(self.cases) - self.left_out, self.call_count,
           json_array_size(self.parts), json_array_size(self.parts) == 1 ? "" : "s",
           (self.input_bytes + (1 << 20) - 1) >> 20);
  lp_part_clear(&self.part);
  for (ptrdiff_t i = arrlen(self.made) - 1; !ok && i >= 0; i--)
    remove(self.made[i]);
  lp_free_strings(self.made);
  json_decref(self.parts);
  json_decref(self.cases);
  lp_contest_close(&self.contest);
  return ok ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}
