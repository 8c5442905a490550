/* Teams of threads that share the terms of one output, and meet in a fixed tree. */
#ifndef LPRUN_CUDA_GPU_TEAMS_CUH
#define LPRUN_CUDA_GPU_TEAMS_CUH

#include "elements.cuh"

/* The value held by the thread whose index differs by `distance`, a power of two. */
template <class Value> LP_INLINE Value exchange(Value value, int distance) {
  static_assert(sizeof(Value) <= LP_EXCHANGE_BYTES);
  if (distance < 32) {
    auto words = cast_bits<Vector<uint32_t, sizeof(Value) / 4>>(value);
#pragma unroll
    for (uint32_t &word : words.at)
      word = __shfl_xor_sync(UINT32_MAX, word, distance);
    return cast_bits<Value>(words);
  }
  Value *values = shared_memory<Value>();
  values[threadIdx.x] = value;
  __syncthreads();
  Value other = values[threadIdx.x ^ distance];
  __syncthreads();
  return other;
}

/* One thread's part of the work. A thread past the last output has no terms. */
template <int slots> struct Member {
  using Positions = int64_t[slots];
  const lp_teams &teams;
  int lane;
  int64_t piece;
  bool has_output;
  Positions origin; /* of the output's first term */

  __device__ Member(const lp_teams &shared, const lp_place *places, int64_t block) : teams(shared) {
    int team_shift = LP_BLOCK_SHIFT - teams.lane_shift;
    lane = threadIdx.x >> lane_spacing() & ((1 << teams.lane_shift) - 1);
    int team = threadIdx.x >> (teams.adjacent_lanes ? teams.lane_shift : 0);
    int64_t group = teams.pieces == 1 ? block : block / teams.pieces;
    int64_t output = (group << team_shift) + (team & ((1 << team_shift) - 1));
    piece = block - group * teams.pieces;
    has_output = output < teams.outputs;
#pragma unroll
    for (int slot = 0; slot < slots; slot++)
      origin[slot] = places[slot].offset;
    if (has_output)
      locate(origin, teams.outer, teams.outer.count, 0, output);
  }

  __device__ int lane_spacing() const {
    return teams.adjacent_lanes ? 0 : LP_BLOCK_SHIFT - teams.lane_shift;
  }

  __device__ bool leads() const { return has_output && lane == 0; }

  /* Calls visit(positions, number) for each of this thread's terms, in order. */
  template <class Visit> __device__ void walk(Visit visit) const {
    int64_t end = has_output ? smaller(teams.terms, (piece + 1) * teams.piece_length) : 0;
#pragma unroll 1
    for (int64_t term = piece * teams.piece_length + lane; term < end;
         term += 1 << teams.lane_shift) {
      Positions at;
#pragma unroll
      for (int slot = 0; slot < slots; slot++)
        at[slot] = origin[slot];
      locate(at, teams.summed, teams.summed.count, 0, term);
      visit(at, term);
    }
  }

  /* Every thread of the block must call this. If `join` commutes, a team's lanes all agree. */
  template <class Value, class Join> __device__ Value meet(Value value, Join join) const {
#pragma unroll 1
    for (int level = 0; level < teams.lane_shift; level++)
      value = join(value, exchange(value, 1 << (lane_spacing() + level)));
    return value;
  }
};

template <class Parameters>
static lp_kernel describe_team_kernel(void (*function)(Parameters, int64_t)) {
  return describe_kernel(function, LP_BLOCK_THREADS * LP_EXCHANGE_BYTES);
}

#endif
