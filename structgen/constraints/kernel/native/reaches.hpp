// For each lexer state, what every token does there. This is the costly part of a mask, and it depends on no grammar.
#pragma once

#include "runs.hpp"
#include "tails.hpp"

namespace structgen {

struct Reach {
    // The tokens that the terminal can read to their last byte. Many states share `inside`, and differ in `more`.
    TokenSet inside, more;
    Id tails = NONE;
    uint32_t depth = 0;  // the terminal reads no more bytes than this of any token
};

class Reaches {
public:
    Reaches(const Trie& trie, Lexer& lexer, Meter& meter)
        : trie_(trie),
          lexer_(lexer),
          arena_(meter),
          runs_(trie, lexer, arena_),
          tails_(trie, arena_),
          reduced_(arena_),
          nested_(arena_) {}

    Tails& tails() { return tails_; }

    Reach operator[](Id e) {
        if (lexer_.at(e).reach == NONE) [[unlikely]] {
            reaches_.push_back(compute(e));
            lexer_.at(e).reach = Id(reaches_.size() - 1);
            arena_.charge(sizeof(Reach) * 3 / 2);
        }
        return reaches_[lexer_.at(e).reach];
    }

    // The reach of `e` without some of its tokens and exits.
    Reach without(Id e, Ids tokens, Ids exits) {
        Reach whole = (*this)[e];
        if (tokens.empty() && exits.empty()) return whole;
        std::vector<Id> key{e, Id(tokens.size())};
        key.insert(key.end(), tokens.begin(), tokens.end()), key.insert(key.end(), exits.begin(), exits.end());
        Id id = reduced_.intern(key).first;
        if (!reduced_.value(id)) {
            forget_changes();
            changes_.tokens_removed.assign(tokens.begin(), tokens.end());
            changes_.exits_removed.assign(exits.begin(), exits.end());
            reduced_.value(id) = apply_changes(whole);
        }
        return *reduced_.value(id);
    }

    // The reach of `e` if it begins at some exits. None until that has been asked for often enough to pay for itself.
    std::optional<Reach> in_tails(Id tails, Id e) {
        Ids exits = tails_.exits(tails);
        if (exits.size() > MOST_NESTED_EXITS) return {};
        Id id = nested_.intern(std::array{tails, e}).first;
        if (!nested_.value(id).reach && ++nested_.value(id).calls * EXITS_FOR_A_CALL >= exits.size()) {
            forget_changes();
            for (Id exit : exits) compare(trie_.node(exit), e, NOTHING);
            nested_.value(id).reach = apply_changes({});
        }
        return nested_.value(id).reach;
    }

private:
    // Below this many bytes, too many tokens are longer for checking them one by one to beat a walk.
    static constexpr uint32_t SHORTEST_HORIZON = 7;

    // `in_tails` visits each exit, where a walk of the merged tails does not.
    static constexpr size_t MOST_NESTED_EXITS = 2048, EXITS_FOR_A_CALL = 256;

    struct Nested {
        size_t calls = 0;
        std::optional<Reach> reach;
    };

    // How a state's reach differs from another's.
    struct Changes {
        std::vector<Id> tokens_added, tokens_removed, exits_added, exits_removed;
        uint32_t depth = 0;
    };

    const Trie& trie_;
    Lexer& lexer_;
    Arena arena_;
    Runs runs_;
    std::vector<Reach> reaches_;
    Tails tails_;
    Interner<Id, std::optional<Reach>> reduced_;
    Interner<Id, Nested> nested_;
    Changes changes_;

    // Walking the whole trie takes a millisecond, so a state borrows from a more common one wherever it can.
    Reach compute(Id e) {
        if (std::optional<Reach> found = after_run(e)) return *found;
        if (std::optional<Reach> found = while_searching(e)) return *found;
        if (Id clamped = clamp_least(e); clamped != e) return (*this)[clamped];
        if (std::optional<Reach> found = within_counts(e)) return *found;
        Id loop = usual_loop(e);
        if (loop != NOTHING && !(*this)[loop].inside.dense) loop = NOTHING;
        Reach base = loop == NOTHING ? Reach{} : (*this)[loop];
        forget_changes();
        compare(trie_.root(), e, loop);
        return apply_changes(base);
    }

