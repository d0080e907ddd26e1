// The shortest text that leads from a state to a valid end, as tokens.
#pragma once

#include "machine.hpp"

namespace structgen {

// Among symbols, bytes stand for themselves and whole tokens follow them.
constexpr Id FIRST_TOKEN = 256;

// Takes the longest token each time. Every byte here has a token of its own, so that never gets stuck.
inline std::vector<Id> tokenise(const Machine& machine, Ids symbols) {
    std::vector<Id> tokens;
    for (size_t start = 0, end; start < symbols.size(); start = end) {
        Id token = symbols[start] - FIRST_TOKEN;
        end = start + 1;
        const Branch* node = &machine.trie.root();
        for (size_t index = start; node && index < symbols.size() && symbols[index] < FIRST_TOKEN; ++index) {
            node = Trie::child(*node, Byte(symbols[index]));
            if (Id longer = node ? machine.named.as_text(*node) : NONE; longer != NONE) token = longer, end = index + 1;
        }
        tokens.push_back(token);
    }
    return tokens;
}

class Completion {
public:
    // It may stop once it has `enough`.
    static std::vector<Id> symbols(Machine& machine, Id state, size_t enough = SIZE_MAX) {
        Completion completion(machine, enough);
        if (!machine.accepts(state)) completion.search(state);
        return std::move(completion.symbols_);
    }

private:
    static constexpr uint32_t LONGEST = 1 << 22;

    Machine& machine_;
    std::vector<Id> symbols_;
    size_t enough_;

    Completion(Machine& machine, size_t enough) : machine_(machine), enough_(enough) {}

    // Dijkstra's algorithm, from the threads' items outwards through their callers.
    void search(Id state) {
        // An item's cost with its own rest, the item, the item before it, and for a first item its thread's terminal.
        using Candidate = std::tuple<uint32_t, Id, Id, Id>;
        Parser& parser = machine_.parser;
        std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
        std::unordered_map<Id, Candidate> settled;
        auto offer = [&](uint32_t cost, Id item, Id before, Id expression) {
            queue.push({add_lengths(cost, machine_.items.cost_to_end(parser.item(item))), item, before, expression});
        };
        for (Thread thread : machine_.threads(state)) {
            thread = without_keys(thread);
            offer(thread.reads_text() ? machine_.lexer.distance(thread.expression) : 1, thread.item, NONE,
                  thread.expression);
        }
        while (!queue.empty()) {
            Candidate best = queue.top();
            queue.pop();
            uint32_t cost = std::get<0>(best);
            Id item = std::get<1>(best);
            if (cost > LONGEST) break;
            if (!settled.emplace(item, best).second) continue;
            if (parser.item(item).origin != Parser::OUTSIDE) {
                parser.for_each_caller(parser.item(item),
                                       [&](const Item& caller) { offer(cost, parser.id_of(caller), item, NONE); });
                continue;
            }
            std::vector<Id> path;
            for (; item != NONE; item = std::get<2>(settled[item])) path.push_back(item);
            append_terminal(std::get<3>(settled[path.back()]));
            for (; !path.empty(); path.pop_back()) append_rest(parser.item(path.back()));
            return;
        }
        throw LimitExceeded("the shortest way to a valid end is over 4 MB long");
    }

    // A thread in the lexer with the same shortest way to an end. All of a list's keys lead to the same callers.
    Thread without_keys(Thread thread) {
        if (thread.is_in_lexer() || !thread.reads_text()) return thread;
        Keys& keys = machine_.keys;
        if (keys.unrestricted(thread.expression) != NONE) return {keys.as_expression(thread.expression), thread.item};
        Item list = machine_.parser.item(thread.item);
        std::tuple<uint32_t, uint32_t, std::string_view> best{UNBOUNDED, NONE, ""};
        const Node& node = machine_.program[list.node];
        std::array<uint32_t, 2> cheapest{UNBOUNDED, UNBOUNDED};  // of the optional members, and of the required
        keys.for_each_rest(thread.expression, [&](uint32_t index, std::string_view rest) {
            Id member = node.children[index];
            // In any order, only the cheapest member of each kind can begin the shortest way.
            if (!node.flag && machine_.items.cost(member) >= cheapest[node.data[index]]) return;
            cheapest[node.data[index]] = machine_.items.cost(member);
            auto read = uint32_t(machine_.program[machine_.program[member].key].text.size() - rest.size());
            uint32_t after = machine_.items.cost_to_end(machine_.items.after_entry(list, index));
            best = std::min(best, {add_lengths(machine_.items.cost(member) - read, after), index, rest});
        });
        auto [cost, index, rest] = best;
        return {machine_.terminals.literal(rest), machine_.parser.after_key(thread.item, index)};
    }

    void append_terminal(Id expression) {
        Thread thread{expression, NONE};
        if (thread.reads_text()) machine_.lexer.append_shortest(expression, symbols_);
        else symbols_.push_back(FIRST_TOKEN + machine_.named.example_of(thread.tokens_node()));
    }

    void append_rest(const Item& item) {
        std::vector<std::pair<Id, uint32_t>> stack;  // nodes still to spell, and how often, the next on top
        auto push_children = [&](const Item& parent) {
            size_t base = stack.size();
            machine_.items.for_cheapest_end(parent, [&](Id child, uint32_t times) {
                machine_.arena.meter().tick();
                if (times && machine_.items.cost(child)) stack.push_back({child, times});
            });
            std::reverse(stack.begin() + ptrdiff_t(base), stack.end());
        };
        push_children(item);
        while (!stack.empty() && symbols_.size() < enough_) {
            Id id = stack.back().first;
            if (--stack.back().second == 0) stack.pop_back();
            if (machine_.program[id].terminal) append_terminal(machine_.terminals.with_same_shortest(id));
            else if (machine_.program[id].kind == Kind::Tokens) append_terminal(id | Thread::TOKEN_BIT);
            else push_children({id, NONE});
        }
    }
};

}  // namespace structgen
