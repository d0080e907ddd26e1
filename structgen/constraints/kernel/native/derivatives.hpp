// Brzozowski derivatives, memoised on edges. Each expression is thereby a state of one lazy DFA.
#pragma once

#include <optional>

#include "expressions.hpp"

namespace structgen {

class Derivatives : public Expressions {
public:
    using Expressions::Expressions;

    // Sorted ranges that hold every byte that `e` can begin with. Their targets may match nothing.
    std::span<Edge> edges(Id e) {
        if (!at(e).edges) [[unlikely]]
            expand(e);
        return {at(e).edges, at(e).edge_count};
    }

    // What is left of `e` after `byte`.
    Id derive(Id e, Byte byte) {
        std::span<Edge> all = edges(e);
        auto edge = std::ranges::lower_bound(all, byte, {}, &Edge::high);
        return edge == all.end() || edge->low > byte ? NOTHING : follow(e, *edge);
    }

    Id follow(Id e, Edge& edge) {
        if (edge.target == NONE) [[unlikely]]
            edge.target = absorb(compute(e, edge.low));
        return edge.target;
    }

    // If each text of `e` is one of a loop and then one of an end, and any text of the loop can begin one: those two.
    std::pair<Id, Id> search_of(Id e) {
        Ids options = op(e) == Op::Union ? operands(e) : Ids(&e, 1);
        if (!at(e).plain || options.size() > 256) return {NONE, NONE};
        for (Id option : options) {
            if (op(option) != Op::Concat || !is_star(operands(option)[0])) continue;
            Id loop = operands(option)[0], end = option;
            while (op(end) == Op::Concat) end = operands(end)[1];
            auto stays_within = [&](Id rest) {
                while (op(rest) == Op::Concat && cross(operands(rest)[0], loop) == loop) rest = operands(rest)[1];
                return rest == end;
            };
            if (std::ranges::all_of(options, stays_within)) return {loop, end};
        }
        return {NONE, NONE};
    }

private:
    Edge no_edge_{};
    // Scratch for `expand`, which recurses, and so must keep its frame small.
    std::array<Edge, 256> found_;
    // Operands under construction. Nested calls stack theirs on top.
    std::vector<Id> stack_;
    Interner<Id, std::optional<Id>> crossings_{arena_};
    bool absorbing_ = false;

    // Visits each part of a concatenation that can read the first byte, with what follows that part.
    template <class Visit> void for_each_head(Id e, Visit visit) {
        for (; op(e) == Op::Concat; e = operands(e)[1]) {
            visit(operands(e)[0], operands(e)[1]);
            if (!nullable(operands(e)[0])) return;
        }
        visit(e, EMPTY);
    }

    void expand(Id e) {
        ByteSet covered, cuts;
        auto cut = [&](Byte low, Byte high, ByteSet& into) {
            into.add(low, high), cuts.add(low);
            if (high < 255) cuts.add(high + 1u);
        };
        auto read = [&](Id part, ByteSet& into) {
            arena_.meter().tick(edges(part).size() + 1);
            for (Edge edge : edges(part)) cut(edge.low, edge.high, into);
        };
        Ids parts = operands(e);
        switch (op(e)) {
        case Op::Nothing:
        case Op::Empty: break;
        case Op::Range: cut(Byte(parts[0]), Byte(parts[1]), covered); break;
        case Op::Concat: for_each_head(e, [&](Id head, Id) { read(head, covered); }); break;
        case Op::Union:
            for (Id part : parts) read(part, covered);
            break;
        case Op::Repeat: read(parts[0], covered); break;
        case Op::State:
            for (size_t index = 0; index < transitions(e).size(); index += 2) read(transitions(e)[index], covered);
            break;
        case Op::Both:
        case Op::Minus:
            read(parts[0], covered);
            for (Id part : parts.subspan(1)) {
                ByteSet other;
                read(part, other);
                if (op(e) == Op::Both) covered.keep(other);
            }
        }
        size_t count = 0;
        for (unsigned low = covered.next(0), end; low < 256; low = covered.next(end)) {
            end = cuts.next(low + 1);
            found_[count++] = {Byte(low), Byte(end - 1), NONE};
        }
        at(e).edges = count ? arena_.copy(std::span(found_.data(), count)).data() : &no_edge_;
        at(e).edge_count = uint16_t(count);
    }

