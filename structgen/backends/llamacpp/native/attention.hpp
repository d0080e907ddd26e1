// Attention for x86 processors with AVX2, in the place of ggml's `FLASH_ATTN_EXT`.
//
// In a call of under 64 tokens, ggml visits the cache one cell and one head at a time, with a function call and a
// scalar exponential for each. This takes the cells in blocks, and converts each key and value once for all the heads
// that share it. Like ggml's, it reads half floats and sums in floats.
#pragma once

#include "ggml.hpp"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)  // MinGW cannot align the stack for AVX.
#include <cpuid.h>
#include <immintrin.h>

#include <bit>
#include <cmath>
#include <cstring>

#define STRUCTGEN_AVX2 __attribute__((target("avx2,fma,f16c")))

namespace structgen::attention {

using ggml::Tensor;
using Half = uint16_t;

constexpr int kBlock = 128;     // cells, whose keys and values stay in the first-level cache for the block
constexpr int kHeads = 4;       // the most whose sums fit in the registers
constexpr int kScaleParam = 8;  // a place in `op_params` that `CustomParams` leaves free
constexpr Half kMasked = 0xFC00;

// The sources of a node. `cells` lists, for each slice of the tokens, the cell behind each column of the mask.
struct Inputs {
    explicit Inputs(const Tensor& node)
        : queries(node.sources[0]),
          keys(node.sources[1]),
          values(node.sources[2]),
          mask(node.sources[3]),
          cells(node.sources[5]) {}

    int64_t sharing() const { return queries->size[2] / keys->size[2]; }
    int64_t groups() const { return (sharing() + kHeads - 1) / kHeads; }
    int64_t tasks() const { return queries->size[1] * groups() * keys->size[2] * queries->size[3]; }

