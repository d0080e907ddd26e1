// For each lexer state, what every token does there. This is the costly part of a mask, and it depends on no grammar.
#pragma once

#include "bitmask.hpp"
#include "lexer.hpp"
#include "trie.hpp"

namespace structgen {

struct Reach {
    TokenSet inside;  // the tokens that the terminal can read to their last byte
    Ids exits;        // the trie nodes at which the terminal can end while some token goes on
    Branch* tails;    // what follows those nodes, merged into one trie; null without exits
};

class Reaches {
public:
    Reaches(const Trie& trie, Lexer& lexer, Meter& meter) : trie_(trie), lexer_(lexer), arena_(meter) {}

    Reach operator[](Id e) {
        if (lexer_.at(e).reach == NONE) [[unlikely]] {
            reaches_.push_back(compute(e));
            lexer_.at(e).reach = Id(reaches_.size() - 1);
            arena_.charge(sizeof(Reach) * 3 / 2);
        }
        return reaches_[lexer_.at(e).reach];
    }

    // Merges a pending node's sources by one level. Most tails are refused at their first byte and never merged.
    void open(Branch& node) {
        Ids sources{node.sources, node.child_count};
        std::array<uint32_t, 257> starts{};
        for (Id source : sources)
            for (const Branch& child : trie_.node(source).below()) ++starts[child.byte + 1u];
        for (size_t byte = 1; byte <= 256; ++byte) starts[byte] += starts[byte - 1];
        arena_.meter().tick(starts[256]);
        std::span<Id> grouped = arena_.allocate<Id>(starts[256]);
        std::array<uint32_t, 257> ends = starts;
        for (Id source : sources)
            for (const Branch& child : trie_.node(source).below()) grouped[ends[child.byte]++] = trie_.index(child);
        std::vector<Branch> children;
        for (size_t byte = 0; byte < 256; ++byte)
            if (ends[byte] > starts[byte])
                children.push_back(merge(grouped.subspan(starts[byte], ends[byte] - starts[byte])));
        node.children = arena_.copy(children).data();
        node.child_count = uint32_t(children.size());
        node.pending = false;
    }

private:
    // Below this many bytes, too many tokens are longer for checking them one by one to beat a walk.
    static constexpr uint32_t SHORTEST_HORIZON = 7;

    // How a state's reach differs from another's.
    struct Changes {
        std::vector<Id> tokens_added, tokens_removed, exits_added, exits_removed;
    };

    const Trie& trie_;
    Lexer& lexer_;
    Arena arena_;
    std::vector<Reach> reaches_;
    Changes changes_;

    // Walking the whole trie takes a millisecond, so a state borrows from a more common one wherever it can.
    Reach compute(Id e) {
        if (Id clamped = clamp_least(e); clamped != e) return (*this)[clamped];
        if (auto [relaxed, horizon] = lexer_.relax(e); relaxed != e && horizon >= SHORTEST_HORIZON) {
            // Under an intersection, a token must also leave room to finish.
            if (!lexer_.at(e).plain) horizon -= std::min(horizon, lexer_.slack(relaxed));
            if (horizon >= trie_.longest()) return (*this)[relaxed];
            if (horizon >= SHORTEST_HORIZON)
                if (Reach base = (*this)[relaxed]; base.inside.dense) return recheck_long_tokens(e, base, horizon);
        }
        Id loop = usual_loop(e);
        if (loop != NOTHING && !(*this)[loop].inside.dense) loop = NOTHING;
        Reach base = loop == NOTHING ? Reach{} : (*this)[loop];
        forget_changes();
        compare(trie_.root(), e, loop);
        return apply_changes(base);
    }

    // No token can tell a minimum count from a larger one once both exceed its length.
    Id clamp_least(Id e) {
        bool concat = lexer_.op(e) == Op::Concat;
        Id head = concat ? lexer_.operands(e)[0] : e;
        if (lexer_.op(head) != Op::Repeat || lexer_.operands(head)[1] <= trie_.longest()) return e;
        Id clamped = lexer_.repeat(lexer_.operands(head)[0], trie_.longest() + 1, UNBOUNDED);
        return concat ? lexer_.concat(clamped, lexer_.operands(e)[1]) : clamped;
    }

