/* minisign's key files and detached Ed25519 signatures. */
#ifndef LPRUN_RUNNER_CERTIFICATES_MINISIGN_H
#define LPRUN_RUNNER_CERTIFICATES_MINISIGN_H

#include "digest.h"

enum { LP_KEY_ID_BYTES = 8 };

typedef struct lp_key {
  uint8_t id[LP_KEY_ID_BYTES];
  uint8_t secret[crypto_sign_SECRETKEYBYTES]; /* zeros in a public key */
  uint8_t public[crypto_sign_PUBLICKEYBYTES];
} lp_key;

/* Each says why it fails. A password is asked on the terminal, or read from standard input. */
bool lp_key_read_secret(lp_key *key, const char *path);
bool lp_key_read_public(lp_key *key, const char *path);

/* The ID as minisign prints it. */
uint64_t lp_key_id(const lp_key *key);

/* The text of a .minisig file, which the caller frees. The comment is one line, and is signed. */
char *lp_signature_make(const lp_key *key, const char *message, const char *comment);
/* Returns what is wrong with a signature, or NULL. */
const char *lp_signature_check(const lp_key *key, const char *message, const char *signature);

#endif
