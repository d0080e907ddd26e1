// The masks of many matchers in one call. The caller holds their vocabulary's mutex.
#pragma once

#include <atomic>
#include <system_error>
#include <thread>

#include "matcher.hpp"

namespace structgen {

// Calls `work`, which must not throw, with each index below `count`, on up to `threads` threads.
template <class Work> void in_parallel(size_t count, size_t threads, Work work) {
    std::atomic<size_t> next = 0;
    auto serve = [&] {
        for (size_t index; (index = next++) < count;) work(index);
    };
    std::vector<std::thread> others;
    others.reserve(std::min(threads, count));
    try {
        while (others.size() + 1 < std::min(threads, count)) others.emplace_back(serve);
    } catch (const std::system_error&) {  // The system has no more threads, so those that started do it all.
    }
    serve();
    for (std::thread& other : others) other.join();
}

// Planning a mask may add to the caches, so plans are made in turn. Writing a row only reads them, so rows are written
// side by side. A null matcher allows every token.
inline void fill_batch(std::span<Matcher* const> matchers, Bitmask words, size_t width, size_t threads) {
    size_t written = 0;
    auto write_until = [&](size_t end) {
        in_parallel(end - written, threads, [&](size_t index) {
            Bitmask row = words.subspan((written + index) * width, width);
            if (const Matcher* matcher = matchers[written + index]) matcher->write(row);
            else std::ranges::fill(row, UINT32_MAX);
        });
        written = end;
    };
    for (size_t index = 0; index < matchers.size(); ++index) {
        if (!matchers[index]) continue;
        if (matchers[index]->vocabulary().is_full()) write_until(index);  // The next plan will empty the caches.
        matchers[index]->plan();
    }
    write_until(matchers.size());
}

// If each of `sequences` is its own in `last` and one token that its matcher allows, the matchers read those tokens.
// After an end token, any other is padding, and counts as that one again.
inline bool consume_batch(std::span<Matcher* const> matchers, std::string_view sequences, std::string_view last) {
    constexpr size_t TOKEN = sizeof(int64_t);
    size_t old = last.size() / matchers.size();
    if (sequences.size() != (old + TOKEN) * matchers.size()) return false;
    std::vector<int64_t> tokens(matchers.size());
    for (size_t index = 0; index < matchers.size(); ++index) {
        std::string_view sequence = sequences.substr(index * (old + TOKEN), old + TOKEN);
        if (!sequence.starts_with(last.substr(index * old, old))) return false;
        std::memcpy(&tokens[index], sequence.data() + old, TOKEN);
        if (matchers[index]->allows(tokens[index])) continue;
        if (!matchers[index]->is_finished()) return false;
        tokens[index] = matchers[index]->tokens().back();
    }
    for (size_t index = 0; index < matchers.size(); ++index) matchers[index]->consume(tokens[index]);
    return true;
}

}  // namespace structgen
