// Sets of tokens, and bitmasks. Token `t` is bit `t % 32` of word `t / 32`.
#pragma once

#include <limits>

#include "storage.hpp"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define STRUCTGEN_AVX2
#endif

namespace structgen {

using Bitmask = std::span<uint32_t>;

inline bool has_bit(const uint32_t* words, size_t token) { return words[token / 32] >> (token % 32) & 1; }
inline void set_bit(Bitmask words, Id token) { words[token / 32] |= 1u << (token % 32); }
inline void clear_bit(Bitmask words, Id token) { words[token / 32] &= ~(1u << (token % 32)); }

// Visits each bit that both have.
template <class Visit> void for_each_bit(Ids words, Ids among, Visit visit) {
    for (uint32_t index = 0; index < words.size(); ++index)
        for (uint32_t rest = words[index] & among[index]; rest; rest &= rest - 1)
            visit(index * 32 + uint32_t(std::countr_zero(rest)));
}

inline Bitmask blank_bitmask(size_t words, Arena& arena) {
    Bitmask blank = arena.allocate<uint32_t>(words);
    std::ranges::fill(blank, 0);
    return blank;
}

// A short list of tokens, or else a bitmask.
struct TokenSet {
    const uint32_t* data = nullptr;
    uint32_t size = 0;
    bool dense = false;

    static TokenSet of(Ids tokens, size_t mask_words, Arena& arena) {
        if (tokens.size() <= mask_words / 3) return {arena.copy(tokens).data(), uint32_t(tokens.size()), false};
        Bitmask words = blank_bitmask(mask_words, arena);
        for (Id token : tokens) set_bit(words, token);
        return of_words(words);
    }

    static TokenSet of_words(Ids words) { return {words.data(), uint32_t(words.size()), true}; }

    Ids items() const { return {data, size}; }

    void add_to(Bitmask words) const {
        if (dense) std::transform(data, data + size, words.begin(), words.begin(), std::bit_or<>());
        else
            for (Id token : items()) set_bit(words, token);
    }
};

constexpr float MASKED = -std::numeric_limits<float>::infinity();

// Simple enough for compilers to vectorise with the instructions that every processor of a family has.
inline void mask_blocks(float* logits, Ids words) {
    for (uint32_t word : words) {
        if (word != UINT32_MAX)
            for (unsigned bit = 0; bit < 32; ++bit) logits[bit] = word & (1u << bit) ? logits[bit] : MASKED;
        logits += 32;
    }
}

#ifdef STRUCTGEN_AVX2
// A batch of logits is larger than the processor's caches, so this reads and writes no more of it than it must.
__attribute__((target("avx2"))) inline void mask_blocks_avx2(float* logits, Ids words) {
    const __m256i to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    const __m256 masked = _mm256_set1_ps(MASKED);
    for (uint32_t word : words) {
        if (!word) {
            for (unsigned bit = 0; bit < 32; bit += 8) _mm256_storeu_ps(logits + bit, masked);
        } else if (std::popcount(word) >= 28) {
            for (uint32_t rest = ~word; rest; rest &= rest - 1) logits[std::countr_zero(rest)] = MASKED;
        } else {
            for (unsigned bit = 0; bit < 32; bit += 8) {
                __m256 keep = _mm256_castsi256_ps(_mm256_sllv_epi32(_mm256_set1_epi32(int(word >> bit)), to_sign));
                _mm256_storeu_ps(logits + bit, _mm256_blendv_ps(masked, _mm256_loadu_ps(logits + bit), keep));
            }
        }
        logits += 32;
    }
}
#endif

// Sets the logit of every token outside the mask to minus infinity, including any that the mask is too short for.
inline void apply_bitmask(std::span<float> logits, Ids words) {
    auto mask = mask_blocks;
#ifdef STRUCTGEN_AVX2
    if (__builtin_cpu_supports("avx2")) mask = mask_blocks_avx2;
#endif
    size_t blocks = std::min(words.size(), logits.size() / 32);
    mask(logits.data(), words.first(blocks));
    for (size_t token = blocks * 32; token < logits.size(); ++token)
        if (token / 32 >= words.size() || !has_bit(words.data(), token)) logits[token] = MASKED;
}

// If every token of the mask has a logit of minus infinity, gives them all `least` instead.
inline void lift_bans(std::span<float> logits, Ids words, float least) {
    auto for_all_allowed = [&](auto holds) {
        for (size_t index = 0; index < words.size(); ++index)
            for (uint32_t rest = words[index]; rest; rest &= rest - 1)
                if (size_t token = index * 32 + size_t(std::countr_zero(rest));
                    token < logits.size() && !holds(logits[token]))
                    return false;
        return true;
    };
    if (for_all_allowed([](float logit) { return logit == MASKED; }))
        for_all_allowed([&](float& logit) { return logit = least, true; });
}

// Writes the tokens of a mask in order, to room for 32 a word, and returns how many there are.
inline size_t list_tokens(Ids words, uint32_t* tokens) {
    size_t count = 0;
    for (uint32_t index = 0; index < words.size(); ++index) {
        if (words[index] == UINT32_MAX) {
            for (uint32_t bit = 0; bit < 32; ++bit) tokens[count + bit] = index * 32 + bit;
            count += 32;
        } else {
            for (uint32_t rest = words[index]; rest; rest &= rest - 1)
                tokens[count++] = index * 32 + uint32_t(std::countr_zero(rest));
        }
    }
    return count;
}

}  // namespace structgen
