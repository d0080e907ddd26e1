// A vocabulary's tokens, as an immutable trie in one array.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "storage.hpp"

namespace structgen {

// A node's children lie side by side in byte order, so a walk that refuses most of them touches little memory.
struct Branch {
    union {
        Branch* children;
        const Id* sources;  // while `pending`: the trie nodes that this one merges (see Reaches)
    };
    const Id* tokens;  // those that end here
    uint32_t child_count;
    uint32_t token_count : 23, pending : 1, byte : 8;

    std::span<Branch> below() const { return {children, child_count}; }
    Ids ending() const { return {tokens, token_count}; }
};

class Trie {
public:
    // Walks recurse once for each byte of a token, so its length bounds their stack.
    static constexpr size_t MOST_TOKENS = 1 << 22, LONGEST_PIECE = 1024;

    // An empty piece never matches as text, and nor does an end token.
    Trie(std::vector<std::string> pieces, std::vector<Id> end_tokens, std::unordered_map<std::string, Id> special)
        : pieces_(std::move(pieces)), end_tokens_(std::move(end_tokens)), special_(std::move(special)) {
        if (size() > MOST_TOKENS) throw LimitExceeded("a vocabulary holds at most 4,194,304 tokens");
        for (Id token : end_tokens_) {
            if (token >= size()) throw BadToken("end token " + std::to_string(token) + " is not in the vocabulary");
            pieces_[token].clear();
        }
        sort_tokens();
        build(0, sorted_);
        for (const Branch& child : root().below()) weights_[child.byte + 1u] = uint32_t(tokens_below(child).size());
        for (size_t byte = 1; byte <= 256; ++byte) weights_[byte] += weights_[byte - 1];
    }
    Trie(const Trie&) = delete;

    size_t size() const { return pieces_.size(); }
    size_t mask_words() const { return (size() + 31) / 32; }
    std::string_view piece(Id token) const { return pieces_[token]; }
    Ids end_tokens() const { return end_tokens_; }
    bool is_end(Id token) const { return std::ranges::find(end_tokens_, token) != end_tokens_.end(); }
    Ids longest_first() const { return longest_first_; }
    uint32_t longest() const { return longest_first_.empty() ? 0 : uint32_t(piece(longest_first_[0]).size()); }
    // How many tokens begin with one of these bytes.
    uint32_t weight(Byte low, Byte high) const { return weights_[high + 1u] - weights_[low]; }

    const Branch& root() const { return nodes_[0]; }
    const Branch& node(Id index) const { return nodes_[index]; }
    Id index(const Branch& node) const { return Id(&node - nodes_.data()); }
    // The bytes that lead to a node. `tokens` points at the first token below a node even if none ends there.
    std::string_view path(Id index) const { return piece(*nodes_[index].tokens).substr(0, depths_[index]); }
    uint32_t depth(Id index) const { return depths_[index]; }

    static Branch* child(const Branch& node, Byte byte) {
        auto found = std::ranges::lower_bound(node.below(), byte, {}, [](const Branch& b) { return b.byte; });
        return found != node.below().end() && found->byte == byte ? &*found : nullptr;
    }

    // The tokens that end at a node or go on from it.
    static Ids tokens_below(const Branch& node) {
        const Branch* last = &node;
        while (last->child_count) last = &last->below().back();
        return {node.tokens, last->tokens + last->token_count};
    }

    const Branch* find(std::string_view bytes) const {
        const Branch* node = &root();
        for (size_t index = 0; node && index < bytes.size(); ++index) node = child(*node, Byte(bytes[index]));
        return node;
    }

    // The token with this spelling, control tokens first, or NONE.
    Id spelled(const std::string& text) const {
        if (auto found = special_.find(text); found != special_.end() && found->second < size()) return found->second;
        const Branch* node = find(text);
        return node && node->token_count ? *node->tokens : NONE;
    }

private:
    std::vector<std::string> pieces_;
    std::vector<Id> end_tokens_, sorted_, longest_first_;
    std::unordered_map<std::string, Id> special_;
    std::vector<Branch> nodes_;
    std::vector<uint16_t> depths_;
    std::array<uint32_t, 257> weights_{};

    // Also sets aside room for exactly the nodes that `build` makes, so that they never move.
    void sort_tokens() {
        std::vector<std::pair<uint64_t, Id>> keyed;  // the first eight bytes settle most comparisons
        std::vector<std::vector<Id>> by_length(LONGEST_PIECE + 1);
        for (Id token = 0; token < size(); ++token) {
            std::string_view bytes = piece(token);
            if (bytes.size() > LONGEST_PIECE)
                throw LimitExceeded("token " + std::to_string(token) + " is over 1,024 bytes long");
            if (bytes.empty()) continue;
            uint64_t key = 0;
            for (size_t index = 0; index < 8; ++index) key = key << 8 | (index < bytes.size() ? Byte(bytes[index]) : 0);
            keyed.push_back({key, token});
            by_length[bytes.size()].push_back(token);
        }
        std::ranges::stable_sort(keyed, [&](auto a, auto b) {
            return a.first != b.first ? a.first < b.first : piece(a.second) < piece(b.second);
        });
        size_t count = 1;
        std::string_view previous;
        for (auto [key, token] : keyed) {
            count += size_t(piece(token).end() - std::ranges::mismatch(piece(token), previous).in1);
            previous = piece(token);
            sorted_.push_back(token);
        }
        for (auto same = by_length.rbegin(); same != by_length.rend(); ++same)
            longest_first_.insert(longest_first_.end(), same->begin(), same->end());
        nodes_.reserve(count), depths_.reserve(count);
        nodes_.push_back({{nullptr}, sorted_.data(), 0, 0, 0, 0}), depths_.push_back(0);
    }

    void build(size_t index, Ids tokens) {
        size_t depth = depths_[index], first = nodes_.size();
        auto rest = std::ranges::find_if(tokens, [&](Id token) { return piece(token).size() > depth; });
        nodes_[index].token_count = uint32_t(rest - tokens.begin()) & 0x7FFFFF;
        for (; rest != tokens.end(); ++rest) {
            Byte byte = Byte(piece(*rest)[depth]);
            if (nodes_.size() > first && nodes_.back().byte == byte) continue;
            nodes_.push_back({{nullptr}, &*rest, 0, 0, 0, byte}), depths_.push_back(uint16_t(depth + 1));
        }
        size_t end = nodes_.size();
        nodes_[index].children = nodes_.data() + first;
        nodes_[index].child_count = uint32_t(end - first);
        for (size_t child = first; child < end; ++child)
            build(child,
                  {nodes_[child].tokens, child + 1 < end ? nodes_[child + 1].tokens : tokens.data() + tokens.size()});
    }
};

}  // namespace structgen
