// What tokens go on with after a terminal has ended inside them. The trie nodes at which it can end are its *exits*,
// and what follows those is merged into one trie, only as far as it is walked.
#pragma once

#include "trie.hpp"

namespace structgen {

class Tails {
public:
    Tails(const Trie& trie, Arena& arena) : trie_(trie), arena_(arena), exits_(arena) {}

    // NONE stands for no exits.
    Id id_of(Ids exits) { return exits.empty() ? NONE : exits_.intern(exits).first; }
    Ids exits(Id id) const { return id == NONE ? Ids() : exits_[id]; }

    Branch& root(Id id) {
        if (!exits_.value(id)) exits_.value(id) = arena_.copy(std::array{pending(exits_[id], {})}).data();
        return *exits_.value(id);
    }

    // Merges a pending node's sources by one level. Most tails are refused at their first byte and never merged.
    void open(Branch& node) {
        Ids sources{node.sources, node.child_count};
        std::array<uint32_t, 257> starts{};
        for (Id source : sources)
            for (const Branch& child : trie_.node(source).below()) ++starts[child.byte + 1u];
        for (size_t byte = 1; byte <= 256; ++byte) starts[byte] += starts[byte - 1];
        arena_.meter().tick(starts[256]);
        std::span<Id> grouped = arena_.allocate<Id>(starts[256]);
        std::array<uint32_t, 257> ends = starts;
        for (Id source : sources)
            for (const Branch& child : trie_.node(source).below()) grouped[ends[child.byte]++] = trie_.index(child);
        std::vector<Branch> children;
        for (size_t byte = 0; byte < 256; ++byte)
            if (ends[byte] > starts[byte])
                children.push_back(merge(grouped.subspan(starts[byte], ends[byte] - starts[byte])));
        node.children = arena_.copy(children).data();
        node.child_count = uint32_t(children.size());
        node.pending = false;
    }

private:
    const Trie& trie_;
    Arena& arena_;
    Interner<Id, Branch*> exits_;

    Branch merge(Ids sources) {
        if (sources.size() == 1) return trie_.node(sources[0]);
        std::vector<Id> tokens;
        for (Id source : sources)
            for (Id token : trie_.node(source).ending()) tokens.push_back(token);
        return pending(sources, arena_.copy(tokens));
    }

    Branch pending(Ids sources, Ids tokens) const {
        Branch node{{nullptr},
                    tokens.data(),
                    uint32_t(sources.size()),
                    uint32_t(tokens.size()) & 0x7FFFFF,
                    true,
                    trie_.node(sources[0]).byte};
        node.sources = sources.data();
        return node;
    }
};

}  // namespace structgen
