/* An elementwise chain in one pass over aligned rows.
 *
 * Every thread follows the same list of orders, each on 64 bytes of registers, so the cost of
 * reading an order is spread over 8 or 16 elements. */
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
  using Words = Vector<Word, count>;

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

  /* Integers compute in Word, which wraps, and compare in Integer. */
  template <class Number> __device__ void compute_single(const lp_order &order) {
    using Ordered = std::conditional_t<std::is_integral_v<Number>, Integer, Number>;
    auto first = word<Ordered>(order, 0), second = word<Ordered>(order, 1);
    if (order.term == LP_TERM_CLIP)
      change<Ordered>([&](Ordered a) { return clip(a, first, second); });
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
    if constexpr (std::is_same_v<From, double>)
      change<From>([](From a) { return __double2ll_rz(a); });
    else if constexpr (std::is_same_v<From, float> && wide)
      change<From>([](From a) { return __float2ll_rz(a); });
    else if constexpr (std::is_same_v<From, float>)
      change<From>([](From a) { return __float2int_rz(a); });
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
    with_codec < widest<16 ? widest : 16, true>(
                     place,
                     [&](auto codec) {
#pragma unroll
                       for (int i = 0; i < count; i += 2)
                         codec.decode(codec.encode(value.at + i), value.at + i);
                     });
  }

  /* A shelf is shared memory that only its own thread uses, so it needs no barrier. */
  template <bool shelve> static __device__ void visit_shelf(int shelf, Words &words) {
    constexpr int parts = LP_STREAM_BYTES / LP_VECTOR_BYTES, length = count / parts;
    using Part = Vector<Word, length>;
    Part *shelved = shared_memory<Part>() + shelf * parts * LP_BLOCK_THREADS + threadIdx.x;
#pragma unroll
    for (int i = 0; i < parts; i++, shelved += LP_BLOCK_THREADS) {
      Part part = shelve ? Part() : *shelved;
#pragma unroll
      for (int j = 0; j < length; j++)
        if constexpr (shelve)
          part.at[j] = words.at[i * length + j];
        else
          words.at[i * length + j] = part.at[j];
      if constexpr (shelve)
        *shelved = part;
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
      else
        in_domain(order.domain, [&](auto type) { compute_pair<decltype(type)>(order, argument); });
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

template <int run_length>
__global__ void __launch_bounds__(LP_BLOCK_THREADS, 4)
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
