/* Loads, rounds and stores runs of adjacent elements, by hardware conversions where they are right.
 *
 * A value in a register is a Word: the bits of an f32 or f64, or an extended integer. */
#ifndef LPRUN_CUDA_GPU_RUNS_CUH
#define LPRUN_CUDA_GPU_RUNS_CUH

#include "elements.cuh"

template <class Number, class Word> LP_INLINE Number from_word(Word word) {
  if constexpr (std::is_same_v<Number, float>)
    return cast_bits<float>(static_cast<uint32_t>(word));
  else
    return cast_bits<Number>(word);
}

template <class Word, class Number> LP_INLINE Word to_word(Number number) {
  if constexpr (std::is_same_v<Number, float>)
    return cast_bits<uint32_t>(number);
  else
    return cast_bits<Word>(number);
}

/* A codec of 16 bits or fewer converts two elements at once, the first in the low bits. */

template <lp_codec codec> struct HalfCodec {
  static constexpr int bits = 16;

  template <class Word> __device__ uint32_t encode(const Word *pair) const {
    return narrow_pair<codec>(from_word<float>(pair[0]), from_word<float>(pair[1]));
  }

  template <class Word> __device__ void decode(uint32_t codes, Word *pair) const {
    bool f16 = codec == LP_CODEC_F16;
    pair[0] = f16 ? to_word<Word>(widen_f16(codes)) : codes << 16;
    pair[1] = f16 ? to_word<Word>(widen_f16(codes >> 16)) : codes & 0xffff0000;
  }
};

/* The hardware only saturates. One code further lies what overflow gives otherwise. */
template <lp_codec codec> struct Fp8Codec {
  static constexpr int bits = 8;
  float overflow; /* the least magnitude that overflows; NaN, which none reaches, to saturate */

  __device__ explicit Fp8Codec(const lp_coding &coding)
      : overflow(coding.saturate          ? NAN
                 : codec == LP_CODEC_E4M3 ? 0x1.d00002p8F
                                          : 61440.0F) {}

  template <class Word> __device__ uint32_t encode(const Word *pair) const {
    float low = from_word<float>(pair[0]), high = from_word<float>(pair[1]);
    uint32_t codes = narrow_pair<codec>(low, high);
    if (fabsf(low) >= overflow)
      codes += 1;
    if (fabsf(high) >= overflow)
      codes += 0x100;
    return codes;
  }

  template <class Word> __device__ void decode(uint32_t codes, Word *pair) const {
    HalfCodec<LP_CODEC_F16>().decode(widen_fp8_pair<codec>(codes), pair);
  }
};

/* Builds a pair's conversions from those of one element. */
template <class Single> struct PairCodec : Single {
  using Single::Single;

  template <class Word> __device__ uint32_t encode(const Word *pair) const {
    return this->encode_one(pair[0]) | this->encode_one(pair[1]) << Single::bits;
  }

  template <class Word> __device__ void decode(uint32_t codes, Word *pair) const {
    constexpr uint32_t mask = (1U << Single::bits) - 1;
    pair[0] = this->template decode_one<Word>(codes & mask);
    pair[1] = this->template decode_one<Word>(codes >> Single::bits & mask);
  }
};

