/* An entry point for each parser. Where what follows the parsing matters, it is a whole command. */
#include "fuzz.h"

#include "certificates/certificate.h"
#include "reading.h"
#include "reports/lock.h"

#include <stdlib.h>
#include <string.h>

static const char ID[] = "a:add:n=13", AXES[] = ",n=13";

/* ---- Parsers alone ---- */

static bool read_safetensors(const target *self, const char *text) {
  (void)text;
  lp_safetensors file;
  lp_text why_not = {""};
  bool ok = lp_safetensors_open(&file, self->file, &why_not);
  const char *name;
  json_t *entry;
  json_object_foreach(file.tensors, name, entry) {
    lp_stored stored;
    ok = ok && lp_safetensors_get(&file, name, &stored, &why_not);
    /* No sanitizer watches a mapped file's end. */
    REQUIRE(!ok || (stored.data >= file.data &&
                    stored.data + stored.size <= (uint8_t *)file.mapping + file.size));
    REQUIRE(!ok || lp_tensor_count(&stored.shaped) * stored.shaped.format.bits ==
                       8 * (int64_t)stored.size);
  }
  lp_safetensors_close(&file);
  REQUIRE(ok || why_not.text[0]);
  return ok || lp_fail("%s", why_not.text);
}

static bool read_lock(const target *self, const char *text) {
  (void)self, (void)text;
  lp_corpus corpus = {0};
  arrput(corpus.roots, ((lp_root){"corpus", ""}));
  bool ok = lp_lock_check_readable(&corpus);
  arrfree(corpus.roots);
  return ok;
}

static bool read_known(const target *self, const char *text) {
  (void)text;
  lp_known known;
  bool ok = lp_known_read(&known, self->file);
  lp_outcome outcome = {.verdict = LP_PASSED};
  lp_case described = {(char *)ID, .axes = (char *)AXES};
  lp_target backend = {"cpu", "cpu", .file = NULL};
  if (ok) {
    lp_known_apply(&known, &backend, &described, &outcome);
    lp_known_find(&known, &backend, &described, LP_KIND_CRASH);
    lp_known_summarise(&known, &(lp_contest){0}, stdout);
  }
  lp_known_free(&known);
  return ok;
}

/* The text serves as a pattern too. */
static bool read_case_list(const target *self, const char *text) {
  lp_selection selection = {LP_TIER_FULL, .list_path = self->file};
  arrput(selection.excludes, text);
  bool ok = lp_selection_open(&selection);
  if (ok)
    lp_selection_wants(&selection, ID, AXES, LP_TIER_QUICK);
  ok = ok && lp_selection_check_complete(&selection);
  lp_selection_free(&selection);
  return ok;
}

static bool read_suite(const target *self, const char *text) {
  (void)self, (void)text;
  lp_suite suite = {0};
  bool ok = lp_suite_read(&suite, "corpus", "all");
  REQUIRE(!ok || suite.floor);
  lp_suite_free(&suite);
  return ok;
}

/* A profile only ever loosens, and so is never looser than itself. */
static bool read_profile(const target *self, const char *text) {
  (void)text;
  lp_target backend = {.profile_source = (char *)self->file};
  bool ok = lp_target_read_profile(&backend, NULL);
  for (const lp_operator *const *op = lp_operators; ok && *op; op++) {
    REQUIRE(!lp_profile_find_excess(backend.profile, backend.profile, *op, false, lp_f32));
    REQUIRE(!lp_profile_find_excess(NULL, backend.profile, *op, true, lp_f64));
  }
  lp_profile_free(backend.profile);
  return ok;
}

static bool read_secret_key(const target *self, const char *text) {
  lp_key key;
  if (!lp_key_read_secret(&key, self->file))
    return false;
  char *signature = lp_signature_make(&key, text, "a comment");
  REQUIRE(!lp_signature_check(&key, text, signature));
  free(signature);
  return true;
}

static bool read_public_key(const target *self, const char *text) {
  (void)text;
  return lp_key_read_public(&(lp_key){0}, self->file);
}

static bool read_signature(const target *self, const char *text) {
  (void)self;
  lp_key key;
  REQUIRE(lp_key_read_public(&key, "lab.pub"));
  REQUIRE(lp_signature_check(&key, "another message\n", text));
  const char *fault = lp_signature_check(&key, "the message\n", text);
  return !fault || lp_fail("%s", fault);
}

static bool read_spec(const target *self, const char *text) {
  (void)self;
  if (memchr(text, '/', strcspn(text, ",")))
    return lp_fail("the fuzzer keeps to its own folder");
  lp_target backend;
  bool ok = lp_target_parse(&backend, text, &(lp_backend_defaults){0});
  lp_target_free(&backend);
  return ok;
}

