/* An elementwise chain in one pass over aligned rows.
 *
 * Every thread follows the same list of orders, each on 64 bytes of registers, so the cost of
 * reading an order is spread over 8 or 16 elements. */
#include "functions.cuh"
#include "runs.cuh"
#include "terms.cuh"

namespace {

/* Rounding to odd in f32 keeps a later rounding to a narrower format right. */
template <class Wide> __device__ float narrow_to_odd(Wide wide) {
  float cut;
  if constexpr (std::is_same_v<Wide, double>)
    cut = __double2float_rz(wide);
  else if constexpr (sizeof wide == 8)
    cut = __ll2float_rz(wide);
  else
    cut = __int2float_rz(wide);
  return cast_bits<float>(cast_bits<uint32_t>(cut) | (static_cast<Wide>(cut) != wide));
}

/* Of the two roundings of an inexact value, one is odd. Upward, an exact zero has the right sign.
 */
__device__ float fuse_to_odd(float a, float b, float c) {
  float down = __fmaf_rd(a, b, c), up = __fmaf_ru(a, b, c);
  return cast_bits<uint32_t>(down) & 1 ? down : up;
}

/* Adds random bits below the last place that a narrower format keeps, and cuts the sum there. */
__device__ uint32_t dither(uint32_t word, uint32_t random, const lp_order &order) {
  constexpr uint32_t one = 1U << 23, infinity = 0xffU << 23;
  uint32_t magnitude = word & INT32_MAX, field = magnitude < one ? 1 : magnitude >> 23;
  int below_normal = static_cast<int>(order.words[0] >> 23) - static_cast<int>(field);
  int shift = 23 - order.fraction_bits + clip(below_normal, 0, 40);
  uint64_t significand = magnitude - ((field - 1) << 23);
  auto fraction = static_cast<uint32_t>(significand << 32 >> shift);
  uint32_t carry = fraction + (random << (32 - order.random_bits)) < fraction;
  uint32_t kept = shift < 24 ? ((magnitude >> shift) + carry) << shift
                             : carry * static_cast<uint32_t>(order.words[1]);
  return magnitude < infinity ? kept | (word ^ magnitude) : word;
}

/* Where a thread's elements lie in the nest. */
struct Whereabouts {
  uint32_t indices[LP_STREAM_LOOPS - 1];
  Span columns;
};

template <int run_length> struct Machine {
  static constexpr bool wide = run_length == 2;
  using Word = std::conditional_t<wide, uint64_t, uint32_t>;
  using Integer = std::make_signed_t<Word>;
  static constexpr int count = LP_STREAM_BYTES / sizeof(Word), runs = count / run_length;
  static constexpr int widest = 8 * LP_VECTOR_BYTES / run_length;
  static constexpr int parts = LP_STREAM_BYTES / LP_VECTOR_BYTES, part_length = count / parts;
  using Words = Vector<Word, count>;
  using Part = Vector<Word, part_length>;

  const lp_stream &stream;
  Whereabouts here;
  Words value;

  /* value = operation(value, argument), both read as Number. */
  template <class Number, class Operation>
  __device__ void combine(const Words &argument, Operation operation) {
#pragma unroll
    for (int i = 0; i < count; i++)
      value.at[i] = to_word<Word>(
          operation(from_word<Number>(value.at[i]), from_word<Number>(argument.at[i])));
  }

  template <class Number, class Operation> __device__ void change(Operation operation) {
    combine<Number>(value, [&](Number a, Number) { return operation(a); });
  }

  /* Integers compute in Word, which wraps, and compare in Integer. */
  template <class Number>
  using Ordered = std::conditional_t<std::is_integral_v<Number>, Integer, Number>;

  /* The first argument comes from its shelf a part at a time, as registers would not hold it. */
  template <class Number>
  __device__ void compute_triple(const lp_order &order, const Words &argument) {
    auto combine_three = [&](auto operation) {
#pragma unroll
      for (int i = 0; i < parts; i++) {
        Part first = shelved(order.first_shelf, i);
#pragma unroll
        for (int j = 0, k = i * part_length; j < part_length; j++, k++)
          value.at[k] = operation(first.at[j], value.at[k], argument.at[k]);
      }
    };
    auto fuse = [&](auto operation) {
      combine_three([&](Word a, Word b, Word c) {
        return to_word<Word>(
            operation(from_word<Number>(a), from_word<Number>(b), from_word<Number>(c)));
      });
    };
    if constexpr (std::is_integral_v<Number>) {
      if (order.term == LP_TERM_WHERE)
        return combine_three([](Word a, Word b, Word c) { return a ? b : c; });
      fuse([](Number a, Number b, Number c) { return a * b + c; });
    } else {
      if constexpr (std::is_same_v<Number, float>)
        if (order.to_odd)
          return fuse([](float a, float b, float c) { return fuse_to_odd(a, b, c); });
      fuse([](Number a, Number b, Number c) { return fma(a, b, c); });
    }
  }

  template <class Number>
  __device__ void compute_order(const lp_order &order, const Words &argument) {
    using Key = Ordered<Number>;
    if (LP_IS_COMPARISON(order.term)) {
      uint32_t table = truth_table(order.term);
      combine<Key>(argument, [&](Key a, Key b) { return Word{compare(table, a, b)}; });
    } else {
      bool greatest = order.term == LP_TERM_MAXIMUM;
      combine<Key>(argument, [&](Key a, Key b) { return extreme(greatest, a, b); });
    }
  }

  template <class Number>
  __device__ void compute_pair(const lp_order &order, const Words &argument) {
    auto in_order = [&](auto operation) {
      combine<Number>(argument, [&](Number a, Number b) {
        return operation(order.reversed ? b : a, order.reversed ? a : b);
      });
    };
    if (order.term == LP_TERM_MUL)
      combine<Number>(argument, [](Number a, Number b) { return a * b; });
    else if (order.term == LP_TERM_ADD)
      combine<Number>(argument, [](Number a, Number b) { return a + b; });
    else if (order.term == LP_TERM_FMA || order.term == LP_TERM_WHERE)
      compute_triple<Number>(order, argument);
    else if (order.term >= LP_TERM_MINIMUM)
      compute_order<Number>(order, argument);
    else if (std::is_integral_v<Number> || order.term == LP_TERM_SUB)
      in_order([](Number a, Number b) { return a - b; });
    else if (order.term == LP_TERM_DIV)
      in_order([](Number a, Number b) { return a / b; });
    else
      in_order([&](Number a, Number b) {
        return clip_gradient(a, b, word<Number>(order, 0), word<Number>(order, 1));
      });
  }

  template <class Number> static __device__ Number word(const lp_order &order, int index) {
    return from_word<Number, Word>(order.words[index]);
  }

  /* The functions are long, so a loop takes a part at a time, and rotates the registers. */
  __device__ void activate(lp_term term) {
#pragma unroll 1
    for (int part = 0; part < parts; part++) {
      float results[part_length];
#pragma unroll
      for (int i = 0; i < part_length; i++)
        results[i] = from_word<float>(value.at[i]);
      evaluate<part_length>(term, results);
#pragma unroll
      for (int i = 0; i < count; i++)
        value.at[i] = i + part_length < count ? value.at[(i + part_length) % count]
                                              : to_word<Word>(results[i % part_length]);
    }
  }

  template <class Number> __device__ void compute_single(const lp_order &order) {
    using Key = Ordered<Number>;
    auto first = word<Key>(order, 0), second = word<Key>(order, 1);
    if (order.term == LP_TERM_CLIP)
      change<Key>([&](Key a) { return clip(a, first, second); });
    else if (order.term == LP_TERM_ABS)
      change<Number>([](Number a) {
        if constexpr (std::is_integral_v<Number>)
          return static_cast<Integer>(a) < 0 ? -a : a;
        else
          return fabs(a);
      });
    else if (std::is_integral_v<Number> || order.term == LP_TERM_NEG)
      change<Number>([](Number a) { return -a; });
    else
      change<Number>([&](Number a) { return a / first; });
  }

  /* A float becomes an integer by truncation, clamped to the word's range. */
  template <class Number> __device__ void convert(const lp_order &order) {
    using From = std::conditional_t<std::is_integral_v<Number>, Integer, Number>;
    if constexpr (!std::is_same_v<From, float>) {
      if (order.to_odd)
        return change<From>([](From a) { return narrow_to_odd(a); });
      if (order.domain == LP_FLOATS)
        return change<From>([](From a) { return static_cast<float>(a); });
    }
    if constexpr (wide)
      if (order.domain == LP_DOUBLES)
        return change<From>([](From a) { return static_cast<double>(a); });
    if constexpr (!std::is_integral_v<From>) {
      if (order.to_nearest)
        change<From>([](From a) { return rint(a); });
      change<From>([](From a) { return cut_to_integer<Integer>(a); });
    }
  }

  /* Calls `use` with a number of the type that computes in the domain. */
  template <class Use> static __device__ void in_domain(int domain, Use use) {
    if (domain == LP_FLOATS)
      use(0.0F);
    else if (!wide || domain == LP_INTEGERS)
      use(Word{0});
    else if constexpr (wide)
      use(0.0);
  }

  __device__ void round(const lp_place &place) {
    if (wide && place.codec == LP_CODEC_INT32)
      return change<Word>([](Word a) { return static_cast<Integer>(static_cast<int32_t>(a)); });
    constexpr int widest_rounded = widest < 16 ? widest : 16;
    with_codec<widest_rounded, true>(place, [&](auto codec) {
#pragma unroll
      for (int i = 0; i < count; i += 2)
        codec.decode(codec.encode(value.at + i), value.at + i);
    });
  }

  /* A shelf is shared memory that only its own thread uses, so it needs no barrier. */
  static __device__ Part &shelved(int shelf, int part) {
    return shared_memory<Part>()[(shelf * parts + part) * LP_BLOCK_THREADS + threadIdx.x];
  }

  template <bool shelve> static __device__ void visit_shelf(int shelf, Words &words) {
#pragma unroll
    for (int i = 0; i < parts; i++) {
      Part part = shelve ? Part() : shelved(shelf, i);
#pragma unroll
      for (int j = 0; j < part_length; j++)
        if constexpr (shelve)
          part.at[j] = words.at[i * part_length + j];
        else
          words.at[i * part_length + j] = part.at[j];
      if constexpr (shelve)
        shelved(shelf, i) = part;
    }
  }

  __device__ bool is_broadcast(int slot) const {
    return stream.loops[LP_STREAM_LOOPS - 1].strides[slot] == 0;
  }

  __device__ Span find(int slot) const {
    Span span = here.columns;
    span.position = stream.places[slot].offset + (is_broadcast(slot) ? 0 : span.position);
    if (stream.has_rows)
#pragma unroll
      for (int i = 0; i < LP_STREAM_LOOPS - 1; i++)
        span.position += here.indices[i] * stream.loops[i].strides[slot];
    return span;
  }

  __device__ void load(int slot, Words &words) const {
    Span span = find(slot);
    if (stream.places[slot].codec == LP_CODEC_E8M0) { /* a row's scale */
      Word scale = to_word<Word>(decode_e8m0(stream.places[slot].data[span.position]));
#pragma unroll
      for (Word &word : words.at)
        word = scale;
      return;
    }
    with_codec<widest, true>(stream.places[slot], [&](auto codec) {
      load_runs<run_length, runs>(codec, stream.places[slot], span, is_broadcast(slot), words.at);
    });
  }

  __device__ void store() const {
    Span span = find(0);
    with_codec<widest, true>(stream.places[0], [&](auto codec) {
      store_runs<run_length, runs>(codec, stream.places[0], span, value.at);
    });
  }

  __device__ void obey(const lp_order &order) {
    if (order.source != LP_NO_SOURCE) {
      Words argument;
      if (order.source == LP_FROM_SLOT)
        load(order.index, argument);
      else if (order.source == LP_FROM_SHELF)
        visit_shelf<false>(order.index, argument);
      else
        argument = value;
      if (order.term == LP_TERM_COPY)
        value = argument;
      else if (!wide && order.term == LP_TERM_STOCHASTIC)
        combine<Word>(argument, [&](Word a, Word b) { return Word{dither(a, b, order)}; });
      else
        in_domain(order.domain, [&](auto type) { compute_pair<decltype(type)>(order, argument); });
    } else if (!wide && order.term >= LP_TERM_SQRT) {
      activate(static_cast<lp_term>(order.term));
    } else if (order.term != LP_TERM_COPY) {
      in_domain(order.domain, [&](auto type) { compute_single<decltype(type)>(order); });
    } else if (order.former_domain != order.domain) {
      in_domain(order.former_domain, [&](auto type) { convert<decltype(type)>(order); });
    }
    if (order.rounding.codec != LP_CODEC_NONE)
      round(order.rounding);
    if (order.shelf >= 0)
      visit_shelf<true>(order.shelf, value);
  }
};

/* Neighbouring threads take neighbouring runs, so every access of a warp is contiguous. */
template <int run_length, int runs>
__device__ Whereabouts place_thread(const lp_stream &stream, uint32_t team) {
  Whereabouts here = {};
  uint32_t chunk = team;
  if (stream.has_rows) {
    uint32_t row = team / stream.chunks_per_row;
    chunk -= row * stream.chunks_per_row;
#pragma unroll
    for (int i = LP_STREAM_LOOPS - 2; i >= 0; i--) {
      auto length = static_cast<uint32_t>(stream.loops[i].length);
      uint32_t outer = row < length ? 0 : row / length;
      here.indices[i] = row - outer * length;
      row = outer;
    }
  }
  int team_size = 1 << stream.team_shift;
  int64_t first_run =
      (int64_t{chunk} * runs << stream.team_shift) + (threadIdx.x & (team_size - 1));
  int64_t runs_left = (stream.runs_per_row - first_run + team_size - 1) >> stream.team_shift;
  here.columns = {first_run * run_length, team_size * run_length,
                  static_cast<int>(smaller<int64_t>(runs_left, runs))};
  return here;
}

/* Runs of 16 would spill in the 64 registers that four blocks leave a thread. */
template <int run_length>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, run_length == 16 ? 3 : 4)
    stream_rows(LP_PARAMETERS(lp_stream) stream, int64_t first_block) {
  uint32_t team =
      ((first_block + blockIdx.x) * LP_BLOCK_THREADS + threadIdx.x) >> stream.team_shift;
  Machine<run_length> machine = {
      stream, place_thread<run_length, Machine<run_length>::runs>(stream, team), {}};
  if (team >= stream.teams || machine.here.columns.present <= 0)
    return;
  machine.load(stream.first_slot, machine.value);
#pragma unroll 1
  for (int i = 0; i < stream.order_count; i++)
    machine.obey(stream.orders[i]);
  machine.store();
}

} // namespace

lp_kernel lp_find_stream_kernel(int run_length, int shelves) {
  return describe_kernel(run_length == 2   ? stream_rows<2>
                         : run_length == 4 ? stream_rows<4>
                         : run_length == 8 ? stream_rows<8>
                                           : stream_rows<16>,
                         shelves * LP_STREAM_BYTES * LP_BLOCK_THREADS);
}
