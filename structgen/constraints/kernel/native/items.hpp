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
        : program_(program),
          arena_(arena),
          used_sets_(arena),
          censuses_(arena),
          costs_(program.size(), UNBOUNDED),
          cheapest_(program.size(), NONE) {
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

    bool may_end(const Item& item) {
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
    bool must_end(const Item& item) {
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
                Entries next = entries(item);
                for_each_bit(next.members, census(item.node).keyless,
                             [&](uint32_t index) { visit(node.children[index], after_entry(item, index)); });
                if (next.extra) visit(node.children[member_count(node)], after_entry(item, member_count(node)));
            } else if (Entries next = entries(item); next.extra || std::ranges::any_of(next.members, std::identity())) {
                offer(node.children.back(), (item.dot & ~3u) | AfterSeparator, item.count);
            }
            break;
        default: offer(node.children[item.dot], item.dot + 1, 0);
        }
    }

    // The entries of a Members item after which the required members and the counts can still be met.
    struct Entries {
        Ids members;  // a bitmask, which lasts until the next call
        bool extra;
    };

    Entries entries(const Item& item) {
        const Node& node = program_[item.node];
        uint32_t members = member_count(node);
        bool endless = costs_[node.children[members]] != UNBOUNDED;
        uint64_t most = costs_[node.children.back()] == UNBOUNDED ? std::min(node.most, 1u) : node.most;
        Census all = census(item.node);
        Remaining left = remaining(item);
        auto fits = [&](uint32_t required, uint32_t available) {
            return uint64_t(item.count) + 1 + required <= most && (endless || item.count + 1 + available >= node.least);
        };
        entries_.assign(all.possible.size(), 0);
        if (!node.flag) {
            uint32_t required = fits(left.required - 1, left.available - 1) ? UINT32_MAX : 0;
            uint32_t optional = fits(left.required, left.available - 1) ? UINT32_MAX : 0;
            for (size_t at = 0; at < entries_.size(); ++at)
                entries_[at] = unused(item, at) & all.possible[at] &
                               ((all.required[at] & required) | (~all.required[at] & optional));
        }
        for (uint32_t index = item.dot >> 2; node.flag && index < members; ++index) {
            if (!has_bit(all.possible.data(), index)) continue;
            if (fits(left.required - node.data[index], --left.available)) set_bit(entries_, index);
            if (node.data[index]) return {entries_, false};
        }
        return {entries_, endless && fits(left.required, left.available)};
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
    // Bitmasks over a node's members: those that are required, that match some text, and that `Keys` does not read.
    struct Census {
        Bitmask required, possible, keyless;
    };
    // The most entries that a shortest way to an end is spelled out for.
    static constexpr uint32_t MOST_ENTRIES = 1 << 20;

    const Program& program_;
    Arena& arena_;
    Interner<uint32_t> used_sets_;
    Interner<Id, Census> censuses_;
    std::vector<uint32_t> costs_;
    std::vector<Id> cheapest_;  // of a Alternation's options; set only by a strict gain, so following it never loops
    std::vector<uint32_t> scratch_, entries_;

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

    Census census(Id id) {
        auto [key, is_new] = censuses_.intern(std::array{id});
        if (!is_new) return censuses_.value(key);
        const Node& node = program_[id];
        auto blank = [&] { return blank_bitmask((member_count(node) + 31) / 32, arena_); };
        Census all{blank(), blank(), blank()};
        for (uint32_t index = 0; index < member_count(node); ++index) {
            if (node.data[index]) set_bit(all.required, index);
            if (costs_[node.children[index]] != UNBOUNDED) set_bit(all.possible, index);
            if (program_[node.children[index]].key == NONE) set_bit(all.keyless, index);
        }
        return censuses_.value(key) = all;
    }

    // A word of the bitmask of the members that an item has neither read nor passed over.
    uint32_t unused(const Item& item, size_t at) const {
        uint32_t progress = item.dot >> 2;
        if (program_[item.node].flag)
            return at == progress / 32 ? UINT32_MAX << progress % 32 : at > progress / 32 ? UINT32_MAX : 0;
        return progress ? ~used_sets_[progress][at] : UINT32_MAX;
    }

    Remaining remaining(const Item& item) {
        Census all = census(item.node);
        Remaining left;
        for (size_t at = 0; at < all.possible.size(); ++at) {
            left.required += uint32_t(std::popcount(unused(item, at) & all.required[at]));
            left.available += uint32_t(std::popcount(unused(item, at) & all.possible[at]));
        }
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
            if (unused(item, index / 32) >> index % 32 & 1) (node.data[index] ? chosen : spare).push_back(index);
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