static bool read_lua(const target *self, const char *text) {
  (void)self;
  static const char *const loops[] = {"while", "until", "goto", "for ", ".rep", ":rep", NULL};
  for (const char *const *loop = loops; *loop; loop++)
    if (strstr(text, *loop))
      return lp_fail("the time limit would end the fuzzer");
  char *whole = lp_print("local lp = require 'lp' lp.test 't' { run = function() %s\nend }", text);
  lp_corpus corpus = {0};
  bool ok = lp_corpus_load_text(&corpus, "a", whole);
  lp_corpus_free(&corpus);
  free(whole);
  return ok;
}

/* ---- Commands ---- */

static int run_lprun(const target *self) {
  char *line = lp_print("lprun %s", self->arguments), **words = NULL;
  for (char *rest = line; rest;)
    arrput(words, strsep(&rest, " "));
  arrput(words, NULL);
  lp_options options;
  lp_options_parse(&options, (int)arrlen(words) - 1, words);
  int status = options.command(&options);
  lp_options_free(&options);
  arrfree(words);
  free(line);
  return status;
}

static bool run_command(const target *self, const char *text) {
  (void)text;
  return run_lprun(self) != LP_EXIT_BROKEN;
}

/* This worker computes nothing, so whatever it says, it must not pass. */
static bool hear_worker(const target *self, const char *text) {
  (void)text;
  int status = run_lprun(self);
  REQUIRE(status != LP_EXIT_PASSED);
  return status != LP_EXIT_BROKEN;
}

/* A vendor can sign anything. */
static bool verify_signed(const target *self, const char *text) {
  static const char path[] = "certificate/" LP_CERTIFICATE_FILE;
  char *certificate = strdup(text);
  if (strcmp(self->file, path) != 0) {
    json_t *edited = lp_json_read(path);
    json_object_set_new(json_object_get(edited, "files"), LP_EVIDENCE_FILE,
                        json_string(lp_digest_text(text).text));
    free(certificate);
    certificate = json_dumps(edited, 0);
    write_file(path, certificate, strlen(certificate));
    json_decref(edited);
  }
  lp_key key;
  REQUIRE(lp_key_read_secret(&key, "lab.key"));
  char *signature = lp_signature_make(&key, certificate, "a comment");
  write_file("certificate/" LP_SIGNATURE_FILE, signature, strlen(signature));
  free(signature);
  free(certificate);
  return run_lprun(self) == LP_EXIT_PASSED;
}

/* Each names its cases, so that no path comes from the input. */
#define IMPORT "import job corpus --jobs 1"
#define VERIFY "verify certificate --corpus corpus --public-key lab.pub --jobs 1"
#define BABBLE "corpus --filter *add* --jobs 1 --backend ./input,worker=./babbler --json -"

const target targets[] = {
    {"safetensors", "input", read_safetensors, NULL},
    {"lock", "corpus/lprun.lock", read_lock, NULL},
    {"known-failures", "input", read_known, NULL},
    {"case-list", "input", read_case_list, NULL},
    {"suite", "corpus/suites/all@1.txt", read_suite, NULL},
    {"profile", "input", read_profile, NULL},
    {"secret-key", "input", read_secret_key, NULL},
    {"public-key", "input", read_public_key, NULL},
    {"signature", "input", read_signature, NULL},
    {"backend-spec", "input", read_spec, NULL},
    {"lua-calls", "input", read_lua, NULL},
    {"worker-request", "input", serve_request, NULL},
    {"worker-description", "input", hear_worker, BABBLE},
    {"worker-reply", "input", hear_worker, BABBLE},
    {"baseline", "input", run_command, IMPORT " --baseline input"},
    {"export-index", "job/export.json", run_command, IMPORT},
    {"export-outputs", "job/outputs/0001.safetensors", run_command, IMPORT " --json -"},
    {"export-backend", "job/outputs/backend.json", run_command, IMPORT " --junit -"},
    {"shard", "input", run_command,
     "merge input 2.json --corpus corpus --html - --junit /dev/null"},
    {"progress", "report.json.progress", run_command,
     "corpus --jobs 1 --backend ./mine.so,does=wrong-bit,worker=./worker --json report.json "
     "--resume"},
    {"certificate", "certificate/" LP_CERTIFICATE_FILE, verify_signed, VERIFY},
    {"evidence", "certificate/" LP_EVIDENCE_FILE, verify_signed, VERIFY},
    {0},
};
