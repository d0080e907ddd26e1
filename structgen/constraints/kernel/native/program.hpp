// A grammar as flat, immutable arrays, and the choice of which of its nodes are terminals.
#pragma once

#include <atomic>
#include <string>

#include "storage.hpp"

namespace structgen {

// The nodes of `structgen.constraints.ir`.
enum class Kind : Byte {
    Literal,
    Chars,
    Sequence,
    Alternation,
    Repeat,
    Intersection,
    Difference,
    Automaton,
    Members,
    Tokens,
    Rule,
    Distinct
};

struct Node {
    Kind kind = Kind::Sequence;
    bool terminal = false;  // runs in the lexer, as one regular expression
    bool flag = false;      // Members: ordered. Tokens: negated.
    bool has_keys = false;  // Members: some member has a `key`
    uint32_t least = 0, most = UNBOUNDED;
    Id key = NONE;           // of a member: the literal that it is, or begins with
    Id unrestricted = NONE;  // of a terminal that excludes literals: the same without that. `data` lists them.
    // Members: the members, then the extra, then the separator. Automaton: the label of each edge.
    std::vector<Id> children;
    // Chars and Tokens: low, high, low, high... Members: whether each is required.
    // Automaton: for each state, whether it accepts, its number of edges, and their targets.
    std::vector<uint32_t> data;
    std::string text;  // Literal and Tokens
};

class Program {
public:
    // Node 0 is a sequence of one item, the grammar's root, and nothing refers to it.
    static constexpr Id START = 0;

    explicit Program(std::vector<Node> nodes) : nodes_(std::move(nodes)) {
        fold_recursion();
        sort_children_first();
        surely_matches_ = find_sure_matches();
        choose_terminals();
        bypass_rules();
        find_keys();
        sort_children_first();
    }

    const Node& operator[](Id node) const { return nodes_[node]; }
    size_t size() const { return nodes_.size(); }
    // The nodes that the parser sees, each after its children except where a cycle forbids it.
    Ids order() const { return order_; }
    // True only if the form of the nodes shows that some text matches, and that a machine starts within its limits.
    bool surely_matches() const { return surely_matches_; }
    bool is_recursive() const { return recursive_; }
    bool names_tokens() const { return names_tokens_; }
    bool has_distinct() const { return has_distinct_; }
    uint64_t serial() const { return serial_; }

private:
    // The lexer spells out concatenations, and recurses on depth, which must fit a 512 KB stack with room to spare.
    static constexpr uint32_t USUAL_DEPTH = 64, MOST_DEPTH = 500, MOST_LENGTH = 4096, SMALL = 256, MODEST = 1 << 19;
    // `Keys` recurses on a key's bytes.
    static constexpr size_t LONGEST_KEY = 256;
    static inline std::atomic<uint64_t> serials_{0};

    std::vector<Node> nodes_;
    std::vector<Id> order_;
    bool recursive_ = false, surely_matches_ = false;
    bool names_tokens_ = std::ranges::count(nodes_, Kind::Tokens, &Node::kind);
    bool has_distinct_ = std::ranges::count(nodes_, Kind::Distinct, &Node::kind);
    uint64_t serial_ = serials_++;

    // A rule that ends or begins with itself is a loop: `x ::= a x | b` is `a* b`. As a loop it can be a terminal,
    // where as a rule the parser would have to read each character of each token.
    void fold_recursion() {
        for (Id id = 0, count = Id(size()); id < count; ++id) {
            for (bool at_end : {true, false}) {
                if (nodes_[id].kind != Kind::Rule) break;
                auto [round, rest] = split(nodes_[id].children[0], id, at_end, 4);
                if (round == NONE) continue;
                Id loop = add(Kind::Repeat, {round});
                Id body = add(Kind::Sequence, at_end ? std::vector{loop, rest} : std::vector{rest, loop});
                nodes_[id].children[0] = body;
            }
        }
    }

