// What every cache is made of: ids, arenas, interners, and the meter that bounds their time and memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#ifdef STRUCTGEN_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace structgen {

using Id = uint32_t;
using Byte = uint8_t;
using Ids = std::span<const Id>;

constexpr Id NONE = UINT32_MAX;
// The length of a text that does not exist, and the upper bound of a repeat that has none.
constexpr uint32_t UNBOUNDED = UINT32_MAX;

// Lengths saturate just below UNBOUNDED, so that a huge text is never taken for an impossible one.
inline uint32_t add_lengths(uint32_t length, uint32_t other, uint32_t times = 1) {
    if (times == 0) return length;
    if (length == UNBOUNDED || other == UNBOUNDED) return UNBOUNDED;
    return uint32_t(std::min<uint64_t>(length + uint64_t(other) * times, UNBOUNDED - 1));
}

template <class T> void sort_unique(std::vector<T>& items, size_t from = 0) {
    if (items.size() - from < 2) return;
    std::sort(items.begin() + from, items.end());
    items.erase(std::unique(items.begin() + from, items.end()), items.end());
}

struct LimitExceeded : std::runtime_error {
    using runtime_error::runtime_error;
};
struct BadGrammar : std::runtime_error {
    using runtime_error::runtime_error;
};
struct BadToken : std::runtime_error {
    using runtime_error::runtime_error;
};

// Counts the bytes that one vocabulary's caches hold, and the steps that the current call has taken.
// `tick` may throw, so a cache stores a result only once it is whole.
class Meter {
public:
    size_t bytes = 0;
    // Runs now and then in a call that turns out to be long, so that the caller can let other threads go on.
    std::function<void()> on_long_call;

    // Checking a grammar should refuse quickly. Once a text is under way, a slow step is better than none.
    enum Patience : size_t { Compiling = 60'000'000, Generating = 600'000'000 };

    void restart(Patience most_steps) {
        steps_ = 0, checkpoint_ = LONG_CALL;
        most_steps_ = most_steps, most_bytes_ = bytes + MOST_GROWTH;
    }
    // Each terminal of a grammar gets the patience for compiling afresh, until together they have used up the larger.
    void renew() { most_steps_ = std::min<size_t>(steps_ + Compiling, Generating); }
    // A step takes about 10 ns.
    void tick(size_t steps = 1) {
        if ((steps_ += steps) > checkpoint_) [[unlikely]]
            pass_checkpoint();
    }

private:
    static constexpr size_t LONG_CALL = 20'000, MOST_GROWTH = 512 << 20;
    size_t steps_ = 0, checkpoint_ = LONG_CALL, most_steps_ = Compiling, most_bytes_ = MOST_GROWTH;

    void pass_checkpoint() {
        if (steps_ > most_steps_ || bytes > most_bytes_)
            throw LimitExceeded(
                "the grammar needs over " +
                (bytes > most_bytes_ ? "512 MB" : std::to_string(most_steps_ / 1'000'000) + " million steps") +
                " at one place in the text: it is too ambiguous, or it intersects patterns with very large counts");
        checkpoint_ = steps_ + LONG_CALL;
        if (on_long_call) on_long_call();
    }
};

// Memory that never moves and is freed all at once.
class Arena {
public:
    explicit Arena(Meter& meter) : meter_(meter) {}
    Arena(const Arena&) = delete;
    ~Arena() { meter_.bytes -= bytes_; }

    template <class T> std::span<T> allocate(size_t count) {
        size_t words = (count * sizeof(T) + 7) / 8 + GUARD_WORDS;
        if (words > free_.size()) {
            size_t size = std::max(words, std::clamp<size_t>(bytes_ / 16, 128, 32768));
            blocks_.emplace_back(new uint64_t[size]);
            free_ = {blocks_.back().get(), size};
            charge(size * 8);
        }
        T* start = reinterpret_cast<T*>(free_.data());
        guard(free_.first(words), count * sizeof(T));
        free_ = free_.subspan(words);
        return {start, count};
    }

    template <class Range> auto copy(const Range& items) {
        auto stored = allocate<typename Range::value_type>(items.size());
        std::uninitialized_copy(items.begin(), items.end(), stored.begin());
        return stored;
    }

