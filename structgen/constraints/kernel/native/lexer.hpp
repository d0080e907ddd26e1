// The lazy DFA without its dead ends: a step leads only to a state that can still reach a match.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "derivatives.hpp"

namespace structgen {

class Lexer : public Derivatives {
public:
    using Derivatives::Derivatives;

    // An expression with its counters' upper bounds lifted. Up to `horizon` bytes, the two match the same texts.
    struct Relaxed {
        Id expression;
        uint32_t horizon;
    };

    Id step(Id e, Byte byte) {
        if (const Id* table = at(e).table; table && table[byte] != NONE) [[likely]]
            return table[byte];
        return step_slowly(e, byte);
    }

    Id step(Id e, std::string_view bytes) {
        for (size_t index = 0; index < bytes.size() && e != NOTHING; ++index) e = step(e, Byte(bytes[index]));
        return e;
    }

    // The length of the shortest match, or UNBOUNDED.
    uint32_t distance(Id e) {
        if (auto known = known_distance(e)) return *known;
        uint32_t found = measure(e);
        details(e).distance = found;
        return found;
    }

    void append_shortest(Id e, std::vector<Id>& bytes) {
        for (size_t end = bytes.size() + distance(e); bytes.size() < end;) {
            arena_.meter().tick();
            // Each round of a minimum count is the same, and stepping through them would make a state for every byte.
            if (Id head = op(e) == Op::Concat ? operands(e)[0] : e; op(head) == Op::Repeat && operands(head)[1] > 1) {
                size_t from = bytes.size(), to = from + distance(head);
                append_shortest(operands(head)[0], bytes);
                while (bytes.size() < to) bytes.push_back(bytes[from++]);
                e = head == e ? EMPTY : operands(e)[1];
                continue;
            }
            size_t left = end - bytes.size();
            auto closer = [&](Byte byte) { return distance(derive(e, byte)) < left; };
            // Filler reads better as a letter or a digit than as the lowest byte that fits.
            Byte byte = closer('a') ? 'a' : '0';
            for (auto edge = edges(e).begin(); !closer(byte); ++edge) byte = edge->low;
            bytes.push_back(byte);
            e = derive(e, byte);
        }
    }

    Relaxed relax(Id e) {
        if (!at(e).counted) return {e, UNBOUNDED};
        if (details(e).relaxed.expression == NONE) {
            Relaxed found = lift(e);
            details(e).relaxed = found;
        }
        return details(e).relaxed;
    }

    // The counter that bounds the length of an intersection at the start of `e`, or NONE.
    Id length_of(Id e) const {
        Id head = op(e) == Op::Concat ? operands(e)[0] : e;
        for (Id part : op(head) == Op::Both ? operands(head) : Ids())
            if (op(part) == Op::Repeat && is_counter(operands(part)[1], operands(part)[2])) return part;
        return NONE;
    }

    // Lifts that counter alone. The pattern beside it keeps its own, and has few states without it.
    Relaxed without_length(Id e) {
        Id head = op(e) == Op::Concat ? operands(e)[0] : e, length = length_of(e);
        std::vector<Id> parts(operands(head).begin(), operands(head).end());
        std::ranges::replace(parts, length, repeat(operands(length)[0], operands(length)[1], UNBOUNDED));
        return {concat(both(parts), head == e ? EMPTY : operands(e)[1]), operands(length)[2]};
    }

    // No live state that `e` leads to is further than this from a match. UNBOUNDED if there are too many to tell.
    uint32_t slack(Id e) {
        if (details(e).slack) return *details(e).slack;
        std::vector<Id> states{e};
        std::unordered_set<Id> seen{e};
        uint32_t most = 0;
        for (size_t index = 0; index < states.size() && most != UNBOUNDED; ++index) {
            Id state = states[index];
            if (auto known = details(state).slack) {
                most = std::max(most, *known);
                continue;
            }
            most = states.size() > MOST_SLACK_STATES ? UNBOUNDED : std::max(most, distance(state));
            for (Edge edge : edges(state))
                if (Id next = step(state, edge.low); next != NOTHING && seen.insert(next).second)
                    states.push_back(next);
        }
        for (Id state : states)
            if (!details(state).slack) details(state).slack = most;
        return most;
    }

private:
    static constexpr uint32_t LOOKUPS_FOR_A_TABLE = 600, MOST_SLACK_STATES = 4096;

    // What only expressions with counters or intersections need.
    struct Details {
        std::optional<uint32_t> distance, slack;
        Relaxed relaxed{NONE, 0};
    };
    std::vector<Details> details_;

    Details& details(Id e) {
        if (at(e).details == NONE) {
            details_.emplace_back();
            at(e).details = Id(details_.size() - 1);
            arena_.charge(sizeof(Details) * 3 / 2);
        }
        return details_[at(e).details];
    }

