// One program running on one vocabulary: its states, and the mask of each. All matchers of that pair share it.
#pragma once

#include "parser.hpp"
#include "reaches.hpp"

namespace structgen {

class Machine {
public:
    // The state with no threads.
    static constexpr Id DEAD = 0;

    Machine(const Program& program, const Trie& trie, Lexer& lexer, Reaches& reaches, Meter& meter)
        : program(program),
          trie(trie),
          lexer(lexer),
          arena(meter),
          named(program, trie, arena),
          terminals(program, lexer, named.alphabet()),
          items(program, terminals, lexer, named, arena),
          parser(program, terminals, lexer, items, arena),
          reaches_(reaches),
          states_(arena) {
        arena.charge(sizeof(Machine) + program.size() * 20);
        states_.intern({});
    }

    const Program& program;
    const Trie& trie;
    Lexer& lexer;
    Arena arena;
    NamedTokens named;
    Terminals terminals;
    Items items;
    Parser parser;

    Id start() { return items.cost(Program::START) == UNBOUNDED ? DEAD : states_.intern(parser.start()).first; }
    Threads threads(Id state) const { return states_[state]; }
    bool accepts(Id state) const { return state != DEAD && threads(state)[0] == ACCEPT; }

    Id after_token(Id state, Id token) {
        resumed_.clear();
        for (Thread thread : threads(state))
            if (!thread.reads_text() && has_bit(named.matched_by(thread.tokens_node()).data, token))
                resumed_.push_back(thread.item);
        sort_unique(resumed_);
        std::string_view bytes = named.is_named(token) ? "" : trie.piece(token);
        if (!bytes.empty()) return after_bytes(state, bytes, resumed_);
        return resumed_.empty() ? DEAD : states_.intern(parser.close(resumed_)).first;
    }

    Id after_bytes(Id state, std::string_view bytes, Ids resumed = {}) {
        stack_.assign(threads(state).begin(), threads(state).end());
        size_t from = 0;
        for (size_t index = 0; index < bytes.size(); ++index) {
            size_t to = stack_.size();
            parser.advance(stack_, from, to, Byte(bytes[index]), index + 1 == bytes.size() ? resumed : Ids());
            from = to;
        }
        Threads after = Threads(stack_).subspan(from);
        return std::ranges::equal(after, threads(state)) ? state : states_.intern(after).first;
    }

    ByteSet next_bytes(Id state) {
        ByteSet bytes;
        for (Thread thread : threads(state))
            if (thread.reads_text())
                for (Edge edge : lexer.edges(thread.expression))
                    if (lexer.step(thread.expression, edge.low) != NOTHING) bytes.add(edge.low, edge.high);
        return bytes;
    }

    // Whether some token below `node` can follow in `state`.
    bool goes_on_below(Id state, Branch node) {
        stack_.assign(threads(state).begin(), threads(state).end());
        found_.clear();
        walk(node, 0);
        return !found_.empty();
    }

    void plan(Id state) {
        if (states_.value(state).empty()) states_.value(state) = plan_mask(state);
    }

    // For a state that has been planned. It changes nothing, so several threads may call it at once.
    void write(Id state, Bitmask row) {
        std::span<const TokenSet> parts = states_.value(state);
        size_t copied = parts[0].dense ? parts[0].size : 0;
        std::copy_n(parts[0].data, copied, row.begin());
        std::ranges::fill(row.subspan(copied), 0);
        for (const TokenSet& part : parts.subspan(parts[0].dense)) part.add_to(row);
        named.remove_named(row);
        // Threads that read a whole token sort last.
        for (Threads rest = threads(state); !rest.empty() && !rest.back().reads_text();
             rest = rest.first(rest.size() - 1))
            named.matched_by(rest.back().tokens_node()).add_to(row);
        if (accepts(state))
            for (Id token : trie.end_tokens()) set_bit(row, token);
    }

private:
    Reaches& reaches_;
    // A state's mask is kept as the sets whose union it is. Most belong to the vocabulary, so a state costs little.
    Interner<Thread, std::span<const TokenSet>> states_;

    // Scratch.
    std::vector<Thread> stack_;
    std::vector<Id> resumed_, found_;
    std::vector<TokenSet> parts_;

    std::span<const TokenSet> plan_mask(Id state) {
        parts_.clear(), found_.clear();
        Threads rest = threads(state).subspan(accepts(state));
        while (!rest.empty() && rest[0].reads_text()) {
            // Threads in one lexer state end together, so their tails take one walk.
            Id expression = rest[0].expression;
            resumed_.clear();
            for (; !rest.empty() && rest[0].expression == expression; rest = rest.subspan(1))
                resumed_.push_back(rest[0].item);
            Reach reach = reaches_[expression];
            if (reach.inside.size) parts_.push_back(reach.inside);
            if (!reach.tails) continue;
            Threads begun = parser.close(resumed_);
            stack_.assign(begun.begin() + (begun[0] == ACCEPT), begun.end());
            if (!stack_.empty()) walk(*reach.tails, 0);
        }
        parts_.push_back(TokenSet::of(found_, trie.mask_words(), arena));
        std::partition(parts_.begin(), parts_.end(), [](const TokenSet& part) { return part.dense; });
        return arena.copy(parts_);
    }

    // Adds to `found_` the tokens below `node` that the threads on top of the stack, from `from` on, can read.
    void walk(Branch& node, size_t from) {
        if (node.pending) reaches_.open(node);
        size_t to = stack_.size();
        bool filtered = node.child_count > 3;
        ByteSet wanted;
        for (size_t index = from; filtered && index < to; ++index)
            if (stack_[index].reads_text())
                for (Edge edge : lexer.edges(stack_[index].expression)) wanted.add(edge.low, edge.high);
        for (Branch& child : node.below()) {
            if (filtered && !wanted.has(child.byte)) continue;
            if (!child.child_count) {
                if (reads(from, to, child.byte))
                    found_.insert(found_.end(), child.tokens, child.tokens + child.token_count);
                continue;
            }
            parser.advance(stack_, from, to, child.byte);
            if (stack_.size() == to) continue;
            found_.insert(found_.end(), child.tokens, child.tokens + child.token_count);
            walk(child, to);
            stack_.resize(to);
        }
    }

    // No thread is a dead end, so a token's last byte needs only one that reads it.
    bool reads(size_t from, size_t to, Byte byte) {
        return std::ranges::any_of(Threads(stack_).subspan(from, to - from), [&](Thread thread) {
            return thread.reads_text() && lexer.step(thread.expression, byte) != NOTHING;
        });
    }
};

}  // namespace structgen
