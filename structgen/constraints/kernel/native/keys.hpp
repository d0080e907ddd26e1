// Many literals read as one thread, so that an object's next key costs the same however many there are to choose from.
//
// A thread either chooses among the keys of a Members node, or reads a terminal that excludes some literals, such as
// a key that must differ from the declared ones. Both narrow a range in a sorted table, byte by byte.
#pragma once

#include "items.hpp"
#include "tails.hpp"

namespace structgen {

class Keys {
public:
    // Set in the ids of this class's states, which a thread holds in the place of a lexer state.
    static constexpr Id BIT = 1u << 30;

    // A trie node, and the keys that begin with the text up to it.
    struct Match {
        const Branch* node;
        uint32_t low, high;
    };
    // Where the token trie meets the keys. While choosing, the tokens that lie inside keys, and the nodes at which a
    // key ends. While excluding, the tokens and the exits that the terminal loses.
    struct Overlap {
        std::span<const Match> inside, exits;
    };

    Keys(const Program& program, const Trie& trie, Terminals& terminals, Lexer& lexer, Tails& tails, Items& items,
         Arena& arena)
        : program_(program),
          trie_(trie),
          terminals_(terminals),
          lexer_(lexer),
          tails_(tails),
          items_(items),
          arena_(arena),
          tables_(arena),
          offers_(arena),
          cursors_(arena) {}

    // The state that chooses among the keys that may follow in `item`, or NOTHING.
    Id choosing(const Item& item) {
        Table table = table_of(item.node);
        bits_.assign((table.keys.size() + 31) / 32, 0);
        Ids members = items_.entries(item).members;
        for_each_bit(members, members, [&](uint32_t index) {
            if (table.ranks[index] != NONE) set_bit(bits_, table.ranks[index]);
        });
        Cursor start{table.id, 0, uint32_t(table.keys.size()), 0, offers_.intern(bits_).first, NONE};
        return is_offered(start, start.low, start.high) ? id_of(start) : NOTHING;
    }

    // The start of a terminal that has `excluded` literals.
    Id excluding(Id node) {
        Table table = table_of(node);
        return id_of({table.id, 0, uint32_t(table.keys.size()), 0, NONE, terminals_[program_[node].unrestricted]});
    }

    // The lexer state that an excluding state narrows, or NONE for one that chooses.
    Id unrestricted(Id state) const { return cursor(state).expression; }

    // The state after `byte`: one of these, a lexer state once no key is left to exclude, or NOTHING.
    // Calls `ended` with the index of each member whose key ends there, or with NONE if the terminal may end.
    template <class Ended> Id step(Id state, Byte byte, Ended ended) {
        Cursor next = narrow(cursor(state), byte);
        if (!is_live(next)) return NOTHING;
        if (next.expression != NONE) {
            if (lexer_.nullable(next.expression) && !is_whole(next, next.low)) ended(NONE);
            if (next.expression == EMPTY) return NOTHING;
            return next.low == next.high ? next.expression : id_of(next);
        }
        for (; is_whole(next, next.low); ++next.low)
            if (is_offered(next, next.low, next.low + 1)) ended(key(next, next.low).index);
        return is_live(next) ? id_of(next) : NOTHING;
    }

    bool reads(Id state, Byte byte) { return is_live(narrow(cursor(state), byte)); }

    // Adds at least the bytes that `state` reads.
    void add_first_bytes(Id state, ByteSet& bytes) {
        Cursor at = cursor(state);
        if (at.expression == NONE) for_each_branch(at, [&](Byte byte, const Cursor&) { bytes.add(byte); });
        else
            for (Edge edge : lexer_.edges(at.expression)) bytes.add(edge.low, edge.high);
    }

    // For a choosing state, visits the tokens inside the keys on offer, and the trie nodes at which one of them ends.
    template <class Inside, class Exit> void for_each_match(Id state, Inside inside, Exit exit) {
        Cursor at = cursor(state), shared = at;
        shared.offer = NONE;
        Overlap found = overlap(id_of(shared));
        for (Match match : found.inside)
            if (is_offered(at, match.low, match.high)) inside(match.node->ending());
        for (Match match : found.exits)
            if (is_offered(at, match.low, match.high)) exit(*match.node, key(at, match.low).index);
    }

    Overlap overlap(Id state) {
        if (!cursors_.value(state & ~BIT)) {
            inside_.clear(), exits_.clear();
            Branch root = trie_.root();
            meet(root, cursor(state));
            cursors_.value(state & ~BIT) =
                arena_.copy(std::array{Overlap{arena_.copy(inside_), arena_.copy(exits_)}}).data();
        }
        return *cursors_.value(state & ~BIT);
    }

    // The lexer state that reads the same tokens below `node` as `state` does, or NONE.
    Id as_if_unrestricted(Id state, Branch& node) {
        if (unrestricted(state) == NONE) return NONE;
        inside_.clear(), exits_.clear();
        meet(node, cursor(state));
        return inside_.empty() && exits_.empty() ? unrestricted(state) : NONE;
    }

    // For a choosing state, visits the index of each member on offer, with what is left of its key.
    template <class Visit> void for_each_rest(Id state, Visit visit) const {
        Cursor at = cursor(state);
        for (uint32_t rank = at.low; rank < at.high; ++rank)
            if (is_offered(at, rank, rank + 1)) visit(key(at, rank).index, key(at, rank).text.substr(at.depth));
    }

