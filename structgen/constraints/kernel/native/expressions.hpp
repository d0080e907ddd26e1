// Regular expressions over bytes, hash-consed: equal expressions have one id, whichever grammar they came from.
// Constructors simplify, so that an expression has only finitely many derivatives.
#pragma once

#include <queue>

#include "storage.hpp"

namespace structgen {

enum class Op : Id { Nothing, Empty, Range, Concat, Union, Repeat, Both, Minus, State };

constexpr Id NOTHING = 0, EMPTY = 1;

// The bytes from `low` to `high` all lead to one derivative, which is NONE until it is needed.
struct Edge {
    Byte low, high;
    Id target;
};

struct Expression {
    uint32_t floor = 0;    // no match is shorter; 0 exactly if the empty text matches
    bool plain = true;     // free of Both and Minus, so `floor` is exact and only NOTHING matches nothing
    bool counted = false;  // holds a repeat that `Lexer::relax` would lift
    // The rest is filled in on demand, by Lexer and Reaches.
    uint16_t edge_count = 0;
    uint32_t lookups = 0;
    Id details = NONE, reach = NONE;
    Edge* edges = nullptr;
    Id* table = nullptr;
};

class Expressions {
public:
    explicit Expressions(Meter& meter) : arena_(meter), pool_(arena_), automata_(arena_) {
        make(Op::Nothing, {}, {UNBOUNDED});
        make(Op::Empty, {}, {0});
    }

    Op op(Id e) const { return Op(pool_[e][0]); }
    Ids operands(Id e) const { return pool_[e].subspan(1); }
    Expression& at(Id e) { return pool_.value(e); }
    bool nullable(Id e) const { return pool_.value(e).floor == 0; }

    Id range(Byte low, Byte high) { return make(Op::Range, std::array<Id, 2>{low, high}, {1}); }

    // Concatenations lean right: a head is never itself a Concat.
    Id concat(Id head, Id tail) {
        if (head == NOTHING || tail == NOTHING) return NOTHING;
        if (head == EMPTY || tail == EMPTY) return head == EMPTY ? tail : head;
        spine_.clear();
        for (; op(head) == Op::Concat; head = operands(head)[1]) spine_.push_back(operands(head)[0]);
        spine_.push_back(head);
        for (size_t index = spine_.size(); index--;) {
            std::array parts{spine_[index], tail};
            tail = make(Op::Concat, parts, combine(parts, add_lengths(at(parts[0]).floor, at(tail).floor)));
        }
        return tail;
    }

    Id either(Ids options) {
        if (options.size() == 1) return options[0];
        std::vector<Id>& flat = flatten(Op::Union, options);
        std::erase(flat, NOTHING);
        drop_covered(flat);
        if (flat.size() < 2) return flat.empty() ? NOTHING : flat[0];
        uint32_t floor = UNBOUNDED;
        for (Id e : flat) floor = std::min(floor, at(e).floor);
        return make(Op::Union, flat, combine(flat, floor));
    }

    Id repeat(Id item, uint32_t least, uint32_t most) {
        if (least > most) return NOTHING;
        if (nullable(item)) least = 0;
        if (item == NOTHING) return least ? NOTHING : EMPTY;
        if (item == EMPTY || most == 0) return EMPTY;
        if (most == 1 && (least == 1 || nullable(item))) return item;
        Expression traits = combine(std::array{item}, add_lengths(0, at(item).floor, least));
        traits.counted |= is_counter(least, most);
        return make(Op::Repeat, std::array{item, least, most}, traits);
    }

    Id both(Ids items) {
        std::vector<Id>& flat = flatten(Op::Both, items);
        if (flat.size() == 1 || flat[0] == NOTHING) return flat[0];
        uint32_t floor = 0;
        for (Id e : flat) floor = std::max(floor, at(e).floor);
        if (flat[0] == EMPTY) return floor ? NOTHING : EMPTY;
        return make(Op::Both, flat, {floor, false, combine(flat, floor).counted});
    }

    Id minus(Id keep, Id drop) {
        if (keep == NOTHING || drop == NOTHING) return keep;
        if (keep == drop) return NOTHING;
        if (keep == EMPTY) return nullable(drop) ? NOTHING : EMPTY;
        uint32_t floor = std::max<uint32_t>(at(keep).floor, nullable(drop));
        return make(Op::Minus, std::array{keep, drop}, {floor, false, at(keep).counted});
    }

