/* Chooses the instructions that move a strip between codes and lanes. */
#include "recipe_codes.h"

#include <string.h>

lp_instruction *lp_recipe_add(lp_recipe *recipe, int opcode, lp_parameters parameters) {
  lp_instruction *instruction = &recipe->instructions[recipe->count++];
  memset(instruction, 0, offsetof(lp_instruction, constants));
  instruction->opcode = opcode;
  recipe->kernels->strips->prepare(instruction, &parameters);
  return instruction;
}

lp_instruction *lp_recipe_add_coding(lp_recipe *recipe, int opcode, const lp_codec *codec) {
  return lp_recipe_add(recipe, opcode, (lp_parameters){.codec = codec});
}

/* Of LP_OP_LOAD_1 or LP_OP_STORE_1, the sibling for the codec's width. */
static int sized(const lp_recipe *recipe, int opcode, const lp_codec *codec) {
  return opcode + (8 * codec->bytes == recipe->kernels->lane_bits ? 3 : codec->bytes / 2);
}

static void decode(lp_recipe *recipe, const lp_codec *codec) {
  const lp_format *format = codec->format;
  if (codec->decoding == LP_CODING_NATIVE || format->kind == LP_UNSIGNED || format->kind == LP_BOOL)
    return;
  if (format->padding_bits && codec->decoding != LP_CODING_UPPER)
    lp_recipe_add_coding(recipe, LP_OP_UNPAD, codec);
  lp_recipe_add_coding(recipe,
                       codec->decoding == LP_CODING_INTEGER ? LP_OP_DECODE_INTEGER
                       : codec->decoding == LP_CODING_POWER ? LP_OP_DECODE_POWER
                       : codec->decoding == LP_CODING_UPPER ? LP_OP_DECODE_UPPER
                       : format->bits <= 4 && recipe->kernels->lane_bits == 32
                           ? LP_OP_DECODE_NIBBLE
                           : LP_OP_DECODE_GENERAL,
                       codec);
}

static void encode(lp_recipe *recipe, const lp_codec *codec) {
  lp_recipe_add_coding(recipe,
                       codec->encoding == LP_CODING_INTEGER  ? LP_OP_ENCODE_INTEGER
                       : codec->encoding == LP_CODING_UPPER  ? LP_OP_ENCODE_UPPER
                       : codec->encoding == LP_CODING_NARROW ? LP_OP_ENCODE_NARROW
                                                             : LP_OP_ENCODE_GENERAL,
                       codec);
  if (codec->format->padding_bits)
    lp_recipe_add_coding(recipe, LP_OP_PAD, codec);
}

void lp_recipe_load(lp_recipe *recipe, const lp_codec *codec, lp_locator from) {
  const int opcode = lp_codec_is_bf16(codec)               ? LP_OP_LOAD_BF16
                     : codec->decoding == LP_CODING_HALF   ? LP_OP_LOAD_HALF
                     : codec->decoding == LP_CODING_SINGLE ? LP_OP_LOAD_SINGLE
                                                           : sized(recipe, LP_OP_LOAD_1, codec);
  lp_recipe_add_coding(recipe, opcode, codec)->operands[0] = from;
  if (opcode <= LP_OP_LOAD_LANES)
    decode(recipe, codec);
}

void lp_recipe_store(lp_recipe *recipe, const lp_codec *codec, lp_locator to, bool exact) {
  const lp_coding coding = codec->encoding;
  const bool is_byte = codec->bytes == 1 && !codec->format->padding_bits;
  const int opcode = coding == LP_CODING_NARROW && is_byte                  ? LP_OP_STORE_NARROW
                     : lp_codec_is_bf16(codec) && exact                     ? LP_OP_STORE_TOP
                     : lp_codec_is_bf16(codec) && coding == LP_CODING_UPPER ? LP_OP_STORE_BF16
                     : coding == LP_CODING_HALF                             ? LP_OP_STORE_HALF
                     : coding == LP_CODING_SINGLE                           ? LP_OP_STORE_SINGLE
                                                  : sized(recipe, LP_OP_STORE_1, codec);
  const bool truncates = codec->format->kind != LP_FLOAT && codec->format->bits >= 8;
  if (opcode <= LP_OP_STORE_LANES && coding != LP_CODING_NATIVE && !truncates)
    encode(recipe, codec);
  lp_recipe_add_coding(recipe, opcode, codec)->operands[0] = to;
}

/* Codes narrower than the lanes first become whole vectors, in a place. */
bool lp_recipe_stream(lp_recipe *recipe) {
  lp_instruction *last = &recipe->instructions[recipe->count - 1];
  const lp_locator output = last->operands[0];
  if (recipe->strip * output.step % LP_LINE_BYTES)
    return false;
  if (last->opcode == LP_OP_STORE_LANES) {
    recipe->count--;
  } else {
    last->operands[0] = (lp_locator){recipe->place_count++, 0};
    lp_recipe_add_coding(recipe, LP_OP_LOAD_LANES, NULL)->operands[0] = last->operands[0];
  }
  lp_recipe_add_coding(recipe, LP_OP_STREAM, NULL)->operands[0] = output;
  return true;
}

void lp_recipe_round(lp_recipe *recipe, const lp_codec *codec) {
  if (codec->encoding == LP_CODING_UPPER) {
    lp_recipe_add_coding(recipe, LP_OP_ROUND_UPPER, codec);
  } else if (codec->encoding == LP_CODING_HALF || codec->encoding == LP_CODING_SINGLE) {
    lp_recipe_add_coding(
        recipe, codec->encoding == LP_CODING_HALF ? LP_OP_ROUND_HALF : LP_OP_ROUND_SINGLE, codec);
  } else if (codec->encoding != LP_CODING_NATIVE) {
    encode(recipe, codec);
    decode(recipe, codec);
  }
}
