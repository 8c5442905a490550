/* BLAKE2b-256, for what a stranger must not be able to forge. hash.h is for regressions only. */
#ifndef LPRUN_RUNNER_DIGEST_H
#define LPRUN_RUNNER_DIGEST_H

#include <sodium.h>
#include <stdbool.h>

typedef crypto_generichash_state lp_digester;

typedef struct lp_digest {
  char text[2 * crypto_generichash_BYTES + 1]; /* as `b2sum -l 256` prints it */
} lp_digest;

void lp_digester_start(lp_digester *digester);
/* Adds the size too, so that no two lists of parts run together into the same bytes. */
void lp_digester_add(lp_digester *digester, const void *data, size_t size);
/* The same in steps: the size, and then pieces that add up to it. */
void lp_digester_announce(lp_digester *digester, uint64_t size);
void lp_digester_add_piece(lp_digester *digester, const void *data, size_t size);
lp_digest lp_digester_finish(lp_digester *digester);

/* Of the bytes alone. On failure, the second says why. */
lp_digest lp_digest_text(const char *text);
bool lp_digest_file(const char *path, lp_digest *digest);

/* The caller frees the text. */
char *lp_base64_encode(const void *data, size_t size);
/* Fails unless the text, which may be NULL, holds just `size` bytes. */
bool lp_base64_decode(const char *text, void *into, size_t size);

#endif
