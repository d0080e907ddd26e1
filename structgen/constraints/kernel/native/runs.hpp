// What every token does in a run of one class of characters, as in `[a-z]{2,30}` or a string of a bounded length.
// One walk of the trie then serves every count of that class, and whatever follows it.
#pragma once

#include "bitmask.hpp"
#include "lexer.hpp"
#include "trie.hpp"

namespace structgen {

class Runs {
public:
    // A trie node or a token, and how many rounds of the class begin on the way there.
    struct Counted {
        Id id;
        uint32_t rounds;
    };

    Runs(const Trie& trie, Lexer& lexer, Arena& arena)
        : trie_(trie), lexer_(lexer), arena_(arena), runs_(arena), bounded_(arena) {}

    // Whether `item` is a class: a round of it ends wherever it may end. The other calls take only those.
    bool is_class(Id item) { return !run(item).inside.empty(); }

    bool knows(Id item) const { return runs_.holds(std::array{item}); }

    // The tokens that fit in `most` rounds.
    TokenSet inside(Id item, uint32_t most) {
        Run found = run(item);
        if (most >= trie_.longest()) return TokenSet::of_words(found.inside);
        Id id = bounded_.intern(std::array{item, most}).first;
        if (bounded_.value(id).empty()) {
            Bitmask words = with_characters_up_to(most);
            std::transform(words.begin(), words.end(), found.inside.begin(), words.begin(), std::bit_and<>());
            for (auto [token, rounds] : found.uneven) (rounds <= most ? set_bit : clear_bit)(words, token);
            bounded_.value(id) = words;
        }
        return TokenSet::of_words(bounded_.value(id));
    }

    // The trie nodes at which one of these bytes follows whole rounds. No round may begin with them.
    std::span<const Counted> stops(Id item, Byte low, Byte high) {
        Run found = run(item);
        return found.stops.subspan(found.starts[low], found.starts[high + 1u] - found.starts[low]);
    }

private:
    struct Run {
        Ids inside;                       // a bitmask; empty if this is no class
        std::span<const Counted> uneven;  // the tokens whose rounds are not their characters, as with an escape
        std::span<const Counted> stops;   // by their last byte
        Ids starts;                       // where each byte's stops begin
    };
    struct Walk {
        Id item;
        Bitmask inside;
        std::vector<Counted> uneven;
        std::array<std::vector<Counted>, 256> stops;
    };

    const Trie& trie_;
    Lexer& lexer_;
    Arena& arena_;
    Interner<Id, std::optional<Run>> runs_;
    Interner<Id, Bitmask> bounded_;
    // A bitmask for each bit of a token's number of characters, from the lowest.
    std::vector<Bitmask> planes_;

    static bool begins_character(Byte byte) { return (byte & 0xC0) != 0x80; }

    Run run(Id item) {
        Id id = runs_.intern(std::array{item}).first;
        if (!runs_.value(id)) runs_.value(id) = compute(item);
        return *runs_.value(id);
    }

    Run compute(Id item) {
        std::vector<uint32_t> words(trie_.mask_words()), starts{0};
        Walk walk{item, words};
        if (lexer_.nullable(item) || !descend(walk, trie_.root(), EMPTY, 0, 0)) return {};
        std::vector<Counted> stops;
        for (const auto& same : walk.stops)
            stops.insert(stops.end(), same.begin(), same.end()), starts.push_back(uint32_t(stops.size()));
        return {arena_.copy(words), arena_.copy(walk.uneven), arena_.copy(stops), arena_.copy(starts)};
    }

    // `rest` is what is left of the current round. False if the item turns out to be no class.
    bool descend(Walk& walk, const Branch& node, Id rest, uint32_t rounds, uint32_t characters) {
        arena_.meter().tick(node.child_count);
        bool between = rest == EMPTY;
        for (const Branch& child : node.below()) {
            Id next = lexer_.step(between ? walk.item : rest, child.byte);
            if (next == NOTHING) {
                if (between) walk.stops[child.byte].push_back({trie_.index(child), rounds});
                continue;
            }
            if (next != EMPTY && lexer_.nullable(next)) return false;
            uint32_t begun = rounds + between, read = characters + begins_character(child.byte);
            for (Id token : child.ending()) {
                set_bit(walk.inside, token);
                if (begun != read) walk.uneven.push_back({token, begun});
            }
            if (child.child_count && !descend(walk, child, next, begun, read)) return false;
        }
        return true;
    }

    Bitmask with_characters_up_to(uint32_t most) {
        if (planes_.empty()) count_characters();
        Bitmask words = arena_.allocate<uint32_t>(trie_.mask_words());
        std::ranges::fill(words, UINT32_MAX);
        for (size_t bit = 0; bit < planes_.size(); ++bit) {
            const uint32_t* plane = planes_[bit].data();
            uint32_t is_set = most >> bit & 1 ? UINT32_MAX : 0;
            for (size_t index = 0; index < words.size(); ++index)
                words[index] = (~plane[index] & is_set) | ((~plane[index] | is_set) & words[index]);
        }
        return words;
    }

    void count_characters() {
        arena_.meter().tick(trie_.size());
        std::vector<Bitmask> planes(size_t(std::bit_width(trie_.longest())));
        for (Bitmask& plane : planes) plane = blank_bitmask(trie_.mask_words(), arena_);
        for (Id token = 0; token < trie_.size(); ++token) {
            auto count = uint32_t(std::ranges::count_if(trie_.piece(token), begins_character));
            for (; count; count &= count - 1) set_bit(planes[size_t(std::countr_zero(count))], token);
        }
        planes_ = std::move(planes);
    }
};

}  // namespace structgen