/* A signed float whose range lies well inside f32's, with its format as data. */
template <int width> struct SmallFloat {
  static constexpr int bits = width;
  static constexpr uint32_t sign_bit = 1U << (bits - 1);
  uint32_t dropped_bits, rebias, largest, overflow_code, nan_code, infinity_code;
  bool fnuz;

  __device__ explicit SmallFloat(const lp_coding &coding)
      : dropped_bits(23 - coding.fraction_bits), rebias((127 - coding.bias) << 23),
        largest(coding.largest), overflow_code(lp_find_overflow_code(&coding)),
        nan_code(lp_find_nan_code(&coding)),
        infinity_code(coding.specials == LP_SPECIALS_IEEE ? largest + 1 : UINT32_MAX),
        fnuz(coding.specials == LP_SPECIALS_FNUZ) {}

  /* A subnormal is rounded by adding a number whose last place is the format's least step. */
  __device__ uint32_t encode_one(uint32_t word) const {
    uint32_t magnitude = word & 0x7fffffff, least_normal = rebias + (1U << 23);
    uint32_t anchor = least_normal + (dropped_bits << 23), shifted = magnitude - rebias;
    float anchored = cast_bits<float>(magnitude) + cast_bits<float>(anchor);
    uint32_t nudge = (1U << (dropped_bits - 1)) - 1 + (shifted >> dropped_bits & 1);
    uint32_t code = magnitude < least_normal ? cast_bits<uint32_t>(anchored) - anchor
                                             : (shifted + nudge) >> dropped_bits;
    code = magnitude > 0x7f800000 ? nan_code : smaller(code, overflow_code);
    return fnuz && code == 0 ? 0 : code | (word >> (32 - bits) & sign_bit);
  }

  template <class Word> __device__ Word decode_one(uint32_t code) const {
    uint32_t magnitude = code & (sign_bit - 1);
    float value =
        cast_bits<float>(magnitude << dropped_bits) * cast_bits<float>(rebias + (127U << 23));
    float special = magnitude == infinity_code ? INFINITY : NAN;
    bool is_special = (magnitude > largest) | (code == nan_code && fnuz); /* without a branch */
    value = is_special ? special : value;
    return cast_bits<uint32_t>(value) | (code & sign_bit) << (32 - bits);
  }
};

template <int width> struct SmallInteger {
  static constexpr int bits = width;
  uint32_t sign_bit;

  __device__ explicit SmallInteger(const lp_coding &coding)
      : sign_bit(coding.kind == LP_SIGNED ? 1U << (bits - 1) : 0) {}

  __device__ uint32_t encode_one(uint32_t word) const { return word & ((1U << bits) - 1); }

  template <class Word> __device__ Word decode_one(uint32_t code) const {
    return static_cast<Word>(code ^ sign_bit) - sign_bit;
  }
};

/* Elements that a register holds as they are stored. */
template <class Stored> struct RawCodec {
  static constexpr int bits = 8 * sizeof(Stored);
  using Element = Stored;
};

/* Calls `use` with the place's codec, which must lie within the limits. */
template <int widest, bool integers, class Use>
LP_INLINE void with_codec(const lp_place &place, Use use) {
  auto offer = [&](auto codec) {
    if constexpr (decltype(codec)::bits <= widest)
      use(codec);
    else
      __builtin_unreachable();
  };
  const lp_coding &coding = place.coding;
  switch (place.codec) {
  case LP_CODEC_F32: return offer(RawCodec<int32_t>());
  case LP_CODEC_F16: return offer(HalfCodec<LP_CODEC_F16>());
  case LP_CODEC_BF16: return offer(HalfCodec<LP_CODEC_BF16>());
  case LP_CODEC_E4M3: return offer(Fp8Codec<LP_CODEC_E4M3>(coding));
  case LP_CODEC_E5M2: return offer(Fp8Codec<LP_CODEC_E5M2>(coding));
  case LP_CODEC_FLOAT8: return offer(PairCodec<SmallFloat<8>>(coding));
  case LP_CODEC_FLOAT4: return offer(PairCodec<SmallFloat<4>>(coding));
  default: break;
  }
  if constexpr (integers) {
    switch (place.codec) {
    case LP_CODEC_INT4: return offer(PairCodec<SmallInteger<4>>(coding));
    case LP_CODEC_INT8: return offer(PairCodec<SmallInteger<8>>(coding));
    case LP_CODEC_INT16: return offer(PairCodec<SmallInteger<16>>(coding));
    case LP_CODEC_INT32: return offer(RawCodec<int32_t>());
    default: return offer(RawCodec<int64_t>());
    }
  }
  __builtin_unreachable();
}

/* `length` elements as they lie in memory. */
template <class Codec, int length, bool raw = (Codec::bits >= 32)> struct Run;

template <class Codec, int length> struct Run<Codec, length, true> {
  Vector<typename Codec::Element, length> codes;

  __device__ void fill(uint64_t code) {
#pragma unroll
    for (auto &element : codes.at)
      element = code;
  }

  template <class Word> __device__ void decode(const Codec &, Word *values) const {
#pragma unroll
    for (int i = 0; i < length; i++)
      values[i] = static_cast<std::make_signed_t<Word>>(codes.at[i]);
  }

  template <class Word> __device__ void encode(const Codec &, const Word *values) {
#pragma unroll
    for (int i = 0; i < length; i++)
      codes.at[i] = values[i];
  }
};

