/* Describes, writes and signs a certificate. */
#include "certificate.h"

#include "reports/pages.h"
#include "writing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool add_digest(json_t *digests, const char *path) {
  lp_digest digest;
  if (!lp_digest_file(path, &digest))
    return lp_fail("a certificate needs the digest of each file that the back end runs on");
  char *name = lp_clean_text(path, SIZE_MAX);
  json_object_set_new(digests, name, json_string(digest.text));
  free(name);
  return true;
}

bool lp_certificate_prepare(lp_target *target, const char *wrapper) {
  target->keeps_evidence = true;
  if (wrapper) { /* it may be an emulator */
    char *clean = lp_clean_text(wrapper, SIZE_MAX);
    json_object_set_new(target->description, "device",
                        json_sprintf("%s, through %s", lp_target_fact(target, "device"), clean));
    free(clean);
  }
  json_t *digests = json_object(), *library;
  json_object_set_new(target->description, "digests", digests);
  bool ok = !target->file || add_digest(digests, target->file);
  size_t i;
  json_array_foreach(json_object_get(target->description, "libraries"), i, library) {
    ok = ok && add_digest(digests, json_string_value(library));
  }
  return ok;
}

/* ---- The contents ---- */

static json_t *describe(const lp_contest *contest, const lp_target *target, const lp_key *key) {
  const lp_suite *suite = &contest->options->selection.suite;
  json_t *described = lp_target_to_json(target);
  json_t *departures = json_object_get(described, "departures");
  bool is_imported = json_is_true(json_object_get(described, "imported"));
  char issued[32], key_id[17], *spec = lp_clean_text(target->spec, SIZE_MAX);
  strftime(issued, sizeof issued, "%FT%TZ", gmtime(&(time_t){time(NULL)}));
  snprintf(key_id, sizeof key_id, "%016" PRIX64, lp_key_id(key));
  json_t *certificate = json_pack(
      "{s:i, s:s, s:s, s:s, s:{s:s, s:s, s:I}, s:I, s:s, s:{s:i, s:O}, s:s,"
      " s:{s:s, s:s, s:s, s:s, s:O}, s:{}}",
      "format", LP_CERTIFICATE_FORMAT, "lprun", LPRUN_VERSION, "issued", issued, "key", key_id,
      "suite", "name", suite->name, "digest", suite->digest.text, "cases",
      (json_int_t)shlen(suite->ids), "seed", (json_int_t)contest->options->seed, "grade",
      lp_certificate_grade(departures), "profile", "format", 1, "departures", departures, "source",
      is_imported ? "imported" : "live", "backend", "name", lp_target_fact(target, "name"),
      "version", lp_target_fact(target, "version"), "spec", spec, "device",
      lp_target_fact(target, "device"), "digests", json_object_get(described, "digests"), "files");
  free(spec);
  json_decref(described);
  return certificate;
}

json_t *lp_certificate_evidence_header(const json_t *certificate) {
  json_t *header = json_object();
  for (const char *const *key = (const char *const[]){"format", "suite", "seed", "profile", NULL};
       *key; key++)
    json_object_set(header, *key, json_object_get(certificate, *key));
  return header;
}

static void write_line(FILE *out, json_t *value) {
  json_dumpf(value, out, JSON_COMPACT);
  fputc('\n', out);
  json_decref(value);
}

static char *spell_evidence(const json_t *certificate, const lp_case *cases,
                            const lp_outcome *outcomes) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  write_line(out, lp_certificate_evidence_header(certificate));
  for (ptrdiff_t i = 0; i < arrlen(cases); i++)
    write_line(out,
               json_pack("{s:s, s:s, s:O}", "id", cases[i].id, "status",
                         lp_verdict_names[outcomes[i].verdict], "calls", outcomes[i].evidence));
  fclose(out);
  return text;
}

