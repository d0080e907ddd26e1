// Earley items over the program's own nodes: what each expects next, and its cheapest way to an end.
#pragma once

#include "named_tokens.hpp"
#include "terminals.hpp"

namespace structgen {

// A node that is partly read. `dot` is how many children of a Sequence are read, or whether a Alternation is made.
// For Members it is a phase in its low two bits, below the next index (ordered) or the id of the set used (unordered).
struct Item {
    Id node, origin;
    uint32_t dot = 0, count = 0;
    auto operator<=>(const Item&) const = default;
};

class Items {
public:
    Items(const Program& program, Terminals& terminals, const NamedTokens& named, Arena& arena)
        : program_(program), used_sets_(arena), costs_(program.size(), UNBOUNDED), cheapest_(program.size(), NONE) {
        used_sets_.intern({});
        for (Id id : program.order()) {
            if (program[id].terminal) arena.meter().renew(), costs_[id] = terminals.cost(id);
            if (program[id].kind == Kind::Tokens && named.example_of(id) != NONE) costs_[id] = 1;
        }
        while (lower_costs(arena.meter()) && program.is_recursive()) {
        }
    }

    // The length of a node's shortest text: 0 if it is nullable, UNBOUNDED if it matches nothing.
    uint32_t cost(Id node) const { return costs_[node]; }

    uint32_t cost_to_end(const Item& item) const {
        uint32_t total = 0;
        bool possible =
            for_cheapest_end(item, [&](Id child, uint32_t times) { total = add_lengths(total, costs_[child], times); });
        return possible ? total : UNBOUNDED;
    }

    bool may_end(const Item& item) const {
        const Node& node = program_[item.node];
        switch (node.kind) {
        case Kind::Alternation: return item.dot;
        case Kind::Repeat: return item.count >= node.least || costs_[node.children[0]] == 0;
        case Kind::Members:
            return (item.dot & 3) != AfterSeparator && item.count >= node.least && remaining(item).required == 0;
        default: return item.dot == node.children.size();
        }
    }

    // Whether ending is all that the item can do.
    bool must_end(const Item& item) const {
        const Node& node = program_[item.node];
        return node.kind == Kind::Repeat ? item.count == node.most : node.kind != Kind::Members && may_end(item);
    }

    // Whether a member with a key may come next.
    bool awaits_key(const Item& item) const { return program_[item.node].has_keys && (item.dot & 3) != AfterEntry; }

    Item after_entry(const Item& item, uint32_t index) {
        return {item.node, item.origin, progress_after(item, index) << 2 | AfterEntry,
                one_more(program_[item.node], item.count)};
    }

    // Visits each child that may come next and leads to an end, with the item that follows it. Members with keys are
    // left to `Keys`.
    template <class Visit> void for_each_next(const Item& item, Visit visit) {
        const Node& node = program_[item.node];
        auto offer = [&](Id child, uint32_t dot, uint32_t count) {
            if (costs_[child] != UNBOUNDED) visit(child, Item{item.node, item.origin, dot, count});
        };
        if (must_end(item)) return;
        switch (node.kind) {
        case Kind::Alternation:
            for (Id option : node.children) offer(option, 1, 0);
            break;
        case Kind::Repeat: offer(node.children[0], 0, one_more(node, item.count)); break;
        case Kind::Members:
            if ((item.dot & 3) != AfterEntry) {
                for_each_entry(item, [&](uint32_t index) {
                    Id child = node.children[index];
                    if (index == member_count(node) || program_[child].key == NONE)
                        visit(child, after_entry(item, index));
                });
            } else {
                bool more = false;
                for_each_entry(item, [&](uint32_t) { more = true; });
                if (more) offer(node.children.back(), (item.dot & ~3u) | AfterSeparator, item.count);
            }
            break;
        default: offer(node.children[item.dot], item.dot + 1, 0);
        }
    }

    // Visits the index of each entry after which the required members and the counts can still be met.
    template <class Visit> void for_each_entry(const Item& item, Visit visit) const {
        const Node& node = program_[item.node];
        uint32_t members = member_count(node);
        bool endless = costs_[node.children[members]] != UNBOUNDED;
        uint64_t most = costs_[node.children.back()] == UNBOUNDED ? std::min(node.most, 1u) : node.most;
        Remaining left = remaining(item);
        auto fits = [&](uint32_t required, uint32_t available) {
            return uint64_t(item.count) + 1 + required <= most && (endless || item.count + 1 + available >= node.least);
        };
        for (uint32_t index = node.flag ? item.dot >> 2 : 0; index < members; ++index) {
            if (!is_open(item, index) || costs_[node.children[index]] == UNBOUNDED) continue;
            if (fits(left.required - node.data[index], left.available - 1)) visit(index);
            if (node.flag && node.data[index]) return;
            if (node.flag) --left.available;
        }
        if (endless && fits(left.required, left.available)) visit(members);
    }

