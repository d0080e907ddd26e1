// A trie that only grows, and that can go back to any earlier size.
#pragma once

#include "storage.hpp"

namespace structgen {

class Trail {
public:
    size_t size() const { return nodes_.size(); }
    Id parent(Id node) const { return nodes_[node].parent; }
    uint32_t symbol(Id node) const { return nodes_[node].symbol; }

    // The child of `parent` by `symbol`, and whether it is new. A root's parent is NONE.
    std::pair<Id, bool> extend(Id parent, uint32_t symbol) {
        if (size() * 2 >= slots_.size()) grow();
        Id& slot = slot_of({parent, symbol});
        if (slot != NONE) return {slot, false};
        nodes_.push_back({parent, symbol});
        return {slot = Id(size() - 1), true};
    }

    bool holds(Id parent, uint32_t symbol) { return size() && slot_of({parent, symbol}) != NONE; }

    // Emptying slots in the reverse of the order that filled them leaves every other node where a search finds it.
    void truncate(size_t kept) {
        for (; size() > kept; nodes_.pop_back()) slot_of(nodes_.back()) = NONE;
    }

private:
    static constexpr size_t MOST_NODES = 1 << 25;

    struct Link {
        Id parent;
        uint32_t symbol;
        bool operator==(const Link&) const = default;
    };
    std::vector<Link> nodes_;
    std::vector<Id> slots_;

    Id& slot_of(Link link) {
        size_t at = (std::bit_cast<uint64_t>(link) * 0x9E3779B97F4A7C15 >> 32) * 0x9E3779B97F4A7C15 >> 32;
        for (;; ++at)
            if (Id& slot = slots_[at & (slots_.size() - 1)]; slot == NONE || nodes_[slot] == link) return slot;
    }

    void grow() {
        if (size() >= MOST_NODES) throw LimitExceeded("lists whose entries must differ hold over 32 MB of this text");
        slots_.assign(std::max<size_t>(64, slots_.size() * 2), NONE);
        for (Id node = 0; node < size(); ++node) slot_of(nodes_[node]) = node;
    }
};

}  // namespace structgen
