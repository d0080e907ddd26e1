// A program's terminals as expressions over UTF-8 bytes.
#pragma once

#include "lexer.hpp"
#include "program.hpp"

namespace structgen {

class Terminals {
public:
    // Texts that need a byte outside `alphabet` are left out, since a text that cannot be spelled is a dead end.
    Terminals(const Program& program, Lexer& lexer, const ByteSet& alphabet)
        : program_(program), lexer_(lexer), alphabet_(alphabet), expressions_(program.size(), NONE) {
        single_bytes_.fill(NONE);
    }

    Id operator[](Id node) {
        if (expressions_[node] == NONE) expressions_[node] = lower(program_[node]);
        return expressions_[node];
    }

    Id literal(std::string_view text) {
        Id whole = EMPTY;
        for (auto byte = text.rbegin(); byte != text.rend(); ++byte) {
            Id& single = single_bytes_[Byte(*byte)];
            if (single == NONE) single = bytes(Byte(*byte), Byte(*byte));
            whole = lexer_.concat(single, whole);
        }
        return whole;
    }

    // The length of a terminal's shortest text, or UNBOUNDED. Keys stay out of the lexer, which outlives the program.
    uint32_t cost(Id id) {
        const Node& node = program_[id];
        if (node.kind != Kind::Literal) return lexer_.distance(with_same_shortest(id));
        bool spellable = std::ranges::all_of(node.text, [&](Byte byte) { return alphabet_.has(byte); });
        return spellable ? uint32_t(std::min<size_t>(node.text.size(), UNBOUNDED - 1)) : UNBOUNDED;
    }

    // An expression whose shortest texts are those of a terminal.
    Id with_same_shortest(Id id) {
        const Node& node = program_[id];
        if (node.unrestricted == NONE) return (*this)[id];
        size_t around = program_[node.children[0]].text.size() + program_[node.children[2]].text.size();
        uint32_t least = lexer_.distance((*this)[node.unrestricted]);
        auto is_shortest = [&](Id literal) { return around + program_[literal].text.size() == least; };
        return (*this)[std::ranges::any_of(node.data, is_shortest) ? id : node.unrestricted];
    }

private:
    const Program& program_;
    Lexer& lexer_;
    ByteSet alphabet_;
    std::vector<Id> expressions_;
    std::array<Id, 256> single_bytes_;

    Id lower(const Node& node) {
        std::vector<Id> parts;
        for (Id child : node.children) parts.push_back((*this)[child]);
        switch (node.kind) {
        case Kind::Literal: return literal(node.text);
        case Kind::Chars:
            for (size_t index = 0; index < node.data.size(); index += 2)
                encode(node.data[index], std::min(node.data[index + 1], 0x10FFFFu), parts);
            return lexer_.either(parts);
        case Kind::Alternation: return lexer_.either(parts);
        case Kind::Repeat: return lexer_.repeat(parts[0], node.least, node.most);
        case Kind::Intersection: return lexer_.both(parts);
        case Kind::Difference: return lexer_.minus(parts[0], parts[1]);
        case Kind::Automaton: return automaton(node.data, parts);
        default: {
            Id whole = EMPTY;
            for (auto part = parts.rbegin(); part != parts.rend(); ++part) whole = lexer_.concat(*part, whole);
            return whole;
        }
        }
    }

    Id automaton(Ids rows, Ids labels) {
        std::vector<Id> table;
        for (size_t label = 0; !rows.empty(); rows = rows.subspan(2 + rows[1])) {
            table.insert(table.end(), {rows[0], rows[1]});
            for (Id target : rows.subspan(2, rows[1])) table.insert(table.end(), {labels[label++], target});
        }
        return lexer_.automaton(table);
    }

    Id bytes(Byte low, Byte high) {
        std::vector<Id> runs;
        for (unsigned start = alphabet_.next(low), end; start <= high; start = alphabet_.next(end + 1)) {
            for (end = start; end < high && alphabet_.has(end + 1);) ++end;
            runs.push_back(lexer_.range(Byte(start), Byte(end)));
        }
        return lexer_.either(runs);
    }

    // Splits a range of code points until each piece is one range of bytes after another.
    void encode(uint32_t low, uint32_t high, std::vector<Id>& options) {
        if (low > high) return;
        auto split = [&](uint32_t end, uint32_t start) { encode(low, end, options), encode(start, high, options); };
        if (low <= 0xDFFF && high >= 0xD800) return split(0xD7FF, 0xE000);
        for (uint32_t last : {0x7Fu, 0x7FFu, 0xFFFFu})
            if (low <= last && last < high) return split(last, last + 1);
        unsigned trailing = (low > 0x7F) + (low > 0x7FF) + (low > 0xFFFF);
        for (unsigned index = 1; index <= trailing; ++index) {
            uint32_t below = (1u << 6 * index) - 1;
            if ((low & ~below) == (high & ~below)) continue;
            if (low & below) return split(low | below, (low | below) + 1);
            if ((high & below) != below) return split((high & ~below) - 1, high & ~below);
        }
        Id rest = EMPTY;
        for (unsigned index = 0; index < trailing; ++index, low >>= 6, high >>= 6)
            rest = lexer_.concat(bytes(Byte(0x80 | (low & 0x3F)), Byte(0x80 | (high & 0x3F))), rest);
        constexpr uint32_t LEADS[] = {0, 0xC0, 0xE0, 0xF0};
        options.push_back(lexer_.concat(bytes(Byte(LEADS[trailing] | low), Byte(LEADS[trailing] | high)), rest));
    }
};

}  // namespace structgen