template <class Codec, int length> struct Run<Codec, length, false> {
  static constexpr int bytes = length * Codec::bits / 8, pair_bits = 2 * Codec::bits;
  using Unit =
      std::conditional_t<bytes == 1, uint8_t, std::conditional_t<bytes == 2, uint16_t, uint32_t>>;
  Vector<Unit, bytes / sizeof(Unit)> codes;

  __device__ void fill(uint64_t code) {
#pragma unroll
    for (auto &unit : codes.at)
      unit = static_cast<uint32_t>(code) * (UINT32_MAX / ((1U << Codec::bits) - 1));
  }

  template <class Word> __device__ void decode(const Codec &codec, Word *values) const {
#pragma unroll
    for (int i = 0; i < length / 2; i++)
      codec.decode(codes.at[i * pair_bits / 32] >> i * pair_bits % 32, values + 2 * i);
  }

  template <class Word> __device__ void encode(const Codec &codec, const Word *values) {
    codes = {};
#pragma unroll
    for (int i = 0; i < length / 2; i++)
      codes.at[i * pair_bits / 32] += codec.encode(values + 2 * i) << i * pair_bits % 32;
  }
};

/* `count` runs at `spacing` elements apart, of which only the first `present` exist. */
struct Span {
  int64_t position;
  int spacing, present;
};

/* All loads start before any is decoded. A broadcast repeats one element. */
template <int length, int count, class Codec, class Word>
LP_INLINE void load_runs(const Codec &codec, const lp_place &place, Span span, bool broadcast,
                         Word *values) {
  using Loaded = Run<Codec, length>;
  Loaded runs[count] = {};
  if (broadcast) {
    uint64_t code = lp_load_code(place.data, Codec::bits, span.position);
#pragma unroll
    for (Loaded &run : runs)
      run.fill(code);
  } else {
    uint8_t *first = place.data + (span.position * Codec::bits >> 3);
#pragma unroll
    for (int i = 0; i < count; i++)
      if (i < span.present)
        runs[i] = aligned<Loaded>(first + (i * span.spacing * Codec::bits >> 3));
  }
#pragma unroll
  for (int i = 0; i < count; i++)
    runs[i].decode(codec, values + i * length);
}

template <int length, int count, class Codec, class Word>
LP_INLINE void store_runs(const Codec &codec, const lp_place &place, Span span,
                          const Word *values) {
  uint8_t *first = place.data + (span.position * Codec::bits >> 3);
#pragma unroll
  for (int i = 0; i < count; i++) {
    Run<Codec, length> run;
    run.encode(codec, values + i * length);
    if (i < span.present)
      aligned<decltype(run)>(first + (i * span.spacing * Codec::bits >> 3)) = run;
  }
}

/* A run of floats in any f32 codec, or one element of any float format. */
template <class Real, int length>
LP_INLINE void load_reals(const lp_place &place, int64_t position, bool broadcast,
                          Real (&values)[length]) {
  if constexpr (length == 1) {
    values[0] = load_real<Real>(place, position);
  } else {
    uint32_t words[length] = {};
    with_codec<32, false>(place, [&](auto codec) {
      load_runs<length, 1>(codec, place, {position, 0, 1}, broadcast, words);
    });
#pragma unroll
    for (int i = 0; i < length; i++)
      values[i] = from_word<float>(words[i]);
  }
}

template <class Real, int length>
LP_INLINE void store_reals(const lp_place &place, int64_t position, const Real (&values)[length]) {
  if constexpr (length == 1) {
    store_real(place, position, values[0]);
  } else {
    uint32_t words[length];
#pragma unroll
    for (int i = 0; i < length; i++)
      words[i] = to_word<uint32_t>(values[i]);
    with_codec<32, false>(place, [&](auto codec) {
      store_runs<length, 1>(codec, place, {position, 0, 1}, words);
    });
  }
}

#endif