    // The start of an automaton. For each state, `table` holds whether it accepts, its number of edges, and then the
    // label and the target of each. Labels are plain and not nullable.
    Id automaton(Ids table) {
        Id id = automata_.intern(table).first;
        if (automata_.value(id).empty()) automata_.value(id) = arena_.copy(measure_states(table));
        return state(id, 0);
    }

protected:
    Arena arena_;

    // Smaller bounds cost less to walk than to lift.
    static bool is_counter(uint32_t least, uint32_t most) { return most != UNBOUNDED && most >= 8 && most > least; }

    Id state(Id automaton, Id index) {
        uint32_t floor = automata_.value(automaton)[index].floor;
        return floor == UNBOUNDED ? NOTHING : make(Op::State, std::array{automaton, index}, {floor});
    }

    // Label, target, label, target... of a State expression.
    Ids transitions(Id e) const {
        Id automaton = operands(e)[0];
        Ids row = automata_[automaton].subspan(automata_.value(automaton)[operands(e)[1]].offset);
        return row.subspan(2, 2 * row[1]);
    }

private:
    struct Row {
        uint32_t offset, floor;
    };

    Interner<Id, Expression> pool_;
    Interner<Id, std::span<const Row>> automata_;
    std::vector<Id> key_, spine_, flat_;

    Id make(Op op, Ids operands, const Expression& traits) {
        key_.assign(1, Id(op));
        key_.insert(key_.end(), operands.begin(), operands.end());
        auto [id, fresh] = pool_.intern(key_);
        if (fresh) at(id) = traits;
        return id;
    }

    Expression combine(Ids parts, uint32_t floor) {
        Expression traits{floor};
        for (Id e : parts) traits.plain &= at(e).plain, traits.counted |= at(e).counted;
        return traits;
    }

    std::vector<Id>& flatten(Op outer, Ids items) {
        flat_.clear();
        for (Id e : items) {
            if (op(e) == outer) flat_.insert(flat_.end(), operands(e).begin(), operands(e).end());
            else flat_.push_back(e);
        }
        arena_.meter().tick(flat_.size());
        sort_unique(flat_);
        return flat_;
    }

    // An ambiguous counter such as `(\w+ ?){0,500}` would otherwise keep an option for every count that it may be at.
    void drop_covered(std::vector<Id>& options) {
        if (options.size() > 32) return;
        for (size_t index = options.size(); index--;) {
            Id e = options[index];
            if (at(e).counted && std::ranges::any_of(options, [&](Id other) { return other != e && covers(other, e); }))
                options.erase(options.begin() + ptrdiff_t(index));
        }
    }

    // Whether the two are the same but for counts, and each of `wide`'s takes in `narrow`'s.
    bool covers(Id wide, Id narrow) const {
        while (wide != narrow) {
            if (op(wide) != op(narrow)) return false;
            Ids a = operands(wide), b = operands(narrow);
            if (op(wide) == Op::Repeat) return a[0] == b[0] && a[1] <= b[1] && a[2] >= b[2];
            if (op(wide) != Op::Concat || !covers(a[0], b[0])) return false;
            wide = a[1], narrow = b[1];
        }
        return true;
    }

    // Finds each state's row, and its distance from acceptance by Dijkstra's algorithm over the reversed edges.
    std::vector<Row> measure_states(Ids table) {
        using Step = std::pair<uint32_t, Id>;
        std::vector<Row> rows;
        for (uint32_t offset = 0; offset < table.size(); offset += 2 + 2 * table[offset + 1])
            rows.push_back({offset, UNBOUNDED});
        std::vector<std::vector<Step>> sources(rows.size());
        std::priority_queue<Step, std::vector<Step>, std::greater<>> queue;
        for (Id from = 0; from < rows.size(); ++from) {
            Ids row = table.subspan(rows[from].offset);
            if (row[0]) queue.push({0, from});
            for (Id edge = 1; edge <= row[1]; ++edge) {
                const Expression& label = at(row[2 * edge]);
                if (!label.plain || label.floor == 0 || row[2 * edge + 1] >= rows.size())
                    throw BadGrammar("an automaton has an edge with a bad label or target");
                sources[row[2 * edge + 1]].push_back({label.floor, from});
            }
        }
        while (!queue.empty()) {
            auto [distance, to] = queue.top();
            queue.pop();
            if (distance >= rows[to].floor) continue;
            rows[to].floor = distance;
            for (auto [length, from] : sources[to]) queue.push({add_lengths(distance, length), from});
        }
        return rows;
    }
};

}  // namespace structgen
