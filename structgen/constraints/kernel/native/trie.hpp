// A vocabulary's tokens, as an immutable trie in one array.
#pragma once

#include <numeric>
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
    Trie(std::vector<std::string_view> pieces, std::vector<Id> end_tokens, std::unordered_map<std::string, Id> special)
        : end_tokens_(std::move(end_tokens)), special_(std::move(special)) {
        if (pieces.size() > MOST_TOKENS) throw LimitExceeded("a vocabulary holds at most 4,194,304 tokens");
        for (Id token : end_tokens_) {
            if (token >= pieces.size())
                throw BadToken("end token " + std::to_string(token) + " is not in the vocabulary");
            pieces[token] = {};
        }
        copy_pieces(std::move(pieces));
        sort_tokens();
        build(0, sorted_, shared_starts().data());
        for (const Branch& child : root().below()) weights_[child.byte + 1u] = uint32_t(tokens_below(child).size());
        for (size_t byte = 1; byte <= 256; ++byte) weights_[byte] += weights_[byte - 1];
    }
    Trie(const Trie&) = delete;

    size_t size() const { return starts_.size() - 1; }
    size_t mask_words() const { return (size() + 31) / 32; }
    std::string_view piece(Id token) const {
        return {bytes_.data() + starts_[token], uint32_t(starts_[token + 1] - starts_[token])};
    }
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
    // All pieces lie end to end, which is a third of what a string for each would take, and so stays in the CPU's
    // cache.
    std::string bytes_;
    std::vector<uint32_t> starts_{0};
    std::vector<Id> end_tokens_, sorted_, longest_first_;
    std::unordered_map<std::string, Id> special_;
    std::vector<Branch> nodes_;
    std::vector<uint16_t> depths_;
    std::array<uint32_t, 257> weights_{};

    // A sort key is KEY_BYTES of a piece above its token. Each byte counts from 1, which leaves 0 for the piece's end.
    static constexpr size_t KEY_BYTES = 4, DIGIT_BITS = 9, TOKEN_BITS = 22;
    static constexpr uint64_t DIGIT = (1 << DIGIT_BITS) - 1, TOKEN = MOST_TOKENS - 1;
    static_assert(MOST_TOKENS == 1 << TOKEN_BITS);

    void copy_pieces(std::vector<std::string_view> pieces) {
        starts_.reserve(pieces.size() + 1);
        for (std::string_view bytes : pieces) {
            if (bytes.size() > LONGEST_PIECE)
                throw LimitExceeded("token " + std::to_string(size()) + " is over 1,024 bytes long");
            // Only the very last end can wrap around, and the size of its piece still comes out right.
            starts_.push_back(starts_.back() + uint32_t(bytes.size()));
        }
        bytes_.reserve(starts_.back());
        for (std::string_view bytes : pieces) bytes_ += bytes;
    }

    void sort_tokens() {
        std::vector<uint64_t> keys;
        keys.reserve(size());
        std::vector<uint32_t> next_of_length(LONGEST_PIECE + 1);
        for (Id token = 0; token < size(); ++token)
            if (!piece(token).empty()) keys.push_back(token), ++next_of_length[piece(token).size()];
        std::exclusive_scan(next_of_length.rbegin(), next_of_length.rend(), next_of_length.rbegin(), 0u);
        longest_first_.resize(keys.size());
        for (uint64_t token : keys) longest_first_[next_of_length[piece(Id(token)).size()]++] = Id(token);
        sort_from(0, keys);
        sorted_.reserve(keys.size());
        for (uint64_t key : keys) sorted_.push_back(Id(key & TOKEN));
    }

    // The pieces of `keys` agree before `depth`, and their tokens are in order. Equal pieces keep that order.
    void sort_from(size_t depth, std::span<uint64_t> keys) const {
        for (uint64_t& key : keys) {
            std::string_view bytes = piece(Id(key & TOKEN));
            uint64_t digits = 0;
            for (size_t index = depth; index < depth + KEY_BYTES; ++index)
                digits = digits << DIGIT_BITS | (index < bytes.size() ? Byte(bytes[index]) + 1u : 0);
            key = digits << TOKEN_BITS | (key & TOKEN);
        }
        if (keys.size() > DIGIT) radix_sort(keys);
        else std::ranges::sort(keys);
        for (auto first = keys.begin(), last = first; first != keys.end(); first = last) {
            last = std::find_if(first, keys.end(), [&](uint64_t key) { return (key ^ *first) > TOKEN; });
            if (last - first > 1 && *first >> TOKEN_BITS & DIGIT) sort_from(depth + KEY_BYTES, {first, last});
        }
    }

    static void radix_sort(std::span<uint64_t> keys) {
        static_assert(KEY_BYTES % 2 == 0, "the last pass must write into the keys");
        std::vector<uint64_t> buffer(keys.size());
        std::span<uint64_t> spare = buffer;
        for (size_t shift = TOKEN_BITS; shift < TOKEN_BITS + KEY_BYTES * DIGIT_BITS; shift += DIGIT_BITS) {
            std::vector<uint32_t> next(DIGIT + 1);
            for (uint64_t key : keys) ++next[key >> shift & DIGIT];
            std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
            for (uint64_t key : keys) spare[next[key >> shift & DIGIT]++] = key;
            std::swap(keys, spare);
        }
    }

    // How many bytes each sorted piece shares with the one before. Also sets aside room for exactly the nodes that
    // `build` makes, so that they never move.
    std::vector<uint16_t> shared_starts() {
        std::vector<uint16_t> shared;
        shared.reserve(sorted_.size());
        size_t count = 1;
        std::string_view previous;
        for (Id token : sorted_) {
            std::string_view bytes = piece(token);
            shared.push_back(uint16_t(std::ranges::mismatch(bytes, previous).in1 - bytes.begin()));
            count += bytes.size() - shared.back();
            previous = bytes;
        }
        nodes_.reserve(count), depths_.reserve(count);
        nodes_.push_back({{nullptr}, sorted_.data(), 0, 0, 0, 0}), depths_.push_back(0);
        return shared;
    }

    void build(size_t index, Ids tokens, const uint16_t* shared) {
        size_t depth = depths_[index], first = nodes_.size();
        auto rest = std::ranges::find_if(tokens, [&](Id token) { return piece(token).size() > depth; });
        nodes_[index].token_count = uint32_t(rest - tokens.begin()) & 0x7FFFFF;
        for (; rest != tokens.end(); ++rest) {
            if (shared[&*rest - sorted_.data()] > depth) continue;
            nodes_.push_back({{nullptr}, &*rest, 0, 0, 0, Byte(piece(*rest)[depth])});
            depths_.push_back(uint16_t(depth + 1));
        }
        size_t end = nodes_.size();
        nodes_[index].children = nodes_.data() + first;
        nodes_[index].child_count = uint32_t(end - first);
        for (size_t child = first; child < end; ++child) {
            const Id* last = child + 1 < end ? nodes_[child + 1].tokens : tokens.data() + tokens.size();
            build(child, {nodes_[child].tokens, last}, shared);
        }
    }
};

}  // namespace structgen