    // A lexer state with the same shortest texts as an excluding state.
    Id as_expression(Id state) {
        Cursor at = cursor(state);
        std::span<const Key> left = tables_.value(at.table).keys.subspan(at.low, at.high - at.low);
        size_t least = size_t(at.depth) + lexer_.distance(at.expression);
        if (std::ranges::none_of(left, [&](const Key& key) { return key.text.size() == least; })) return at.expression;
        std::vector<Id> rests;
        for (const Key& key : left) rests.push_back(terminals_.literal(key.text.substr(at.depth)));
        return lexer_.minus(at.expression, lexer_.either(rests));
    }

private:
    struct Key {
        std::string_view text;
        uint32_t index;
    };
    struct Table {
        Id id = NONE;
        std::span<const Key> keys;  // sorted
        Ids ranks;                  // by a member's index: its place in `keys`, or NONE
    };
    // The keys from `low` up to `high` begin with the `depth` bytes that have been read.
    struct Cursor {
        Id table;
        uint32_t low, high, depth;
        Id offer;       // choosing: the set of ranks on offer. NONE offers all.
        Id expression;  // excluding: the terminal's state without its exclusions. Otherwise NONE.
        auto operator<=>(const Cursor&) const = default;
    };

    const Program& program_;
    const Trie& trie_;
    Terminals& terminals_;
    Lexer& lexer_;
    Tails& tails_;
    Items& items_;
    Arena& arena_;
    Interner<Id, Table> tables_;
    Interner<uint32_t> offers_;
    Interner<Cursor, const Overlap*> cursors_;

    // Scratch.
    std::vector<uint32_t> bits_;
    std::vector<Match> inside_, exits_;

    Cursor cursor(Id state) const { return cursors_[state & ~BIT][0]; }
    Id id_of(const Cursor& at) { return cursors_.intern({&at, 1}).first | BIT; }
    const Key& key(const Cursor& at, uint32_t rank) const { return tables_.value(at.table).keys[rank]; }
    bool is_whole(const Cursor& at, uint32_t rank) const {
        return rank < at.high && key(at, rank).text.size() == at.depth;
    }

    Table table_of(Id id) {
        Id table = tables_.intern(std::array{id}).first;
        if (tables_.value(table).id != NONE) return tables_.value(table);
        const Node& node = program_[id];
        bool members = node.kind == Kind::Members;
        std::vector<Key> keys;
        for (uint32_t index = 0; index < node.data.size(); ++index) {
            if (!members) keys.push_back({spell(node, node.data[index]), index});
            else if (Id literal = program_[node.children[index]].key; literal != NONE)
                keys.push_back({program_[literal].text, index});
        }
        arena_.meter().tick(16 * keys.size());
        std::ranges::sort(keys, {}, &Key::text);
        bits_.assign(members ? node.data.size() : 0, NONE);
        for (uint32_t rank = 0; members && rank < keys.size(); ++rank) bits_[keys[rank].index] = rank;
        return tables_.value(table) = {table, arena_.copy(keys), arena_.copy(bits_)};
    }

    // An excluded literal, with those before and after it in its terminal.
    std::string_view spell(const Node& terminal, Id literal) {
        std::string text =
            program_[terminal.children[0]].text + program_[literal].text + program_[terminal.children[2]].text;
        return {arena_.copy(text).data(), text.size()};
    }

    Cursor narrow(Cursor at, Byte byte) {
        if (at.expression != NONE) at.expression = lexer_.step(at.expression, byte);
        std::span<const Key> keys = tables_.value(at.table).keys;
        auto next = [&](const Key& key) { return key.text.size() > at.depth ? int(Byte(key.text[at.depth])) : -1; };
        auto kept = std::ranges::equal_range(keys.subspan(at.low, at.high - at.low), int(byte), {}, next);
        at.low = uint32_t(kept.begin() - keys.begin()), at.high = at.low + uint32_t(kept.size()), ++at.depth;
        return at;
    }

    // Visits each byte that some key goes on with.
    template <class Visit> void for_each_branch(Cursor at, Visit visit) {
        while (is_whole(at, at.low)) ++at.low;
        while (at.low < at.high) {
            Byte byte = Byte(key(at, at.low).text[at.depth]);
            Cursor next = narrow(at, byte);
            visit(byte, next);
            at.low = next.high;
        }
    }

    bool is_offered(const Cursor& at, uint32_t low, uint32_t high) const {
        if (at.offer == NONE || low == high) return low < high;
        Ids words = offers_[at.offer];
        for (; low < high; low = (low | 31) + 1)
            if (uint32_t rest = words[low / 32] >> (low % 32)) return low + uint32_t(std::countr_zero(rest)) < high;
        return false;
    }

    // Whether the text can still become a key on offer, or else one of the terminal's that is not excluded.
    bool is_live(const Cursor& at) {
        if (at.expression == NONE) return is_offered(at, at.low, at.high);
        if (at.expression == NOTHING || at.low == at.high) return at.expression != NOTHING;
        if (lexer_.nullable(at.expression) && !is_whole(at, at.low)) return true;
        arena_.meter().tick(4);
        for (Edge edge : lexer_.edges(at.expression))
            for (unsigned byte = edge.low; byte <= edge.high; ++byte)
                if (is_live(narrow(at, Byte(byte)))) return true;
        return false;
    }

    // Walks the token trie along the keys.
    void meet(Branch& node, const Cursor& at) {
        if (node.pending) tails_.open(node);
        for_each_branch(at, [&](Byte byte, const Cursor& next) {
            arena_.meter().tick(8);
            Branch* child = Trie::child(node, byte);
            if (!child || next.expression == NOTHING) return;
            bool chooses = next.expression == NONE;
            if (child->token_count && (chooses || !is_live(next))) inside_.push_back({child, next.low, next.high});
            if (!child->child_count) return;
            for (uint32_t rank = next.low; is_whole(next, rank); ++rank)
                if (chooses || lexer_.nullable(next.expression)) exits_.push_back({child, rank, rank + 1});
            meet(*child, next);
        });
    }
};

}  // namespace structgen
