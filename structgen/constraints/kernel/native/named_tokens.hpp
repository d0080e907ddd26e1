// A program's token terminals, resolved against one vocabulary.
#pragma once

#include "bitmask.hpp"
#include "program.hpp"
#include "trie.hpp"

namespace structgen {

class NamedTokens {
public:
    NamedTokens(const Program& program, const Trie& trie, Arena& arena) : trie_(trie) {
        for (Id id : program.order())
            if (program[id].kind == Kind::Tokens) resolve(id, program[id], arena);
        for (const Branch& child : trie.root().below())
            if (as_text(child) != NONE) alphabet_.add(child.byte);
    }

    // The tokens that a Tokens node matches, as a bitmask.
    TokenSet matched_by(Id node) const { return sets_.at(node); }
    // One of them, if possible one that is ASCII text, or NONE.
    Id example_of(Id node) const {
        TokenSet set = matched_by(node);
        Id found = NONE;
        for (Id token = 0; token < trie_.size(); ++token) {
            if (!has_bit(set.data, token)) continue;
            std::string_view piece = trie_.piece(token);
            if (!piece.empty() && std::ranges::all_of(piece, [](char c) { return c >= ' ' && c <= '~'; })) return token;
            found = std::min(found, token);
        }
        return found;
    }

    bool is_named(Id token) const { return !named_.empty() && has_bit(named_.data(), token); }
    void remove_named(Bitmask words) const {
        for (size_t index = 0; index < named_.size(); ++index) words[index] &= ~named_[index];
    }

    // A token that ends at this trie node and matches as text, or NONE.
    Id as_text(const Branch& node) const {
        // SentencePiece puts its byte fallbacks first, and a model writes the ordinary token of the same spelling.
        for (size_t index = node.token_count; index--;)
            if (!is_named(node.tokens[index])) return node.tokens[index];
        return NONE;
    }

    // The bytes that have a token of their own. Any text made of them can be finished from any point.
    const ByteSet& alphabet() const { return alphabet_; }

private:
    const Trie& trie_;
    std::unordered_map<Id, TokenSet> sets_;
    Bitmask named_;
    ByteSet alphabet_;

    void resolve(Id id, const Node& node, Arena& arena) {
        arena.meter().tick(trie_.mask_words());
        if (named_.empty()) named_ = blank_bitmask(trie_.mask_words(), arena);
        Bitmask words = blank_bitmask(trie_.mask_words(), arena);
        for (size_t index = 0; index < node.data.size(); index += 2)
            for (Id token = node.data[index]; token <= node.data[index + 1] && token < trie_.size(); ++token)
                set_bit(words, token);
        if (!node.text.empty()) {
            Id token = trie_.spelled(node.text);
            if (token == NONE) throw BadGrammar("this vocabulary has no token that is spelled " + node.text);
            set_bit(words, token);
        }
        TokenSet set = TokenSet::of_words(words);
        set.add_to(named_);
        if (node.flag) {
            for (uint32_t& word : words) word = ~word;
            for (Id token = Id(trie_.size()); token % 32; ++token) clear_bit(words, token);
        }
        for (Id token : trie_.end_tokens()) clear_bit(words, token);
        sets_[id] = set;
    }
};

}  // namespace structgen