    const Tensor *queries, *keys, *values, *mask, *cells;
};

// Up to `kBlock` cells that one token may see.
struct Block {
    int count = 0;
    const Half *keys[kBlock], *values[kBlock];
    alignas(32) Half biases[kBlock];
    alignas(32) float weights[kHeads][kBlock];
};

STRUCTGEN_AVX2 inline __m256 load(const Half* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

// For x <= 0. It splits off a power of two, and takes the Taylor series of the rest. A NaN stays one.
STRUCTGEN_AVX2 inline __m256 exponential(__m256 x) {
    const __m256 vanishes = _mm256_cmp_ps(x, _mm256_set1_ps(-60), _CMP_LT_OQ);  // before products turn denormal
    const __m256 n = _mm256_round_ps(x * 1.44269504f, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    const __m256 rest = x - n * 0.693359375f + n * 2.12194440e-4f;
    __m256 series = _mm256_set1_ps(1.f / 720);
    for (float term : {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1.f, 1.f}) {
        series = _mm256_fmadd_ps(series, rest, _mm256_set1_ps(term));
    }
    const __m256i power = _mm256_slli_epi32(_mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(127)), 23);
    return _mm256_andnot_ps(vanishes, series * _mm256_castsi256_ps(power));
}

// The sums of four vectors.
STRUCTGEN_AVX2 inline __m128 sums_of(const __m256* parts) {
    const __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(parts[0], parts[1]), _mm256_hadd_ps(parts[2], parts[3]));
    return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
}

// One token's softmax over the blocks so far, for `heads` heads that share their keys and values.
template <int heads> struct Softmax {
    const float* queries[heads];
    float* outputs[heads];
    float highest[heads], total[heads];
    int64_t key_width, value_width;
    float scale;

    STRUCTGEN_AVX2 void add(Block& block) {
        for (; block.count % 8; ++block.count) {
            block.keys[block.count] = block.keys[0], block.values[block.count] = block.values[0];
            block.biases[block.count] = kMasked;
        }
        score(block);
        for (int head = 0; head < heads; ++head) weigh(block, head);
        mix(block);
        block.count = 0;
    }

    STRUCTGEN_AVX2 void score(Block& block) const {
        for (int cell = 0; cell < block.count; cell += 2) {
            __m256 first[kHeads] = {}, second[kHeads] = {};
            for (int64_t at = 0; at < key_width; at += 8) {
                const __m256 a = load(block.keys[cell] + at), b = load(block.keys[cell + 1] + at);
                for (int head = 0; head < heads; ++head) {
                    const __m256 query = _mm256_loadu_ps(queries[head] + at);
                    first[head] = _mm256_fmadd_ps(query, a, first[head]);
                    second[head] = _mm256_fmadd_ps(query, b, second[head]);
                }
            }
            const __m128 a = sums_of(first), b = sums_of(second);
            for (int head = 0; head < heads; ++head) {
                block.weights[head][cell] = a[head], block.weights[head][cell + 1] = b[head];
            }
        }
    }

    // Turns scores into weights relative to the highest so far, and rescales what earlier blocks have summed.
    STRUCTGEN_AVX2 void weigh(Block& block, int head) {
        float* weights = block.weights[head];
        __m256 most = _mm256_set1_ps(highest[head]), sum = {};
        for (int cell = 0; cell < block.count; cell += 8) {
            const __m256 scores = _mm256_load_ps(weights + cell) * scale + load(block.biases + cell);
            _mm256_store_ps(weights + cell, scores);
            most = _mm256_max_ps(most, scores);
        }
        float top = most[0];
        for (int lane = 1; lane < 8; ++lane) top = std::max(top, most[lane]);
        for (int cell = 0; cell < block.count; cell += 8) {
            const __m256 weight = exponential(_mm256_load_ps(weights + cell) - top);
            _mm256_store_ps(weights + cell, weight);
            sum += weight;
        }
        if (top > highest[head]) rescale(head, std::exp(highest[head] - top));
        highest[head] = top;
        for (int lane = 0; lane < 8; ++lane) total[head] += sum[lane];
    }

    STRUCTGEN_AVX2 void mix(const Block& block) const {
        for (int64_t at = 0; at < value_width; at += 16) {
            __m256 low[heads] = {}, high[heads] = {};
            for (int cell = 0; cell < block.count; ++cell) {
                const __m256 a = load(block.values[cell] + at), b = load(block.values[cell] + at + 8);
                for (int head = 0; head < heads; ++head) {
                    const __m256 weight = _mm256_set1_ps(block.weights[head][cell]);
                    low[head] = _mm256_fmadd_ps(weight, a, low[head]);
                    high[head] = _mm256_fmadd_ps(weight, b, high[head]);
                }
            }
            for (int head = 0; head < heads; ++head) {
                float* output = outputs[head] + at;
                _mm256_storeu_ps(output, _mm256_loadu_ps(output) + low[head]);
                _mm256_storeu_ps(output + 8, _mm256_loadu_ps(output + 8) + high[head]);
            }
        }
    }

    STRUCTGEN_AVX2 void rescale(int head, float factor) {
        total[head] *= factor;
        for (int64_t at = 0; at < value_width; at += 8) {
            _mm256_storeu_ps(outputs[head] + at, _mm256_loadu_ps(outputs[head] + at) * factor);
        }
    }
};

template <int heads> STRUCTGEN_AVX2 void attend(const Tensor& node, int64_t token, int64_t first_head, int64_t slice) {
    const Inputs in(node);
    Softmax<heads> softmax;
    softmax.key_width = in.keys->size[0], softmax.value_width = in.values->size[0];
    softmax.scale = std::bit_cast<float>(node.op_params[kScaleParam]);
    for (int head = 0; head < heads; ++head) {
        softmax.queries[head] = in.queries->row<float>(token, first_head + head, slice);
        softmax.outputs[head] = node.row<float>(first_head + head, token, slice);
        softmax.highest[head] = -INFINITY, softmax.total[head] = 0;
        std::fill_n(softmax.outputs[head], softmax.value_width, 0.f);
    }
    const int64_t shared = first_head / in.sharing(), stream = slice / (in.queries->size[3] / in.keys->size[3]);
    const Half *keys = in.keys->row<Half>(0, shared, stream), *values = in.values->row<Half>(0, shared, stream);
    const size_t key_stride = in.keys->stride[1] / sizeof(Half), value_stride = in.values->stride[1] / sizeof(Half);
    const Half* mask = in.mask->row<Half>(token, 0, slice % in.mask->size[3]);
    const int32_t* cells = in.cells ? in.cells->row<int32_t>(slice) : nullptr;
    Block block;
    for (int64_t start = 0; start < in.mask->size[0]; start += 16) {
        const __m256i columns = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(mask + start));
        const __m256i masked = _mm256_cmpeq_epi16(columns, _mm256_set1_epi16(static_cast<int16_t>(kMasked)));
        // Each column gives two bits.
        for (uint32_t seen = ~_mm256_movemask_epi8(masked) & 0x55555555u; seen; seen &= seen - 1) {
            const int64_t column = start + std::countr_zero(seen) / 2, cell = cells ? cells[column] : column;
            if (cell < 0) continue;
            block.keys[block.count] = keys + cell * key_stride,
            block.values[block.count] = values + cell * value_stride;
            block.biases[block.count] = mask[column];
            if (++block.count == kBlock) softmax.add(block);
        }
    }
    if (block.count) softmax.add(block);
    for (int head = 0; head < heads; ++head) {
        if (softmax.total[head] != 0) softmax.rescale(head, 1 / softmax.total[head]);
    }
}