    // Whether `item` is a class that many tokens begin with, and none of `rest`'s texts.
    bool is_run_before(Id item, Id rest) {
        if (lexer_.nullable(rest)) return false;
        ByteSet first;
        uint32_t weight = 0;
        for (Edge edge : lexer_.edges(item))
            first.add(edge.low, edge.high), weight += trie_.weight(edge.low, edge.high);
        auto overlaps = [&](Edge edge) { return first.next(edge.low) <= edge.high; };
        return weight > trie_.size() / 64 && std::ranges::none_of(lexer_.edges(rest), overlaps) && runs_.is_class(item);
    }

    // The tokens inside a run, and those in `changes_`.
    Reach beyond_run(Id item, uint32_t most) {
        Reach reach = apply_changes({});
        return {runs_.inside(item, most), reach.inside, reach.tails, trie_.longest()};
    }

    // For a state such as `[a-z]{2,30} "@" ...`.
    std::optional<Reach> after_run(Id e) {
        if (lexer_.op(e) != Op::Concat) return {};
        Id head = lexer_.operands(e)[0], rest = lexer_.operands(e)[1];
        bool repeats = lexer_.op(head) == Op::Repeat;
        Id item = repeats ? lexer_.operands(head)[0] : head;
        uint32_t least = repeats ? lexer_.operands(head)[1] : 1, most = repeats ? lexer_.operands(head)[2] : 1;
        if (!(repeats || runs_.knows(item)) || !is_run_before(item, rest)) return {};
        forget_changes();
        for (Edge edge : lexer_.edges(rest))
            for (auto [node, rounds] : runs_.stops(item, edge.low, edge.high))
                if (least <= rounds && rounds <= most) compare_at(trie_.node(node), rest, NOTHING);
        return beyond_run(item, most);
    }

    // For any state of a search such as `.* "foo" .* "\""`. Every run is inside it, so only its end tells tokens apart.
    std::optional<Reach> while_searching(Id e) {
        auto [loop, end] = lexer_.search_of(e);
        if (loop == NONE || !is_run_before(lexer_.operands(loop)[0], end)) return {};
        Id item = lexer_.operands(loop)[0];
        forget_changes();
        for (Edge edge : lexer_.edges(end)) {
            for (auto [node, rounds] : runs_.stops(item, edge.low, edge.high)) {
                std::string_view path = trie_.path(node);
                compare_at(trie_.node(node), lexer_.step(e, path.substr(0, path.size() - 1)), NOTHING);
            }
        }
        return beyond_run(item, UNBOUNDED);
    }