    // Node `id` as `round rule | rest`, or as `rule round | rest`. `round` is NONE where there is no such part.
    std::pair<Id, Id> split(Id id, Id rule, bool at_end, int depth) {
        if (id == rule) return {add(Kind::Sequence, {}), add(Kind::Alternation, {})};
        Kind kind = nodes_[id].kind;
        bool optional = kind == Kind::Repeat && nodes_[id].least == 0 && nodes_[id].most == 1;
        if (!depth || nodes_[id].children.empty() || !(optional || kind == Kind::Alternation || kind == Kind::Sequence))
            return {NONE, id};
        std::vector<Id> rounds, rests = nodes_[id].children;
        if (kind == Kind::Sequence) {
            size_t edge = at_end ? rests.size() - 1 : 0;
            auto [round, rest] = split(rests[edge], rule, at_end, depth - 1);
            if (round == NONE) return {NONE, id};
            rounds = rests, rounds[edge] = round, rests[edge] = rest;
            return {add(kind, rounds), add(kind, rests)};
        }
        for (Id& option : rests) {
            auto [round, rest] = split(option, rule, at_end, depth - 1);
            if (round != NONE) rounds.push_back(round), option = rest;
        }
        if (rounds.empty()) return {NONE, id};
        if (optional) rests.push_back(add(Kind::Sequence, {}));
        return {add(Kind::Alternation, rounds), add(Kind::Alternation, rests)};
    }

    Id add(Kind kind, std::vector<Id> children) {
        nodes_.push_back({.kind = kind, .children = std::move(children)});
        return Id(size() - 1);
    }

    void sort_children_first() {
        enum Mark : Byte { New, Open, Done };
        std::vector<Mark> marks(size(), New);
        std::vector<std::pair<Id, size_t>> stack{{START, 0}};
        order_.clear();
        while (!stack.empty()) {
            auto [id, index] = stack.back();
            if (nodes_[id].terminal || index == nodes_[id].children.size()) {
                marks[id] = Done;
                order_.push_back(id);
                stack.pop_back();
                continue;
            }
            ++stack.back().second;
            Id child = nodes_[id].children[index];
            recursive_ |= marks[child] == Open;
            if (marks[child] == New) marks[child] = Open, stack.push_back({child, 0});
        }
    }

    bool may_be_costly(const Node& node) const {
        if (node.kind != Kind::Difference) return node.kind == Kind::Intersection || node.least > MODEST;
        const Node& drop = nodes_[node.children[1]];
        return drop.kind != Kind::Alternation || !std::ranges::all_of(drop.children, [&](Id id) { return is_key(id); });
    }

    bool find_sure_matches() const {
        std::vector<bool> sure(size());
        size_t text = 0;
        auto is_sure = [&](Id id) { return bool(sure[id]); };
        for (Id id : order_) {
            const Node& node = nodes_[id];
            if (may_be_costly(node) || (text += node.text.size()) > MODEST) return false;
            switch (node.kind) {
            case Kind::Literal: sure[id] = true; break;
            case Kind::Chars: sure[id] = !node.data.empty() && node.data[0] <= std::min(node.data[1], 0xD7FFu); break;
            case Kind::Rule:
            case Kind::Distinct:
            case Kind::Sequence: sure[id] = std::ranges::all_of(node.children, is_sure); break;
            case Kind::Alternation: sure[id] = std::ranges::any_of(node.children, is_sure); break;
            case Kind::Repeat: sure[id] = node.least <= node.most && (!node.least || sure[node.children[0]]); break;
            case Kind::Members: {
                uint32_t required = 0;
                bool all = sure[node.children.back()];
                for (size_t index = 0; index < node.data.size(); ++index)
                    if (node.data[index]) ++required, all &= sure[node.children[index]];
                sure[id] = all && node.least <= required && required <= node.most;
                break;
            }
            default: break;
            }
        }
        return sure[START];
    }