// Tokens vary fastest, so that a thread stays with one head's keys and values, and gets early and late tokens alike.
inline void run(Tensor* node, int thread, int threads, void*) {
    static constexpr decltype(&attend<1>) by_heads[kHeads] = {attend<1>, attend<2>, attend<3>, attend<4>};
    const Inputs in(*node);
    const int64_t tokens = in.queries->size[1], sharing = in.sharing(), groups = in.groups();
    for (int64_t task = thread; task < in.tasks(); task += threads) {
        const int64_t group = task / tokens % groups, rest = task / tokens / groups;
        const int64_t first = sharing * group / groups, end = sharing * (group + 1) / groups;
        const int64_t shared = rest % in.keys->size[2], slice = rest / in.keys->size[2];
        by_heads[end - first - 1](*node, task % tokens, shared * sharing + first, slice);
    }
}

inline bool has_instructions() {
    unsigned a, b, c, d;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &a, &b, &c, &d) &&
           (c & bit_F16C);
}

// Whether the node is plain attention: no ALiBi, soft cap or sinks, and nothing that a later ggml may add.
inline bool is_plain(const Tensor& node) {
    const Inputs in(node);
    const auto is_set = [](const Tensor* source) { return source != nullptr; };
    if (node.op_params[1] || node.op_params[2] || node.has_params_from(4) || node.sources[4] || !in.mask) return false;
    if (std::any_of(node.sources + 6, std::end(node.sources), is_set)) return false;
    const Tensor &queries = *in.queries, &keys = *in.keys, &values = *in.values, &mask = *in.mask;
    const bool has_types = node.type == ggml::kF32 && queries.type == ggml::kF32 && keys.type == ggml::kF16 &&
                           values.type == ggml::kF16 && mask.type == ggml::kF16 &&
                           (!in.cells || in.cells->type == ggml::kI32);
    const bool has_shapes = keys.size[0] % 8 == 0 && values.size[0] % 16 == 0 && keys.size[2] == values.size[2] &&
                            keys.size[3] == values.size[3] && queries.size[2] % keys.size[2] == 0 &&
                            mask.size[0] % 16 == 0 && mask.size[2] == 1 &&
                            mask.size[0] == (in.cells ? in.cells->size[0] : keys.size[1]);
    return has_types && has_shapes;
}

// From 64 tokens on, ggml shares each key among tokens. That is faster than sharing it among one or two heads, and ggml
// can use wider vectors too. ggml also has work for more threads, which outweighs its slowness if most would be idle.
inline bool is_faster(const Inputs& in, int threads) {
    const bool suits_many_tokens = in.sharing() >= 3 && !__builtin_cpu_supports("avx512f");
    return (in.queries->size[1] < 64 || suits_many_tokens) && in.tasks() * 4 >= threads;
}

// Makes an attention node run `run`, if that computes the same in less time.
inline bool take_over(Tensor& node, const ggml::Library& library, int threads) {
    static const bool can_run = has_instructions();
    if (!can_run || !is_plain(node) || !is_faster(Inputs(node), threads)) return false;
    const ggml::CustomParams params{run, -1, nullptr};
    static_assert(sizeof params <= kScaleParam * sizeof(int32_t));
    node.op_params[kScaleParam] = node.op_params[0];
    std::memcpy(node.op_params, &params, sizeof params);
    node.op = library.custom;
    return true;
}

}  // namespace structgen::attention

#else

namespace structgen::attention {

inline bool take_over(ggml::Tensor&, const ggml::Library&, int) { return false; }

}  // namespace structgen::attention

#endif