    Id compute(Id e, Byte byte) {
        struct Frame {
            std::vector<Id>& stack;
            size_t base = stack.size();
            ~Frame() { stack.resize(base); }
        } frame{stack_};
        auto push = [&](Id part) { arena_.meter().tick(), stack_.push_back(part); };
        Ids parts = operands(e);
        switch (op(e)) {
        case Op::Nothing:
        case Op::Empty: return NOTHING;
        case Op::Range: return EMPTY;
        case Op::Repeat: {
            Id rest = repeat(parts[0], parts[1] - (parts[1] > 0), parts[2] - (parts[2] != UNBOUNDED));
            return concat(derive(parts[0], byte), rest);
        }
        case Op::Minus: {
            Id keep = derive(parts[0], byte);
            return minus(keep, derive(parts[1], byte));
        }
        case Op::Concat: for_each_head(e, [&](Id head, Id tail) { push(concat(derive(head, byte), tail)); }); break;
        case Op::Union:
        case Op::Both:
            for (Id part : parts) push(derive(part, byte));
            break;
        case Op::State:
            for (Ids rest = transitions(e); !rest.empty(); rest = rest.subspan(2))
                if (Id label = derive(rest[0], byte); label != NOTHING) push(concat(label, state(parts[0], rest[1])));
        }
        Ids results = Ids(stack_).subspan(frame.base);
        return op(e) == Op::Both ? both(results) : either(results);
    }

    // Once a search such as `.*foo.*` has found its text, `.*` is among its options and takes in all the others.
    // Seeing that keeps products of searches small, and leads them all to one state whose mask is known.
    Id absorb(Id e) {
        // Absorbing takes derivatives of the star, and those must not come back here.
        if (absorbing_) return e;
        struct Guard {
            bool& flag;
            ~Guard() { flag = false; }
        } guard{absorbing_ = true};
        Ids parts = operands(e);
        auto within = [&](Id star) { return [this, star](Id part) { return cross(part, star) == star; }; };
        if (op(e) == Op::Minus) {
            Ids factors = op(parts[0]) == Op::Both ? operands(parts[0]) : parts.first(1);
            return is_star(parts[1]) && std::ranges::any_of(factors, within(parts[1])) ? NOTHING : e;
        }
        if (op(e) != Op::Union && op(e) != Op::Both) return e;
        auto star = std::ranges::find_if(parts, [&](Id part) { return is_star(part); });
        if (star == parts.end()) return e;
        std::vector<Id> others(parts.begin(), parts.end());
        std::erase(others, *star);
        if (op(e) == Op::Both) return std::ranges::any_of(others, within(*star)) ? both(others) : e;
        std::erase_if(others, within(*star));
        others.push_back(*star);
        return either(others);
    }

    bool is_star(Id e) const { return op(e) == Op::Repeat && operands(e)[1] == 0 && operands(e)[2] == UNBOUNDED; }

    // The one state that every text of `e` leads to from `state`. NOTHING if `e`'s form does not show that there is
    // one.
    Id cross(Id e, Id state) {
        for (; op(e) == Op::Concat && state != NOTHING; e = operands(e)[1]) state = cross(operands(e)[0], state);
        if (state == NOTHING || e == EMPTY || (e == state && is_star(e))) return state;
        Id key = crossings_.intern(std::array{e, state}).first;
        if (auto known = crossings_.value(key)) return *known;
        Ids parts = operands(e);
        Id end = NONE;
        auto agree = [&](Id next) { end = end == NONE || end == next ? next : NOTHING; };
        if (op(e) == Op::Range) {
            for (Id byte = parts[0]; byte <= parts[1] && end != NOTHING; ++byte) agree(derive(state, Byte(byte)));
        } else if (op(e) == Op::Union) {
            for (size_t index = 0; index < parts.size() && end != NOTHING; ++index) agree(cross(parts[index], state));
        } else {
            end = op(e) == Op::Repeat && cross(parts[0], state) == state ? state : NOTHING;
        }
        crossings_.value(key) = end;
        return end;
    }
};

}  // namespace structgen
