/* Finds, loads and stores single elements of any format. Every kernel starts from here. */
#ifndef LPRUN_CUDA_GPU_ELEMENTS_CUH
#define LPRUN_CUDA_GPU_ELEMENTS_CUH

#ifdef __CUDACC__
#include "ptx.cuh"
#else
#include "cuda/shim/intrinsics.h"
#endif

#include <type_traits>

template <class Parameters>
static lp_kernel describe_kernel(void (*function)(Parameters, int64_t), int shared_bytes,
                                 int threads = LP_BLOCK_THREADS) {
  return {reinterpret_cast<const void *>(function), threads, shared_bytes};
}

template <class To, class From> LP_INLINE To cast_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class Type> LP_INLINE Type smaller(Type a, Type b) { return a < b ? a : b; }

/* Elements that move in one access, or in several of 16 bytes. */
template <class Element, int count>
struct alignas(sizeof(Element) * count < 16 ? sizeof(Element) * count : 16) Vector {
  Element at[count];
};

/* Moves the positions of consecutive slots to a point of a nest's first `loops` loops. */
template <int count>
LP_INLINE void locate(int64_t (&positions)[count], const lp_nest &nest, int loops, int first_slot,
                      uint64_t point) {
#pragma unroll 1
  for (int i = loops - 1; i >= 0; i--) {
    const lp_loop &loop = nest.loops[i];
    uint64_t outer = i ? point / loop.length : 0;
    auto index = static_cast<int64_t>(point - outer * loop.length);
#pragma unroll
    for (int slot = 0; slot < count; slot++)
      positions[slot] += index * loop.strides[first_slot + slot];
    point = outer;
  }
}

LP_INLINE int64_t locate(const lp_place &place, const lp_nest &nest, int loops, int slot,
                         uint64_t point) {
  int64_t position[1] = {place.offset};
  locate(position, nest, loops, slot, point);
  return position[0];
}

/* The position must be that of a whole byte. */
LP_INLINE uint8_t *address_of(const lp_place &place, int64_t position) {
  return place.data + (position * place.coding.bits >> 3);
}

LP_INLINE uint64_t load_code(const lp_place &place, int64_t position) {
  return lp_load_code(place.data, place.coding.bits, position);
}

/* Packed elements share words with other threads' elements, so their bits change atomically. */
LP_INLINE void store_code(const lp_place &place, int64_t position, uint64_t code) {
  int bits = place.coding.bits;
  if (bits >= 8) {
    lp_store_code(place.data, bits, position, code);
    return;
  }
  unsigned *word = reinterpret_cast<unsigned *>(place.data) + (position * bits >> 5);
  int shift = static_cast<int>(position * bits & 31);
  for (uint64_t mask = lp_mask_bits(bits) << shift, value = code << shift; mask;
       mask >>= 32, value >>= 32, word++) {
    atomicAnd(word, ~static_cast<unsigned>(mask));
    atomicOr(word, static_cast<unsigned>(value));
  }
}

/* A kernel's own records, in scratch. */
template <class Record> LP_INLINE Record load_record(const lp_place &place, int64_t position) {
  return aligned<Record>(place.data + position * sizeof(Record));
}

template <class Record>
LP_INLINE void store_record(const lp_place &place, int64_t position, Record record) {
  aligned<Record>(place.data + position * sizeof(Record)) = record;
}

/* 0 for an unsigned format. With this bit flipped, codes are in the order of their values. */
LP_INLINE uint64_t sign_bit_of(const lp_coding &integers) {
  return integers.kind == LP_SIGNED ? integers.largest + 1 : 0;
}

/* An integer's code, extended to 64 bits. */
LP_INLINE uint64_t extend_integer(const lp_coding &coding, uint64_t code) {
  uint64_t sign = sign_bit_of(coding);
  return (code ^ sign) - sign;
}

LP_INLINE float decode_e8m0(uint32_t code) {
  return code == 0xff ? NAN : cast_bits<float>(code ? code << 23 : 1U << 22);
}

/* The general conversions are long, so unrolled loops call them. */
[[maybe_unused]] static __device__ __noinline__ double decode_any(const lp_place &place,
                                                                  uint64_t code) {
  if (place.coding.kind != LP_FLOAT) /* a narrow factor of a scaled product */
    return static_cast<int32_t>(extend_integer(place.coding, code));
  return lp_decode_real(&place.coding, code);
}

[[maybe_unused]] static __device__ __noinline__ void store_any(const lp_place &place,
                                                               int64_t position, double value) {
  store_code(place, position, lp_encode_real(&place.coding, value));
}

template <class Real> LP_INLINE Real decode_real(const lp_place &place, uint64_t code) {
  if (place.codec == LP_CODEC_F32)
    return cast_bits<float>(static_cast<uint32_t>(code));
  if (place.codec == LP_CODEC_F16)
    return widen_f16(static_cast<uint16_t>(code));
  if (place.codec == LP_CODEC_BF16)
    return cast_bits<float>(static_cast<uint32_t>(code) << 16);
  if (std::is_same_v<Real, double> && place.codec == LP_CODEC_RAW64)
    return cast_bits<double>(code);
  return decode_any(place, code);
}

template <class Real> LP_INLINE Real load_real(const lp_place &place, int64_t position) {
  return decode_real<Real>(place, load_code(place, position));
}

/* An f32 scalar, which is 1 if it is left out. */
LP_INLINE float load_factor(const lp_place &place) {
  return place.data ? load_record<float>(place, place.offset) : 1;
}

LP_INLINE void store_real(const lp_place &place, int64_t position, float value) {
  if (place.codec == LP_CODEC_F32)
    lp_store_code(place.data, 32, position, cast_bits<uint32_t>(value));
  else if (place.codec == LP_CODEC_F16)
    lp_store_code(place.data, 16, position, narrow_pair<LP_CODEC_F16>(value, 0));
  else if (place.codec == LP_CODEC_BF16)
    lp_store_code(place.data, 16, position, narrow_pair<LP_CODEC_BF16>(value, 0));
  else
    store_any(place, position, value);
}

LP_INLINE void store_real(const lp_place &place, int64_t position, double value) {
  if (place.codec == LP_CODEC_RAW64)
    lp_store_code(place.data, 64, position, cast_bits<uint64_t>(value));
  else
    store_any(place, position, value);
}

#endif