    // Visits the children on the item's shortest way to an end, in order, with how often each repeats.
    // Returns false if there is no such way.
    template <class Visit> bool for_cheapest_end(const Item& item, Visit visit) const {
        const Node& node = program_[item.node];
        switch (node.kind) {
        case Kind::Alternation:
            if (!item.dot && cheapest_[item.node] != NONE) visit(cheapest_[item.node], 1);
            return item.dot || cheapest_[item.node] != NONE;
        case Kind::Repeat:
            visit(node.children[0], node.least - std::min(node.least, item.count));
            return node.least <= node.most;
        case Kind::Members: return for_cheapest_entries(item, visit);
        default:
            for (Id child : Ids(node.children).subspan(item.dot)) visit(child, 1);
            return true;
        }
    }

private:
    enum Phase : uint32_t { AtStart, AfterEntry, AfterSeparator };
    struct Remaining {
        uint32_t required = 0, available = 0;
    };
    // The most entries that a shortest way to an end is spelled out for.
    static constexpr uint32_t MOST_ENTRIES = 1 << 20;

    const Program& program_;
    Interner<uint32_t> used_sets_;
    std::vector<uint32_t> costs_;
    std::vector<Id> cheapest_;  // of a Alternation's options; set only by a strict gain, so following it never loops
    std::vector<uint32_t> scratch_;

    bool lower_costs(Meter& meter) {
        bool changed = false;
        for (Id id : program_.order()) {
            const Node& node = program_[id];
            if (node.terminal || node.kind == Kind::Tokens) continue;
            meter.tick(1 + node.children.size());
            if (node.kind == Kind::Alternation) {
                for (Id option : node.children)
                    if (costs_[option] < costs_[id])
                        costs_[id] = costs_[option], cheapest_[id] = option, changed = true;
            } else if (uint32_t cost = cost_to_end({id, NONE}); cost < costs_[id]) {
                costs_[id] = cost, changed = true;
            }
        }
        return changed;
    }

    // Counts past the last one that matters are all the same, so that a loop returns to a state seen before.
    static uint32_t one_more(const Node& node, uint32_t count) {
        return node.most == UNBOUNDED ? std::min(count + 1, node.least) : count + 1;
    }

    // The extra's index follows the members'.
    static uint32_t member_count(const Node& node) { return uint32_t(node.data.size()); }

    bool is_open(const Item& item, uint32_t index) const {
        if (program_[item.node].flag) return index >= item.dot >> 2;
        Ids used = used_sets_[item.dot >> 2];
        return used.empty() || !has_bit(used.data(), index);
    }

    Remaining remaining(const Item& item) const {
        const Node& node = program_[item.node];
        Remaining left;
        for (uint32_t index = node.flag ? item.dot >> 2 : 0; index < member_count(node); ++index)
            if (is_open(item, index))
                left.required += node.data[index], left.available += costs_[node.children[index]] != UNBOUNDED;
        return left;
    }

    uint32_t progress_after(const Item& item, uint32_t index) {
        const Node& node = program_[item.node];
        if (node.flag) return std::min(index + 1, member_count(node));
        if (index == member_count(node)) return item.dot >> 2;
        Ids used = used_sets_[item.dot >> 2];
        scratch_.assign(used.begin(), used.end());
        scratch_.resize((member_count(node) + 31) / 32);
        set_bit(scratch_, index);
        return used_sets_.intern(scratch_).first;
    }

    template <class Visit> bool for_cheapest_entries(const Item& item, Visit visit) const {
        const Node& node = program_[item.node];
        uint32_t members = member_count(node), phase = item.dot & 3;
        std::vector<uint32_t> chosen, spare;
        for (uint32_t index = 0; index < members; ++index)
            if (is_open(item, index)) (node.data[index] ? chosen : spare).push_back(index);
        size_t wanted = std::max<size_t>(node.least - std::min(node.least, item.count), phase == AfterSeparator);
        wanted = std::max(wanted, chosen.size());
        if (wanted + item.count > node.most) return false;
        if (wanted > MOST_ENTRIES) throw LimitExceeded("a list must hold over 1,048,576 entries");
        if (chosen.size() < wanted) {
            auto cost_of = [&](uint32_t index) { return costs_[node.children[index]]; };
            std::ranges::stable_sort(spare, {}, cost_of);
            for (uint32_t index : spare)
                if (chosen.size() < wanted && cost_of(index) <= cost_of(members)) chosen.push_back(index);
            std::ranges::sort(chosen);
            chosen.resize(wanted, members);
        }
        for (size_t index = 0; index < chosen.size(); ++index) {
            if (index || phase == AfterEntry) visit(node.children.back(), 1);
            visit(node.children[chosen[index]], 1);
        }
        return true;
    }
};

}  // namespace structgen
