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
          items(program, terminals, named, arena),
          keys(program, trie, terminals, lexer, items, arena),
          parser(program, terminals, lexer, items, keys, arena),
          reaches_(reaches),
          states_(arena),
          tails_(arena) {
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
        return std::ranges::any_of(threads(state), [&](Thread one) { return is_in_mark(one) && parser.reads(one, byte); });
    }

    Id without_marks(Id state) {
        stack_.assign(threads(state).begin(), threads(state).end());
        std::erase_if(stack_, [&](Thread thread) { return is_in_mark(thread); });
        return states_.intern(stack_).first;
    }

    ByteSet next_bytes(Id state) {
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

    // By the id of some tails and the items that resume before them: the tokens among them that can be read.
    Interner<Id, std::optional<TokenSet>> tails_;

    // Scratch.
    std::vector<Thread> stack_;
    std::vector<Id> resumed_, found_;
    std::vector<TokenSet> parts_;

    bool takes_whole(Thread thread, Id token) const {
        return !thread.reads_text() && has_bit(named.matched_by(thread.tokens_node()).data, token);
    }

    bool is_in_mark(Thread thread) const {
        return thread != ACCEPT && program[parser.item(thread.item).node].kind == Kind::Distinct;
    }

    std::span<const TokenSet> plan_mask(Id state) {
        parts_.clear();
        Threads rest = threads(state).subspan(accepts(state));
        while (!rest.empty() && rest[0].reads_text()) {
            // Threads in one state end together, so their tails take one walk.
            Thread first = rest[0];
            resumed_.clear();
            for (; !rest.empty() && rest[0].expression == first.expression; rest = rest.subspan(1))
                resumed_.push_back(rest[0].item);
            if (first.is_in_lexer()) plan_reach(reaches_[first.expression]);
            else if (keys.unrestricted(first.expression) != NONE) plan_reach(reach_without_keys(first.expression));
            else plan_choice(first.expression);
        }
        std::erase_if(parts_, [](const TokenSet& part) { return !part.size; });
        std::partition(parts_.begin(), parts_.end(), [](const TokenSet& part) { return part.dense; });
        if (parts_.empty()) parts_.emplace_back();
        return arena.copy(parts_);
    }

    // For the threads that resume the items in `resumed_`.
    void plan_reach(const Reach& reach) {
        parts_.insert(parts_.end(), {reach.inside, reach.more});
        if (reach.tails == NONE) return;
        resumed_.push_back(reach.tails);
        Id id = tails_.intern(resumed_).first;
        resumed_.pop_back();
        if (!tails_.value(id)) {
            found_.clear();
            walk_after(resumed_, reaches_.tails(reach.tails));
            tails_.value(id) = TokenSet::of(found_, trie.mask_words(), arena);
        }
        parts_.push_back(*tails_.value(id));
    }

    Reach reach_without_keys(Id state) {
        auto [inside, exits] = keys.overlap(state);
        std::vector<Id> lost_tokens, lost_exits;
        for (Keys::Match match : inside)
            for (Id token : trie.node(match.node).ending()) lost_tokens.push_back(token);
        for (Keys::Match match : exits) lost_exits.push_back(match.node);
        return reaches_.without(keys.unrestricted(state), lost_tokens, lost_exits);
    }

    void plan_choice(Id state) {
        found_.clear();
        std::vector<Id> seeds;
        keys.for_each_match(
            state, [&](Ids tokens) { found_.insert(found_.end(), tokens.begin(), tokens.end()); },
            [&](Branch exit, uint32_t member) {
                seeds.clear();
                for (Id item : resumed_) seeds.push_back(parser.after_key(item, member));
                sort_unique(seeds);
                walk_after(seeds, exit);
            });
        parts_.push_back(TokenSet::of(found_, trie.mask_words(), arena));
    }

    void walk_after(Ids seeds, Branch& node) {
        Threads begun = parser.close(seeds);
        stack_.assign(begun.begin() + (begun[0] == ACCEPT), begun.end());
        if (!stack_.empty()) walk(node, 0);
    }

    // Adds to `found_` the tokens below `node` that the threads on top of the stack, from `from` on, can read.
    void walk(Branch& node, size_t from) {
        if (node.pending) reaches_.open(node);
        size_t to = stack_.size();
        bool filtered = node.child_count > 3;
        ByteSet wanted;
        for (size_t index = from; filtered && index < to; ++index) parser.add_first_bytes(stack_[index], wanted);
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
        return std::ranges::any_of(Threads(stack_).subspan(from, to - from), [&](Thread thread) { return parser.reads(thread, byte); });
    }
};

}  // namespace structgen