    // The lexer's caches serve every grammar that has the same terminal, so terminals should be the pieces that
    // grammars have in common. A named rule with a loop in it (a string, a number, white space) is such a piece, and
    // stays apart from what surrounds it. A small loop takes in even those, or each token would cross many terminals.
    void choose_terminals() {
        struct Traits {
            bool regular = false, loops = false, apart = false;
            uint32_t depth = 0, length = 0, size = 0;
        };
        std::vector<Traits> traits(size());
        for (Id id : order_) {
            Node& node = nodes_[id];
            bool forced =
                node.kind == Kind::Intersection || node.kind == Kind::Difference || node.kind == Kind::Automaton;
            bool loop = node.kind == Kind::Repeat && (node.most - node.least > 1 || node.most > 8);
            bool parsed = node.kind == Kind::Members || node.kind == Kind::Tokens || node.kind == Kind::Distinct;
            Traits own{!parsed && id != START, loop || forced};
            for (Id child : node.children) {
                const Traits& below = traits[child];
                own.regular &= below.regular, own.loops |= below.loops, own.apart |= below.apart;
                own.depth = std::max(own.depth, below.depth + 1);
                own.length = node.kind == Kind::Sequence ? add_lengths(own.length, below.length)
                                                         : std::max(own.length, below.length);
                own.size = add_lengths(own.size, below.size);
            }
            own.size = add_lengths(own.size, 1);
            if (node.children.empty()) own.length = uint32_t(std::clamp<size_t>(node.text.size(), 1, MOST_LENGTH));
            if (forced && !own.regular)
                throw BadGrammar("an intersection, a difference or an automaton is not regular");
            if (forced && own.depth > MOST_DEPTH) throw LimitExceeded("a regular expression nests over 500 deep");
            if (forced || ((loop || is_padded_mark(node)) && own.size <= SMALL)) own.apart = false;
            node.terminal =
                forced || (own.regular && !own.apart && own.depth <= USUAL_DEPTH && own.length <= MOST_LENGTH);
            own.apart |= node.kind == Kind::Rule && own.loops;
            traits[id] = own;
            if (node.kind != Kind::Distinct) continue;
            // A thread is known to read a mark by the item that it resumes.
            Id mark = node.children[0];
            if (!traits[mark].regular || own.depth > USUAL_DEPTH) throw BadGrammar("a list's mark is not regular");
            while (nodes_[mark].kind == Kind::Rule) mark = nodes_[mark].children[0];
            nodes_[mark].terminal = true;
        }
    }

    // Such as `"," ws`. Grammars have these in common too, and tokens often span both parts.
    bool is_padded_mark(const Node& node) const {
        if (node.kind != Kind::Sequence || node.children.size() != 2) return false;
        return std::ranges::any_of(node.children, [&](Id child) { return nodes_[child].text.size() == 1; });
    }

    // Names have done their work, so references go straight to a rule's body.
    void bypass_rules() {
        std::vector<Id> target(size(), NONE);
        for (Id id : order_) {
            Node& node = nodes_[id];
            bool rule = node.kind == Kind::Rule;
            target[id] = rule && target[node.children[0]] != NONE ? target[node.children[0]] : id;
            if (rule) node.kind = Kind::Sequence;
        }
        for (Id id : order_)
            for (Id& child : nodes_[id].children) child = target[child];
    }

    // Marks what `Keys` reads in the lexer's place.
    void find_keys() {
        for (Id id : order_) {
            if (nodes_[id].terminal) split_exclusions(id);
            if (nodes_[id].kind != Kind::Members) continue;
            for (Id child : Ids(nodes_[id].children).first(nodes_[id].data.size())) {
                Node& member = nodes_[child];
                Id head = member.kind == Kind::Sequence && !member.children.empty() ? member.children[0] : child;
                if (!is_key(head)) continue;
                member.key = head, member.terminal = head == child, member.unrestricted = NONE;
                nodes_[id].has_keys = true;
            }
        }
    }

    bool is_key(Id id) const {
        return nodes_[id].kind == Kind::Literal && !nodes_[id].text.empty() && nodes_[id].text.size() <= LONGEST_KEY;
    }

    // Finds the literals among the `b` of a terminal `"open" (a - (b | b | ...)) "close"`.
    void split_exclusions(Id id) {
        if (nodes_[id].kind != Kind::Sequence || nodes_[id].children.size() != 3) return;
        std::vector<Id> parts = nodes_[id].children, literals, others;
        if (!is_key(parts[0]) || nodes_[parts[1]].kind != Kind::Difference || !is_key(parts[2])) return;
        Id keep = nodes_[parts[1]].children[0], drop = nodes_[parts[1]].children[1];
        if (nodes_[drop].kind != Kind::Alternation) return;
        for (Id option : nodes_[drop].children) (is_key(option) ? literals : others).push_back(option);
        if (literals.empty()) return;
        parts[1] = others.empty() ? keep : add(Kind::Difference, {keep, add(Kind::Alternation, others)});
        Id unrestricted = add(Kind::Sequence, parts);
        nodes_[id].unrestricted = unrestricted, nodes_[id].data = std::move(literals);
    }
};

}  // namespace structgen