    // Counts memory that is held elsewhere and lives as long as this arena.
    void charge(size_t bytes) { bytes_ += bytes, meter_.bytes += bytes; }
    Meter& meter() const { return meter_; }

private:
    // AddressSanitizer sees only whole blocks, unless it is told where each allocation in them ends.
#ifdef STRUCTGEN_ASAN
    static constexpr size_t GUARD_WORDS = 1;
    static void guard(std::span<uint64_t> room, size_t used) {
        ASAN_POISON_MEMORY_REGION(reinterpret_cast<Byte*>(room.data()) + used, room.size_bytes() - used);
    }
#else
    static constexpr size_t GUARD_WORDS = 0;
    static void guard(std::span<uint64_t>, size_t) {}
#endif

    Meter& meter_;
    std::vector<std::unique_ptr<uint64_t[]>> blocks_;
    std::span<uint64_t> free_;
    size_t bytes_ = 0;
};

struct NoValue {};

// Gives each distinct sequence of T a dense id and a Value. T is a struct of 32-bit fields.
// Keys never move. A reference to a value lasts until the next `intern`.
template <class T, class Value = NoValue> class Interner {
public:
    explicit Interner(Arena& arena) : arena_(arena), slots_(16, NO_SLOT) {}

    // The key's id, and whether it is new.
    std::pair<Id, bool> intern(std::span<const T> key) {
        arena_.meter().tick(4 + key.size());
        uint32_t hash = hash_of(key);
        size_t at = slot_of(key, hash);
        if (slots_[at].id != NONE) return {slots_[at].id, false};
        arena_.meter().tick(24);
        Id id = Id(entries_.size());
        entries_.push_back({arena_.copy(key).data(), uint32_t(key.size()), {}});
        slots_[at] = {hash, id};
        arena_.charge(sizeof(Entry) * 3 / 2 + sizeof(Slot) * 3);
        if (entries_.size() * 2 > slots_.size()) grow();
        return {id, true};
    }

    bool holds(std::span<const T> key) const { return slots_[slot_of(key, hash_of(key))].id != NONE; }
    std::span<const T> operator[](Id id) const { return {entries_[id].key, entries_[id].size}; }
    Value& value(Id id) { return entries_[id].value; }
    const Value& value(Id id) const { return entries_[id].value; }

private:
    struct Entry {
        const T* key;
        uint32_t size;
        Value value;
    };
    struct Slot {
        uint32_t hash;
        Id id;
    };
    static constexpr Slot NO_SLOT{0, NONE};

    Arena& arena_;
    std::vector<Entry> entries_;
    std::vector<Slot> slots_;

    static uint32_t hash_of(std::span<const T> key) {
        uint64_t hash = key.size();
        for (const T& item : key)
            for (uint32_t word : std::bit_cast<std::array<uint32_t, sizeof(T) / 4>>(item))
                hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15;
        return uint32_t(hash >> 32);
    }

    // The slot that holds `key`, or else the free one where it belongs.
    size_t slot_of(std::span<const T> key, uint32_t hash) const {
        size_t at = hash & (slots_.size() - 1);
        while (slots_[at].id != NONE && !(slots_[at].hash == hash && std::ranges::equal((*this)[slots_[at].id], key)))
            at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    void grow() {
        std::vector<Slot> wider(slots_.size() * 2, NO_SLOT);
        for (Slot slot : slots_) {
            if (slot.id == NONE) continue;
            size_t at = slot.hash & (wider.size() - 1);
            while (wider[at].id != NONE) at = (at + 1) & (wider.size() - 1);
            wider[at] = slot;
        }
        slots_.swap(wider);
    }
};

class ByteSet {
public:
    bool has(unsigned byte) const { return words_[byte / 64] >> (byte % 64) & 1; }
    void add(unsigned byte) { words_[byte / 64] |= uint64_t(1) << (byte % 64); }
    void add(unsigned low, unsigned high) {
        for (unsigned word = low / 64; word <= high / 64; ++word) {
            uint64_t from_low = word == low / 64 ? ~uint64_t(0) << (low % 64) : ~uint64_t(0);
            words_[word] |= word == high / 64 ? from_low & ~uint64_t(0) >> (63 - high % 64) : from_low;
        }
    }
    void remove(unsigned byte) { words_[byte / 64] &= ~(uint64_t(1) << (byte % 64)); }
    bool operator==(const ByteSet&) const = default;
    void keep(const ByteSet& other) {
        for (unsigned word = 0; word < 4; ++word) words_[word] &= other.words_[word];
    }
    // The first member from `byte` on, or 256.
    unsigned next(unsigned byte) const {
        for (; byte < 256; byte = (byte | 63) + 1)
            if (uint64_t rest = words_[byte / 64] >> (byte % 64)) return byte + unsigned(std::countr_zero(rest));
        return 256;
    }

private:
    std::array<uint64_t, 4> words_{};
};

}  // namespace structgen
