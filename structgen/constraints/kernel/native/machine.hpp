// One program running on one vocabulary: its states, and the mask of each. All matchers of that pair share it.
#pragma once

#include "planner.hpp"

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
          items(program, terminals, named, arena),
          keys(program, trie, terminals, lexer, reaches.tails(), items, arena),
          parser(program, terminals, lexer, items, keys, arena),
          planner_(trie, reaches, keys, parser, arena),
          states_(arena),
          next_bytes_(arena) {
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
    Keys keys;
    Parser parser;

    Id start() { return items.cost(Program::START) == UNBOUNDED ? DEAD : states_.intern(parser.start()).first; }
    Threads threads(Id state) const { return states_[state]; }
    bool accepts(Id state) const { return state != DEAD && threads(state)[0] == ACCEPT; }

    Id after_token(Id state, Id token) {
        resumed_.clear();
        for (Thread thread : threads(state))
            if (takes_whole(thread, token)) resumed_.push_back(thread.item);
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

    // Whether `token` is read by its bytes, and by no token terminal.
    bool is_text_only(Id state, Id token) const {
        auto takes = [&](Thread thread) { return takes_whole(thread, token); };
        return !named.is_named(token) && !trie.piece(token).empty() && std::ranges::none_of(threads(state), takes);
    }

    // Whether `byte` is part of a Distinct node for some thread.
    bool reads_as_mark(Id state, Byte byte) {
        return std::ranges::any_of(threads(state),
                                   [&](Thread one) { return is_in_mark(one) && parser.reads(one, byte); });
    }

    Id without_marks(Id state) {
        stack_.assign(threads(state).begin(), threads(state).end());
        std::erase_if(stack_, [&](Thread thread) { return is_in_mark(thread); });
        return states_.intern(stack_).first;
    }

    ByteSet next_bytes(Id state) {
        Id id = next_bytes_.intern(std::array{state}).first;
        if (!next_bytes_.value(id)) next_bytes_.value(id) = find_next_bytes(state);
        return *next_bytes_.value(id);
    }

    // Whether some token below `node` can follow in `state`.
    bool goes_on_below(Id state, Branch node) { return planner_.reads_below(threads(state), node); }

    void plan(Id state) {
        if (states_.value(state).empty()) states_.value(state) = planner_.plan(threads(state));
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
    Planner planner_;
    // A state's mask is kept as the sets whose union it is. Most belong to the vocabulary, so a state costs little.
    Interner<Thread, std::span<const TokenSet>> states_;

    Interner<Id, std::optional<ByteSet>> next_bytes_;

    // Scratch.
    std::vector<Thread> stack_;
    std::vector<Id> resumed_;

    ByteSet find_next_bytes(Id state) {
        ByteSet bytes;
        for (Thread thread : threads(state)) {
            if (thread.is_in_lexer()) {
                for (Edge edge : lexer.edges(thread.expression))
                    if (parser.reads(thread, edge.low)) bytes.add(edge.low, edge.high);
                continue;
            }
            ByteSet first;
            parser.add_first_bytes(thread, first);
            for (unsigned byte = first.next(0); byte < 256; byte = first.next(byte + 1))
                if (parser.reads(thread, Byte(byte))) bytes.add(byte);
        }
        return bytes;
    }

    bool takes_whole(Thread thread, Id token) const {
        return !thread.reads_text() && has_bit(named.matched_by(thread.tokens_node()).data, token);
    }

    bool is_in_mark(Thread thread) const {
        return thread != ACCEPT && program[parser.item(thread.item).node].kind == Kind::Distinct;
    }
};

}  // namespace structgen