    Id step_slowly(Id e, Byte byte) {
        Id next = derive(e, byte);
        if (distance(next) == UNBOUNDED) next = NOTHING;
        if (!at(e).table && ++at(e).lookups > LOOKUPS_FOR_A_TABLE) {
            at(e).table = arena_.allocate<Id>(256).data();
            std::fill_n(at(e).table, 256, NONE);
        }
        if (at(e).table) at(e).table[byte] = next;
        return next;
    }

    std::optional<uint32_t> known_distance(Id e) {
        const Expression& traits = at(e);
        if (traits.plain || traits.floor == 0) return traits.floor;
        return traits.details == NONE ? std::nullopt : details_[traits.details].distance;
    }

    uint32_t measure(Id e) {
        Ids parts = operands(e);
        uint32_t total = 0;
        switch (op(e)) {
        case Op::Concat:
            for (; op(e) == Op::Concat && !known_distance(e); e = operands(e)[1])
                total = add_lengths(total, distance(operands(e)[0]));
            return add_lengths(total, distance(e));
        case Op::Union:
            total = UNBOUNDED;
            for (Id part : parts) total = std::min(total, distance(part));
            return total;
        case Op::Repeat: return add_lengths(0, distance(parts[0]), parts[1]);
        default:
            // Each count is a state of its own, but all of them share one search while the bound is far away.
            if (auto [relaxed, horizon] = relax(e); relaxed != e) {
                total = distance(relaxed);
                if (total == UNBOUNDED || total <= horizon) return total;
            }
            return search(e);
        }
    }

    // A* over the DFA. It settles every state on the path that it finds, or else every state that it saw.
    uint32_t search(Id start) {
        struct Visit {
            uint32_t depth;
            Id parent;
        };
        using Candidate = std::tuple<uint32_t, uint32_t, Id>;  // the estimated total, what is left of it, the state
        std::unordered_map<Id, Visit> visits{{start, {0, NONE}}};
        std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
        queue.push({at(start).floor, at(start).floor, start});
        while (!queue.empty()) {
            auto [total, left, e] = queue.top();
            queue.pop();
            if (left == 0) {
                // No state is nearer to a match than this search found, which steers later ones (Adaptive A*).
                for (auto [seen, visit] : visits)
                    if (!known_distance(seen) && visit.depth < total)
                        at(seen).floor = std::max(at(seen).floor, total - visit.depth);
                for (Id on = visits[e].parent; on != NONE; on = visits[on].parent)
                    details(on).distance = total - visits[on].depth;
                return total;
            }
            uint32_t depth = visits[e].depth + 1;
            for (Edge& edge : edges(e)) {
                arena_.meter().tick(24);
                Id next = follow(e, edge);
                std::optional<uint32_t> known = known_distance(next);
                if (known == UNBOUNDED) continue;
                auto [visit, fresh] = visits.try_emplace(next);
                if (!fresh && visit->second.depth <= depth) continue;
                visit->second = {depth, e};
                queue.push({add_lengths(depth, known.value_or(at(next).floor)), known ? 0 : at(next).floor, next});
            }
        }
        for (const auto& visit : visits) details(visit.first).distance = UNBOUNDED;
        return UNBOUNDED;
    }

    Relaxed lift(Id e) {
        Ids parts = operands(e);
        if (op(e) == Op::Minus) {
            Relaxed keep = relax(parts[0]);
            return {minus(keep.expression, parts[1]), keep.horizon};
        }
        if (op(e) == Op::Repeat) {
            Relaxed item = relax(parts[0]);
            if (!is_counter(parts[1], parts[2])) return {repeat(item.expression, parts[1], parts[2]), item.horizon};
            return {repeat(item.expression, parts[1], UNBOUNDED), std::min(item.horizon, parts[2])};
        }
        std::vector<Id> items;
        if (op(e) == Op::Concat) {
            for (; op(e) == Op::Concat && at(e).counted; e = operands(e)[1]) items.push_back(operands(e)[0]);
            Relaxed whole = relax(e);
            for (auto head = items.rbegin(); head != items.rend(); ++head) {
                Relaxed part = relax(*head);
                whole = {concat(part.expression, whole.expression),
                         std::min(part.horizon, add_lengths(whole.horizon, at(*head).floor))};
            }
            return whole;
        }
        uint32_t horizon = UNBOUNDED;
        for (Id part : parts) {
            Relaxed item = relax(part);
            items.push_back(item.expression);
            horizon = std::min(horizon, item.horizon);
        }
        return {op(e) == Op::Both ? both(items) : either(items), horizon};
    }
};

}  // namespace structgen