/* The certificate may be a stranger's. */
static void print_field(FILE *out, const char *before, const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  char *clean = lp_clean_text(text ? text : "", SIZE_MAX);
  fprintf(out, "%s%s", *clean ? before : "", clean);
  free(clean);
}

void lp_certificate_print(FILE *out, const json_t *certificate) {
  const json_t *backend = json_object_get(certificate, "backend"), *departure;
  const json_t *suite = json_object_get(certificate, "suite");
  print_field(out, "  back end  ", backend, "name");
  print_field(out, " ", backend, "version");
  print_field(out, " on ", backend, "device");
  print_field(out, "\n  results   ", certificate, "source");
  print_field(out, "\n  suite     ", suite, "name");
  fprintf(out, ", %lld cases, seed %lld", json_integer_value(json_object_get(suite, "cases")),
          json_integer_value(json_object_get(certificate, "seed")));
  print_field(out, "\n  signed    ", certificate, "issued");
  print_field(out, " with the key ", certificate, "key");
  print_field(out, "\n  grade     ", certificate, "grade");
  size_t i;
  json_array_foreach(json_object_get(json_object_get(certificate, "profile"), "departures"), i,
                     departure) {
    fputs("\n  departs   ", out);
    json_dumpf(departure, out, JSON_ENSURE_ASCII);
  }
  fputc('\n', out);
}

/* ---- The folder ---- */

typedef struct draft {
  char *folder; /* beside the real one, until it is whole */
  char **files; /* an stb_ds array of their paths */
} draft;

/* Takes over `text`. Unless `digests` is NULL, the file's is added to it. */
static bool add_file(draft *into, const char *name, char *text, json_t *digests) {
  arrput(into->files, lp_print("%s/%s", into->folder, name));
  bool written = lp_write_text(arrlast(into->files), text);
  if (digests)
    json_object_set_new(digests, name, json_string(lp_digest_text(text).text));
  free(text);
  return written;
}

static bool add_signed(draft *into, const json_t *certificate, const lp_key *key) {
  char *json = json_dumps(certificate, JSON_INDENT(1)), *text = lp_print("%s\n", json);
  const json_t *suite = json_object_get(certificate, "suite");
  char *comment =
      lp_print("lprun certificate: %s, %s", json_string_value(json_object_get(suite, "name")),
               json_string_value(json_object_get(certificate, "grade")));
  char *signature = lp_signature_make(key, text, comment);
  free(comment);
  free(json);
  bool has_signature = add_file(into, LP_SIGNATURE_FILE, signature, NULL);
  return add_file(into, LP_CERTIFICATE_FILE, text, NULL) && has_signature;
}

bool lp_certificate_issue(const lp_contest *contest, const lp_entrant *entrant, const lp_key *key,
                          const char *folder, FILE *out) {
  char *resolved = realpath(folder, NULL); /* an empty folder, or a link to one, is replaced */
  const char *target = resolved ? resolved : folder;
  draft written = {lp_draft_path(folder), NULL};
  json_t *certificate = describe(contest, &entrant->target, key);
  json_t *digests = json_object_get(certificate, "files");
  bool ok =
      (mkdir(written.folder, 0777) == 0 || lp_fail("%s: %s", folder, strerror(errno))) &&
      add_file(&written, LP_EVIDENCE_FILE,
               spell_evidence(certificate, contest->corpus.cases, entrant->outcomes), digests) &&
      add_file(&written, LP_PAGE_FILE, lp_certificate_page(certificate), digests) &&
      add_signed(&written, certificate, key) &&
      (rename(written.folder, target) == 0 || lp_fail("%s: %s", folder, strerror(errno)));
  if (ok) {
    fprintf(out, "%s holds the certificate:\n", folder);
    lp_certificate_print(out, certificate);
  } else {
    LP_EACH(path, written.files) { unlink(*path); }
    rmdir(written.folder);
  }
  lp_free_strings(written.files);
  free(written.folder);
  free(resolved);
  json_decref(certificate);
  return ok;
}
