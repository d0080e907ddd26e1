// A machine and the values of its text, run together for a grammar with lists whose entries must differ.
//
// A repeat stops the threads that read such a list's marks. An entry that is new can always be finished, as the
// grammar's maker has checked. For one that may repeat, a search looks for a way to make it new, and few tokens lead to
// those.
#pragma once

#include <set>

#include "completion.hpp"
#include "values.hpp"

namespace structgen {

// The tokens that can begin a second entry, and so a repeat, where none may repeat so far.
struct CommaTokens {
    std::vector<Id> anywhere, after_quote, after_bracket;

    explicit CommaTokens(const Trie& trie) {
        for (Id token = 0; token < trie.size(); ++token) {
            std::string_view piece = trie.piece(token);
            size_t comma = piece.rfind(',');
            if (comma == piece.npos) continue;
            anywhere.push_back(token);
            if (piece.find('"') < comma) after_quote.push_back(token);
            if (piece.find_first_of("[{") < comma) after_bracket.push_back(token);
        }
    }
};

class Distinct {
public:
    Distinct(Machine& machine, Values& values) : machine_(machine), values_(values) {}

    // Moves the values too. The result may be a dead end, which `can_finish` tells.
    Id after_bytes(Id state, std::string_view bytes) {
        size_t read = 0;
        for (size_t index = 0; index < bytes.size() && state != Machine::DEAD; ++index) {
            Byte byte = Byte(bytes[index]);
            bool is_marked = false;
            if (!values_.in_string() && std::string_view("[{,]}").find(char(byte)) != std::string_view::npos) {
                state = machine_.after_bytes(state, bytes.substr(read, index - read)), read = index;
                is_marked = machine_.reads_as_mark(state, byte);
            }
            Values::Verdict verdict = values_.read(byte, is_marked);
            if (verdict == Values::RepeatedKey) return Machine::DEAD;
            if (verdict == Values::RepeatedItem && is_marked) state = machine_.without_marks(state);
        }
        return machine_.after_bytes(state, bytes.substr(read));
    }

    // A token that is read whole, and not as text, stands outside all JSON.
    Id after_token(Id state, Id token) {
        return machine_.is_text_only(state, token) ? after_bytes(state, machine_.trie.piece(token))
                                                   : machine_.after_token(state, token);
    }

    bool can_finish(Id state) { return state != Machine::DEAD && (!values_.may_repeat() || way_out(state, SIZE_MAX)); }

    // These leave the values where they are.

    bool allows(Id state, Id token) {
        Values::Place start = values_.place();
        bool allowed = can_finish(after_token(state, token));
        values_.go_back(start);
        return allowed;
    }

    // Those of the parser's `mask` that repeat an entry, or leave no way but that.
    std::vector<Id> refused(Id state, Ids mask, const CommaTokens& commas) {
        std::vector<Id> tokens = !values_.is_following() ? commas.after_bracket
                                 : values_.in_string()   ? commas.after_quote
                                                         : commas.anywhere;
        if (values_.may_repeat()) add_old(machine_.trie.root(), state, values_.is_between(), tokens);
        std::vector<Ending> endings;
        std::erase_if(tokens, [&](Id token) {
            return !has_bit(mask.data(), token) || ends_new_string(state, token, endings) || allows(state, token);
        });
        return tokens;
    }

    // Takes the parser's shortest way, and wherever that may repeat an entry, a short way to make it new. There
    // is none only if a list needs more different entries than exist.
    std::optional<std::vector<Id>> completion(Id state) {
        Values::Place start = values_.place();
        std::vector<Id> symbols;
        auto take = [&](Id symbol) {
            char byte = char(symbol);
            state = symbol < FIRST_TOKEN ? after_bytes(state, {&byte, 1}) : after_token(state, symbol - FIRST_TOKEN);
            symbols.push_back(symbol);
        };
        Resumption last;
        while (!machine_.accepts(state)) {
            if (!values_.may_repeat()) {
                for (Id symbol : Completion::symbols(machine_, state, SYMBOLS_AT_A_TIME)) {
                    take(symbol);
                    if (values_.may_repeat()) break;
                }
            } else if (find_short_way(state, last)) {
                for (char byte : last.way) take(Byte(byte));
            } else {
                values_.go_back(start);
                return {};
            }
        }
        values_.go_back(start);
        return tokenise(machine_, symbols);
    }

private:
    static constexpr size_t SYMBOLS_AT_A_TIME = 64, LONGEST_SHORT_WAY = 5;

    // The last way that a completion found, and the bound on its length. The next entry's search goes on from there.
    struct Resumption {
        std::string way;
        size_t most = 1;
    };

    // The rest of a token from a string's closing quote on, which was allowed after one text that made the string new.
    // It is then allowed after any other, unless a later string was new only because that text was not yet there. The
    // first bytes of such texts are `unproven`.
    struct Ending {
        Id state;
        std::string_view text;
        ByteSet unproven;
    };

    Machine& machine_;
    Values& values_;

    static bool is_space(Byte byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }

    // A quick proof that a token such as `.",` is allowed. A hundred of those have a dozen endings between them.
    bool ends_new_string(Id state, Id token, std::vector<Ending>& endings) {
        std::string_view piece = machine_.trie.piece(token);
        size_t quote = piece.find_first_of("\"\\");
        if (quote == 0 || quote == piece.npos || piece[quote] != '"' || !values_.is_new_with(Byte(piece[0])))
            return false;
        Ending own{machine_.after_bytes(state, piece.substr(0, quote)), piece.substr(quote), {}};
        auto found = std::ranges::find_if(
            endings, [&](const Ending& it) { return it.state == own.state && it.text == own.text; });
        if (found != endings.end()) return !found->unproven.has(Byte(piece[0]));
        Values::Place start = values_.place();
        after_bytes(state, piece.substr(0, quote));
        values_.watch(start);
        bool allowed = can_finish(after_bytes(own.state, own.text));
        own.unproven = values_.continuations();
        if (!allowed) own.unproven.add(0, 255);
        values_.go_back(start);
        endings.push_back(own);
        return allowed;
    }

    ByteSet visible_bytes(Id state) {
        ByteSet bytes = machine_.next_bytes(state);
        for (Byte space : {' ', '\t', '\n', '\r'}) bytes.remove(space);
        return bytes;
    }

    // Adds the tokens below `node` that do not make the entry new. Those are left out that are `idle` so far: white
    // space between values that rules out no mark.
    void add_old(const Branch& node, Id state, bool idle, std::vector<Id>& tokens) {
        Values::Place here = values_.place();
        ByteSet wanted = machine_.next_bytes(state);
        for (const Branch& child : node.below()) {
            if (!wanted.has(child.byte)) continue;
            machine_.arena.meter().tick(8);
            if (values_.read(child.byte, true) != Values::Fine) {
                Ids below = Trie::tokens_below(child);
                tokens.insert(tokens.end(), below.begin(), below.end());
            } else if (values_.may_repeat()) {
                char byte = char(child.byte);
                bool is_blank = idle && is_space(child.byte);
                Id next = is_blank || child.child_count ? machine_.after_bytes(state, {&byte, 1}) : NONE;
                bool is_idle = is_blank && (next == state || visible_bytes(next) == visible_bytes(state));
                if (!is_idle) tokens.insert(tokens.end(), child.ending().begin(), child.ending().end());
                if (child.child_count) add_old(child, next, is_idle, tokens);
            }
            values_.go_back(here);
        }
    }

    // The bytes worth trying. They depend on the place alone, so a way that is found is found again at each step.
    ByteSet choices(Id state) {
        ByteSet bytes = visible_bytes(state);
        if (values_.in_string() || bytes.next(0) == 256) return machine_.next_bytes(state);
        if (values_.is_saturated())
            for (Byte digit = '0'; digit <= '9'; ++digit) bytes.remove(digit);
        return bytes;
    }

    // Ends come first, so that a comma is taken only if it is needed, and new lists last, so that recursion ends.
    unsigned preferred(const ByteSet& bytes) const {
        for (char byte : std::string_view("]}\","))
            if (bytes.has(Byte(byte))) return Byte(byte);
        // A zero may leave a number as it was.
        std::string_view ranges = values_.in_string() ? "az09AZ" : "1900az";
        for (; !ranges.empty(); ranges.remove_prefix(2))
            if (unsigned byte = bytes.next(Byte(ranges[0])); byte <= Byte(ranges[1])) return byte;
        return bytes.next(0);
    }

    bool find_short_way(Id state, Resumption& last) {
        std::optional<std::string> way = way_out(state, last.most, last.way);
        for (size_t most = 1; !way && most <= LONGEST_SHORT_WAY + 1; ++most) {
            last.most = most <= LONGEST_SHORT_WAY ? most : SIZE_MAX;
            way = way_out(state, last.most);
        }
        last.way = way.value_or("");
        return way.has_value();
    }

    // A text of at most `most` bytes after which the entry is new or has ended, by a depth-first search. It passes over
    // the texts that it would try before `from`.
    std::optional<std::string> way_out(Id state, size_t most, std::string_view from = {}) {
        struct Step {
            Id state;
            Values::Place place;
            ByteSet untried;
        };
        Values::Place start = values_.place();
        std::vector<Step> steps{{state, start, choices(state)}};
        std::set<std::pair<Id, uint64_t>> seen;  // spares it the orders of the same keys
        std::string way;
        while (!steps.empty()) {
            machine_.arena.meter().tick(16);
            Step& step = steps.back();
            values_.go_back(step.place);
            unsigned byte = preferred(step.untried);
            if (byte == 256) {
                steps.pop_back();
                continue;
            }
            step.untried.remove(byte);
            size_t depth = steps.size() - 1;
            way.resize(depth);
            if (depth < from.size() && from.starts_with(way) && step.untried.has(Byte(from[depth]))) continue;
            way += char(byte);
            Id next = after_bytes(step.state, std::string_view(way).substr(depth));
            if (next == Machine::DEAD) continue;
            if (!values_.may_repeat() || values_.is_newer_than(start)) {
                values_.go_back(start);
                return way;
            }
            if (steps.size() < most && (!values_.digest() || seen.insert({next, values_.digest()}).second))
                steps.push_back({next, values_.place(), choices(next)});
        }
        return {};
    }
};

}  // namespace structgen
