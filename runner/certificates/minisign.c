/* Reads keys, and makes and checks signatures, in the layouts that minisign documents. */
#include "minisign.h"

#include "reading.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char UNTRUSTED[] = "untrusted comment: ", TRUSTED[] = "trusted comment: ";
/* minisign asks for 2^25 and 1 GiB. */
static const uint64_t MAX_SCRYPT_OPERATIONS = 1 << 28, MAX_SCRYPT_BYTES = 4ULL << 30;

typedef struct sealed_part {
  uint8_t id[LP_KEY_ID_BYTES], secret[crypto_sign_SECRETKEYBYTES];
  uint8_t checksum[crypto_generichash_BYTES];
} sealed_part;

typedef struct __attribute__((packed)) secret_file {
  char algorithm[2], derivation[2], checksum_algorithm[2];
  uint8_t salt[crypto_pwhash_scryptsalsa208sha256_SALTBYTES];
  uint64_t operations, memory;
  sealed_part sealed;
} secret_file;

typedef struct public_file {
  char algorithm[2];
  uint8_t id[LP_KEY_ID_BYTES], public[crypto_sign_PUBLICKEYBYTES];
} public_file;

typedef struct signature_line {
  char algorithm[2];
  uint8_t id[LP_KEY_ID_BYTES], signature[crypto_sign_BYTES];
} signature_line;

/* ---- Keys ---- */

static bool read_key_file(const char *path, const char *kind, void *into, size_t size) {
  char *text = lp_read_text(path), *rest = text;
  if (!text)
    return false;
  size_t length = strlen(text);
  int line_number = 0;
  const char *line = lp_next_line(&rest, &line_number);
  if (lp_begins_with(line, UNTRUSTED))
    line = lp_next_line(&rest, &line_number);
  bool ok = lp_base64_decode(line, into, size) && memcmp(into, "Ed", 2) == 0;
  sodium_memzero(text, length);
  free(text);
  return ok || lp_fail("%s is not a minisign %s key; `minisign -G` makes a pair", path, kind);
}

bool lp_key_read_public(lp_key *key, const char *path) {
  public_file file;
  if (!read_key_file(path, "public", &file, sizeof file))
    return false;
  *key = (lp_key){.id = {0}};
  memcpy(key->id, file.id, sizeof key->id);
  memcpy(key->public, file.public, sizeof key->public);
  return true;
}

static bool unseal(secret_file *file, const char *path) {
  if (file->operations > MAX_SCRYPT_OPERATIONS || file->memory > MAX_SCRYPT_BYTES)
    return lp_fail("%s is damaged: trying its password would pass the limit of 2^28 steps or 4 GiB",
                   path);
  char typed[1024] = "", *password = isatty(STDIN_FILENO) ? getpass("Password of the key: ")
                                                          : fgets(typed, sizeof typed, stdin);
  if (!password)
    return lp_fail("%s needs its password, on the terminal or on standard input", path);
  uint8_t stream[sizeof file->sealed], checksum[crypto_generichash_BYTES];
  int status =
      crypto_pwhash_scryptsalsa208sha256(stream, sizeof stream, password, strcspn(password, "\r\n"),
                                         file->salt, file->operations, file->memory);
  sodium_memzero(password, strlen(password));
  if (status != 0)
    return lp_fail("%s: there is not enough memory to try its password", path);
  for (size_t i = 0; i < sizeof stream; i++)
    ((uint8_t *)&file->sealed)[i] ^= stream[i];
  sodium_memzero(stream, sizeof stream);

  crypto_generichash_state state;
  crypto_generichash_init(&state, NULL, 0, sizeof checksum);
  crypto_generichash_update(&state, (const uint8_t *)file->algorithm, sizeof file->algorithm);
  crypto_generichash_update(&state, file->sealed.id, offsetof(sealed_part, checksum));
  crypto_generichash_final(&state, checksum, sizeof checksum);
  return sodium_memcmp(checksum, file->sealed.checksum, sizeof checksum) == 0 ||
         lp_fail("%s: wrong password", path);
}

