// The tokens that some threads can read, as a few sets whose union they are.
//
// A thread's reach gives the tokens that stay inside its terminal. The tails of the others are read by the threads that
// follow it, whose reaches from there are cached too if they are common. What is left takes a walk, byte by byte.
#pragma once

#include "parser.hpp"
#include "reaches.hpp"

namespace structgen {

using Parts = std::span<const TokenSet>;

class Planner {
public:
    Planner(const Trie& trie, Reaches& reaches, Keys& keys, Parser& parser, Arena& arena)
        : trie_(trie), reaches_(reaches), keys_(keys), parser_(parser), arena_(arena), tails_(arena) {}

    // There is at least one, and any bitmask comes first.
    Parts plan(Threads threads) {
        parts_.clear(), found_.clear(), items_.clear();
        for_each_group(threads, [&](Thread first, Threads group) {
            if (first.is_in_lexer()) add_reach(reaches_[first.expression], group, 0);
            else if (keys_.unrestricted(first.expression) != NONE) add_reach(without_keys(first.expression), group, 0);
            else add_choice(first.expression, group);
        });
        if (!found_.empty() || parts_.empty()) parts_.push_back(TokenSet::of(found_, trie_.mask_words(), arena_));
        std::partition(parts_.begin(), parts_.end(), [](const TokenSet& part) { return part.dense; });
        return arena_.copy(parts_);
    }

    // Whether `threads` can read some token below `node`.
    bool reads_below(Threads threads, Branch node) {
        stack_.assign(threads.begin(), threads.end()), found_.clear();
        walk(node, 0);
        return !found_.empty();
    }

private:
    // Ambiguous threads merge in a walk, but not in reaches. A set of few tokens costs less to copy than to visit.
    static constexpr size_t DEEPEST = 4, FEW = 16;

    const Trie& trie_;
    Reaches& reaches_;
    Keys& keys_;
    Parser& parser_;
    Arena& arena_;
    // By the items that resume before some tails, and the tails' id: the tokens among them that can be read.
    Interner<Id, std::optional<Parts>> tails_;

    // Scratch. `parts_` and `found_` together hold the result so far.
    std::vector<TokenSet> parts_;
    std::vector<Id> found_, items_;
    std::vector<Thread> stack_;

    // Threads in one state end together, so they go on together.
    template <class Visit> static void for_each_group(Threads threads, Visit visit) {
        for (size_t from = 0, to; from < threads.size() && threads[from].reads_text(); from = to) {
            for (to = from; to < threads.size() && threads[to].expression == threads[from].expression;) ++to;
            if (threads[from] != ACCEPT) visit(threads[from], threads.subspan(from, to - from));
        }
    }

    void add_tokens(Ids tokens) { found_.insert(found_.end(), tokens.begin(), tokens.end()); }

    void add_set(TokenSet set) {
        if (set.dense || set.size > FEW) parts_.push_back(set);
        else add_tokens(set.items());
    }

    void add_reach(const Reach& reach, Threads group, size_t depth) {
        add_set(reach.inside), add_set(reach.more);
        if (reach.tails == NONE) return;
        items_.clear();
        for (Thread thread : group) items_.push_back(thread.item);
        items_.push_back(reach.tails);
        Id id = tails_.intern(items_).first;
        if (!tails_.value(id)) {
            size_t parts = parts_.size(), found = found_.size();
            add_tails(reach.tails, parser_.close(tails_[id].first(group.size())), depth);
            if (found_.size() > found)
                parts_.push_back(TokenSet::of(Ids(found_).subspan(found), trie_.mask_words(), arena_));
            tails_.value(id) = arena_.copy(Parts(parts_).subspan(parts));
            parts_.resize(parts), found_.resize(found);
        }
        for (TokenSet set : *tails_.value(id)) add_set(set);
    }

    void add_tails(Id tails, Threads threads, size_t depth) {
        std::vector<Thread> rare;
        for_each_group(threads, [&](Thread first, Threads group) {
            Id expression = first.is_in_lexer()
                                ? first.expression
                                : keys_.as_if_unrestricted(first.expression, reaches_.tails().root(tails));
            std::optional<Reach> reach =
                depth < DEEPEST && expression != NONE ? reaches_.in_tails(tails, expression) : std::nullopt;
            if (reach) add_reach(*reach, group, depth + 1);
            else rare.insert(rare.end(), group.begin(), group.end());
        });
        if (rare.empty()) return;
        stack_ = std::move(rare);
        walk(reaches_.tails().root(tails), 0);
    }

    Reach without_keys(Id state) {
        auto [inside, exits] = keys_.overlap(state);
        std::vector<Id> lost_tokens, lost_exits;
        for (Keys::Match match : inside)
            for (Id token : match.node->ending()) lost_tokens.push_back(token);
        for (Keys::Match match : exits) lost_exits.push_back(trie_.index(*match.node));
        return reaches_.without(keys_.unrestricted(state), lost_tokens, lost_exits);
    }

    void add_choice(Id state, Threads group) {
        std::vector<Thread> resumed;
        auto exit = [&](const Branch& node, uint32_t member) {
            resumed.clear();
            for (Thread thread : group) resumed.push_back({EMPTY, parser_.after_key(thread.item, member)});
            sort_unique(resumed);
            add_reach({.tails = reaches_.tails().id_of(std::array{trie_.index(node)})}, resumed, 0);
        };
        keys_.for_each_match(state, [&](Ids tokens) { add_tokens(tokens); }, exit);
    }

    // Adds the tokens below `node` that the threads on top of the stack, from `from` on, can read.
    void walk(Branch& node, size_t from) {
        if (node.pending) reaches_.tails().open(node);
        size_t to = stack_.size();
        bool filtered = node.child_count > 3;
        ByteSet wanted;
        for (size_t index = from; filtered && index < to; ++index) parser_.add_first_bytes(stack_[index], wanted);
        for (Branch& child : node.below()) {
            if (filtered && !wanted.has(child.byte)) continue;
            if (!child.child_count) {
                if (reads(from, to, child.byte)) add_tokens(child.ending());
                continue;
            }
            parser_.advance(stack_, from, to, child.byte);
            if (stack_.size() == to) continue;
            add_tokens(child.ending());
            walk(child, to);
            stack_.resize(to);
        }
    }

    // No thread is a dead end, so a token's last byte needs only one that reads it.
    bool reads(size_t from, size_t to, Byte byte) {
        auto reads_it = [&](Thread thread) { return parser_.reads(thread, byte); };
        return std::ranges::any_of(Threads(stack_).subspan(from, to - from), reads_it);
    }
};

}  // namespace structgen