    // The looping state in which most tokens soon end up, such as the inside of a string, or NOTHING.
    Id usual_loop(Id start) {
        Id e = start;
        for (int steps = 0; steps < 6; ++steps) {
            Edge heaviest{};
            uint32_t most = 0;
            for (Edge edge : lexer_.edges(e))
                if (uint32_t weight = trie_.weight(edge.low, edge.high); weight > most) most = weight, heaviest = edge;
            if (most <= trie_.size() / 64) break;
            Id next = lexer_.step(e, heaviest.low);
            if (next == e) return e == start || lexer_.at(e).counted ? NOTHING : e;
            e = next;
        }
        return NOTHING;
    }

    // Walks the trie in two states at once, as far as they differ.
    void compare(const Branch& node, Id e, Id base) {
        std::span<Branch> children = node.below();
        if (base == NOTHING && children.size() > 8) {
            std::span<Edge> edges = lexer_.edges(e);
            if (edges.empty()) return;
            auto byte = [](const Branch& child) { return child.byte; };
            children = {std::ranges::lower_bound(children, edges.front().low, {}, byte),
                        std::ranges::upper_bound(children, edges.back().high, {}, byte)};
        }
        arena_.meter().tick(children.size());
        for (const Branch& child : children) {
            Id next = e == NOTHING ? NOTHING : lexer_.step(e, child.byte);
            Id base_next = base == NOTHING ? NOTHING : lexer_.step(base, child.byte);
            if (next == base_next) continue;
            if (next == NOTHING || base_next == NOTHING)
                for (Id token : child.ending())
                    (next == NOTHING ? changes_.tokens_removed : changes_.tokens_added).push_back(token);
            if (!child.child_count) continue;
            if (bool ends = lexer_.nullable(next); ends != lexer_.nullable(base_next))
                (ends ? changes_.exits_added : changes_.exits_removed).push_back(trie_.index(child));
            compare(child, next, base_next);
        }
    }

    // `e` allows part of what `base` allows, and all of it up to `horizon` bytes.
    Reach recheck_long_tokens(Id e, const Reach& base, uint32_t horizon) {
        forget_changes();
        for (Id token : trie_.longest_first()) {
            if (trie_.piece(token).size() <= horizon) break;
            arena_.meter().tick();
            if (has_bit(base.inside.data, token) && lexer_.step(e, trie_.piece(token)) == NOTHING)
                changes_.tokens_removed.push_back(token);
        }
        for (Id exit : base.exits)
            if (trie_.depth(exit) > horizon && !lexer_.nullable(lexer_.step(e, trie_.path(exit))))
                changes_.exits_removed.push_back(exit);
        return apply_changes(base);
    }

    void forget_changes() {
        changes_.tokens_added.clear(), changes_.tokens_removed.clear();
        changes_.exits_added.clear(), changes_.exits_removed.clear();
    }

    // Whatever has not changed stays shared with `reach`, which is either dense or empty.
    Reach apply_changes(Reach reach) {
        auto& [tokens_added, tokens_removed, exits_added, exits_removed] = changes_;
        if (!reach.inside.dense) {
            reach.inside = TokenSet::of(tokens_added, trie_.mask_words(), arena_);
        } else if (!tokens_added.empty() || !tokens_removed.empty()) {
            Bitmask words = arena_.copy(reach.inside.items());
            for (Id token : tokens_added) set_bit(words, token);
            for (Id token : tokens_removed) clear_bit(words, token);
            reach.inside.data = words.data();
        }
        if (exits_added.empty() && exits_removed.empty()) return reach;
        std::ranges::sort(exits_removed);
        for (Id exit : reach.exits)
            if (!std::ranges::binary_search(exits_removed, exit)) exits_added.push_back(exit);
        reach.exits = arena_.copy(exits_added);
        reach.tails = reach.exits.empty() ? nullptr : arena_.copy(std::array{pending(reach.exits, {})}).data();
        return reach;
    }

    Branch merge(Ids sources) {
        if (sources.size() == 1) return trie_.node(sources[0]);
        std::vector<Id> tokens;
        for (Id source : sources)
            for (Id token : trie_.node(source).ending()) tokens.push_back(token);
        return pending(sources, arena_.copy(tokens));
    }

    Branch pending(Ids sources, Ids tokens) const {
        Branch node{{nullptr},
                    tokens.data(),
                    uint32_t(sources.size()),
                    uint32_t(tokens.size()) & 0x7FFFFF,
                    true,
                    trie_.node(sources[0]).byte};
        node.sources = sources.data();
        return node;
    }
};

}  // namespace structgen
