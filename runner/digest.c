/* Digests and base64, from libsodium. */
#include "digest.h"

#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void lp_digester_start(lp_digester *digester) {
  crypto_generichash_init(digester, NULL, 0, crypto_generichash_BYTES);
}

void lp_digester_announce(lp_digester *digester, uint64_t size) {
  lp_digester_add_piece(digester, &size, sizeof size);
}

void lp_digester_add_piece(lp_digester *digester, const void *data, size_t size) {
  if (size)
    crypto_generichash_update(digester, data, size);
}

void lp_digester_add(lp_digester *digester, const void *data, size_t size) {
  lp_digester_announce(digester, size);
  lp_digester_add_piece(digester, data, size);
}

lp_digest lp_digester_finish(lp_digester *digester) {
  uint8_t bytes[crypto_generichash_BYTES];
  lp_digest digest;
  crypto_generichash_final(digester, bytes, sizeof bytes);
  sodium_bin2hex(digest.text, sizeof digest.text, bytes, sizeof bytes);
  return digest;
}

lp_digest lp_digest_text(const char *text) {
  lp_digester digester;
  lp_digester_start(&digester);
  crypto_generichash_update(&digester, (const uint8_t *)text, strlen(text));
  return lp_digester_finish(&digester);
}

bool lp_digest_file(const char *path, lp_digest *digest) {
  FILE *file = fopen(path, "rbe");
  if (!file)
    return lp_fail("%s: %s", path, strerror(errno));
  lp_digester digester;
  lp_digester_start(&digester);
  uint8_t chunk[1 << 16];
  for (size_t size; (size = fread(chunk, 1, sizeof chunk, file));)
    crypto_generichash_update(&digester, chunk, size);
  *digest = lp_digester_finish(&digester);
  bool is_whole = !ferror(file) || lp_fail("%s: %s", path, strerror(errno));
  fclose(file);
  return is_whole;
}

char *lp_base64_encode(const void *data, size_t size) {
  size_t room = sodium_base64_ENCODED_LEN(size, sodium_base64_VARIANT_ORIGINAL);
  char *text = malloc(room);
  sodium_bin2base64(text, room, data, size, sodium_base64_VARIANT_ORIGINAL);
  return text;
}

bool lp_base64_decode(const char *text, void *into, size_t size) {
  size_t found = 0;
  return text &&
         sodium_base642bin(into, size, text, strlen(text), NULL, &found, NULL,
                           sodium_base64_VARIANT_ORIGINAL) == 0 &&
         found == size;
}