    // Only a long token can tell a counter from a loop.
    std::optional<Reach> within_counts(Id e) {
        Id length = lexer_.length_of(e);
        auto [relaxed, horizon] = length == NONE ? lexer_.relax(e) : lexer_.without_length(e);
        if (relaxed == e || horizon < SHORTEST_HORIZON) return {};
        // Under an intersection, a token must also leave room to finish.
        if (!lexer_.at(e).plain) horizon -= std::min(horizon, lexer_.slack(relaxed));
        if (horizon < std::min(SHORTEST_HORIZON, trie_.longest())) return {};
        Reach base = (*this)[relaxed];
        if (horizon >= base.depth) return base;
        return base.inside.dense ? std::optional(recheck_long_tokens(e, base, horizon, length)) : std::nullopt;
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
    void compare(const Branch& node, Id e, Id base, uint32_t depth = 0) {
        std::span<Branch> children = node.below();
        if (base == NOTHING && children.size() > 8) {
            std::span<Edge> edges = lexer_.edges(e);
            if (edges.empty()) return;
            auto byte = [](const Branch& child) { return child.byte; };
            children = {std::ranges::lower_bound(children, edges.front().low, {}, byte),
                        std::ranges::upper_bound(children, edges.back().high, {}, byte)};
        }
        arena_.meter().tick(children.size());
        for (const Branch& child : children) compare_at(child, e, base, depth + 1);
    }

    // `e` and `base` have yet to read the node's byte.
    void compare_at(const Branch& node, Id e, Id base, uint32_t depth = 1) {
        Id next = e == NOTHING ? NOTHING : lexer_.step(e, node.byte);
        Id base_next = base == NOTHING ? NOTHING : lexer_.step(base, node.byte);
        if (next == base_next) return;
        changes_.depth = std::max(changes_.depth, depth);
        if (next == NOTHING || base_next == NOTHING)
            for (Id token : node.ending())
                (next == NOTHING ? changes_.tokens_removed : changes_.tokens_added).push_back(token);
        if (!node.child_count) return;
        if (bool ends = lexer_.nullable(next); ends != lexer_.nullable(base_next))
            (ends ? changes_.exits_added : changes_.exits_removed).push_back(trie_.index(node));
        compare(node, next, base_next, depth);
    }

    // `e` allows part of what `base` allows, and all of it up to `horizon` bytes. `length` is its counter, or NONE.
    Reach recheck_long_tokens(Id e, const Reach& base, uint32_t horizon, Id length) {
        // Reading a token makes new states, so one that is plainly too long is not read.
        TokenSet whole, fitting;
        if (length != NONE && runs_.is_class(lexer_.operands(length)[0])) {
            Ids counter = lexer_.operands(length);
            whole = runs_.inside(counter[0], UNBOUNDED), fitting = runs_.inside(counter[0], counter[2]);
        }
        auto is_lost = [&](Id token) {
            return (whole.dense && has_bit(whole.data, token) && !has_bit(fitting.data, token)) ||
                   lexer_.step(e, trie_.piece(token)) == NOTHING;
        };
        forget_changes();
        auto is_long = [&](Id token) { return trie_.piece(token).size() > horizon; };
        Ids all = trie_.longest_first(), longer{all.begin(), std::ranges::partition_point(all, is_long)};
        arena_.meter().tick(longer.size());
        for (Id token : longer)
            if ((base.more.dense || has_bit(base.inside.data, token)) && is_lost(token))
                changes_.tokens_removed.push_back(token);
        for (Id token : base.more.dense ? Ids() : base.more.items())
            if (is_long(token) && is_lost(token)) changes_.tokens_removed.push_back(token);
        for (Id exit : tails_.exits(base.tails))
            if (trie_.depth(exit) > horizon && !lexer_.nullable(lexer_.step(e, trie_.path(exit))))
                changes_.exits_removed.push_back(exit);
        return apply_changes(base);
    }

    void forget_changes() {
        changes_.tokens_added.clear(), changes_.tokens_removed.clear();
        changes_.exits_added.clear(), changes_.exits_removed.clear(), changes_.depth = 0;
    }

    // Whatever has not changed stays shared with `reach`. So does a bitmask that loses no token.
    Reach apply_changes(Reach reach) {
        auto& [tokens_added, tokens_removed, exits_added, exits_removed, depth] = changes_;
        reach.depth = std::max(reach.depth, depth);
        if (!tokens_added.empty() || !tokens_removed.empty()) change_tokens(reach, tokens_added, tokens_removed);
        if (exits_added.empty() && exits_removed.empty()) return reach;
        std::ranges::sort(exits_removed);
        for (Id exit : tails_.exits(reach.tails))
            if (!std::ranges::binary_search(exits_removed, exit)) exits_added.push_back(exit);
        reach.tails = tails_.id_of(exits_added);
        return reach;
    }

    void change_tokens(Reach& reach, std::vector<Id>& added, std::vector<Id>& removed) {
        auto is_inside = [&](Id token) { return has_bit(reach.inside.data, token); };
        if (reach.more.dense || (reach.inside.dense && std::ranges::any_of(removed, is_inside))) {
            Bitmask words = blank_bitmask(trie_.mask_words(), arena_);
            reach.inside.add_to(words), reach.more.add_to(words);
            for (Id token : added) set_bit(words, token);
            for (Id token : removed) clear_bit(words, token);
            reach.inside = TokenSet::of_words(words), reach.more = {};
            return;
        }
        std::ranges::sort(removed);
        for (TokenSet listed : {reach.inside, reach.more})
            for (Id token : listed.dense ? Ids() : listed.items())
                if (!std::ranges::binary_search(removed, token)) added.push_back(token);
        reach.more = TokenSet::of(added, trie_.mask_words(), arena_);
        if (!reach.inside.dense) reach.inside = std::exchange(reach.more, {});
    }
};

}  // namespace structgen