bool lp_key_read_secret(lp_key *key, const char *path) {
  secret_file file;
  bool ok = read_key_file(path, "secret", &file, sizeof file) &&
            (memcmp(file.derivation, "Sc", 2) != 0 || unseal(&file, path));
  if (ok) {
    memcpy(key->id, file.sealed.id, sizeof key->id);
    crypto_sign_seed_keypair(key->public, key->secret, file.sealed.secret);
    ok = sodium_memcmp(key->secret, file.sealed.secret, sizeof key->secret) == 0 ||
         lp_fail("%s is damaged: its halves do not make a pair", path);
  }
  sodium_memzero(&file, sizeof file);
  return ok;
}

uint64_t lp_key_id(const lp_key *key) {
  uint64_t id;
  memcpy(&id, key->id, sizeof id);
  return id;
}

/* ---- Signatures ---- */

/* What is signed: the message's BLAKE2b-512, and then that signature with the comment. */
typedef struct signed_parts {
  uint8_t hash[crypto_generichash_BYTES_MAX];
  uint8_t *with_comment;
  size_t size;
} signed_parts;

static signed_parts gather(const char *message, const char *comment) {
  signed_parts parts = {.size = crypto_sign_BYTES + strlen(comment)};
  crypto_generichash(parts.hash, sizeof parts.hash, (const uint8_t *)message, strlen(message), NULL,
                     0);
  parts.with_comment = malloc(parts.size + 1);
  memcpy(parts.with_comment + crypto_sign_BYTES, comment, strlen(comment) + 1);
  return parts;
}

static char *spell(const signature_line *first, const char *comment, const uint8_t *second) {
  char *lines[] = {lp_base64_encode(first, sizeof *first),
                   lp_base64_encode(second, crypto_sign_BYTES)};
  char *text = lp_print("%ssignature of an lprun certificate\n%s\n%s%s\n%s\n", UNTRUSTED, lines[0],
                        TRUSTED, comment, lines[1]);
  free(lines[0]);
  free(lines[1]);
  return text;
}

char *lp_signature_make(const lp_key *key, const char *message, const char *comment) {
  signed_parts parts = gather(message, comment);
  signature_line first = {.algorithm = {'E', 'D'}};
  uint8_t second[crypto_sign_BYTES];
  memcpy(first.id, key->id, sizeof first.id);
  crypto_sign_detached(first.signature, NULL, parts.hash, sizeof parts.hash, key->secret);
  memcpy(parts.with_comment, first.signature, sizeof first.signature);
  crypto_sign_detached(second, NULL, parts.with_comment, parts.size, key->secret);
  free(parts.with_comment);
  return spell(&first, comment, second);
}

static const char *check_lines(const lp_key *key, const char *message, char **lines) {
  signature_line first;
  uint8_t second[crypto_sign_BYTES];
  if (!lp_begins_with(lines[0], UNTRUSTED) || !lp_base64_decode(lines[1], &first, sizeof first) ||
      memcmp(first.algorithm, "ED", 2) != 0 || !lp_begins_with(lines[2], TRUSTED) ||
      !lp_base64_decode(lines[3], second, sizeof second) || lines[4])
    return "its signature is not in minisign's form";
  if (memcmp(first.id, key->id, sizeof first.id) != 0)
    return "it was signed with another key";
  signed_parts parts = gather(message, lines[2] + strlen(TRUSTED));
  memcpy(parts.with_comment, first.signature, sizeof first.signature);
  bool holds =
      crypto_sign_verify_detached(first.signature, parts.hash, sizeof parts.hash, key->public) ==
          0 &&
      crypto_sign_verify_detached(second, parts.with_comment, parts.size, key->public) == 0;
  free(parts.with_comment);
  return holds ? NULL : "its signature does not hold, so it has changed since it was signed";
}

const char *lp_signature_check(const lp_key *key, const char *message, const char *signature) {
  char *copy = strdup(signature), *rest = copy, *lines[5];
  int line_number = 0;
  for (int i = 0; i < 5; i++)
    lines[i] = lp_next_line(&rest, &line_number);
  const char *fault = check_lines(key, message, lines);
  free(copy);
  return fault;
}
