// An Earley parser whose sets are interned, so that work done at one place in a text serves every place like it.
//
// Between bytes, the parser's whole state is a set of threads: a terminal being read, and the item to resume when it
// ends. An item's origin is a frame: the interned list of items that were waiting where it began.
#pragma once

#include "keys.hpp"

namespace structgen {

struct Thread {
    Id expression;  // a lexer state, a state of Keys, or TOKEN_BIT and a Tokens node
    Id item;
    auto operator<=>(const Thread&) const = default;

    static constexpr Id TOKEN_BIT = 1u << 31;
    bool reads_text() const { return !(expression & TOKEN_BIT); }
    bool is_in_lexer() const { return expression < Keys::BIT; }
    Id tokens_node() const { return expression & ~TOKEN_BIT; }
};
using Threads = std::span<const Thread>;

// The thread that marks a complete text. It reads nothing, and sorts first.
constexpr Thread ACCEPT{EMPTY, NONE};

struct Waiter {
    Id callee;
    Item resume;
    auto operator<=>(const Waiter&) const = default;
};

class Parser {
public:
    // Origins that are no frame: the one under construction, and what lies outside the start node.
    static constexpr Id HERE = NONE - 1, OUTSIDE = NONE;

    Parser(const Program& program, Terminals& terminals, Lexer& lexer, Items& items, Keys& keys, Arena& arena)
        : program_(program),
          terminals_(terminals),
          lexer_(lexer),
          items_(items),
          keys_(keys),
          arena_(arena),
          ids_(arena),
          frames_(arena),
          closures_(arena),
          predicted_(program.size()) {}

    Threads start() { return close(std::array{id_of({Program::START, OUTSIDE})}); }
    const Item& item(Id id) const { return ids_[id][0]; }

    // Appends to `stack` the threads that follow those in `[from, to)` once `byte` is read, sorted.
    // `resumed` holds items whose token terminals end at the same place.
    void advance(std::vector<Thread>& stack, size_t from, size_t to, Byte byte, Ids resumed = {}) {
        size_t base = stack.size();
        arena_.meter().tick(1 + to - from);
        seeds_.assign(resumed.begin(), resumed.end());
        for (size_t index = from; index < to; ++index) {
            Thread thread = stack[index];
            Id next = NOTHING;
            if (thread.is_in_lexer()) {
                next = lexer_.step(thread.expression, byte);
                if (lexer_.nullable(next)) seeds_.push_back(thread.item);
            } else if (thread.reads_text()) {
                next = keys_.step(thread.expression, byte, [&](uint32_t member) {
                    seeds_.push_back(member == NONE ? thread.item : after_key(thread.item, member));
                });
            }
            if (next != NOTHING && next != EMPTY) stack.push_back({next, thread.item});
        }
        if (!seeds_.empty()) {
            sort_unique(seeds_);
            Threads begun = close(seeds_);
            arena_.meter().tick(begun.size());
            bool sorted = stack.size() == base;
            stack.insert(stack.end(), begun.begin(), begun.end());
            if (sorted) return;
        }
        sort_unique(stack, base);
    }

    bool reads(Thread thread, Byte byte) {
        if (thread.is_in_lexer()) return lexer_.step(thread.expression, byte) != NOTHING;
        return thread.reads_text() && keys_.reads(thread.expression, byte);
    }

    // Adds at least the bytes that `thread` reads.
    void add_first_bytes(Thread thread, ByteSet& bytes) {
        if (thread.is_in_lexer())
            for (Edge edge : lexer_.edges(thread.expression)) bytes.add(edge.low, edge.high);
        else if (thread.reads_text()) keys_.add_first_bytes(thread.expression, bytes);
    }

    // The item that resumes once the Members item `list` has read the key of its member `index`.
    Id after_key(Id list, uint32_t index) {
        Id member = program_[item(list).node].children[index];
        Waiter waiter{member, items_.after_entry(item(list), index)};
        if (program_[member].terminal) return id_of(waiter.resume);
        return id_of({member, frames_.intern({&waiter, 1}).first, 1});
    }

    // The threads that begin where all of `seeds` resume. Closing them together merges ambiguous parses.
    Threads close(Ids seeds) {
        Id key = seeds.size() == 1 ? seeds[0] : closures_.intern(seeds).first;
        auto slot = [&]() -> Threads& { return seeds.size() == 1 ? ids_.value(key).closure : closures_.value(key); };
        if (slot().empty()) {
            Threads threads = compute(seeds);
            slot() = threads;
        }
        return slot();
    }

    // Visits the items that go on when `ended` ends.
    template <class Visit> void for_each_caller(const Item& ended, Visit visit) const {
        std::span<const Waiter> frame = frames_[ended.origin];
        auto waiter = std::ranges::lower_bound(frame, ended.node, {}, &Waiter::callee);
        for (; waiter != frame.end() && waiter->callee == ended.node; ++waiter) {
            Item resume = waiter->resume;
            if (resume.origin == HERE) resume.origin = ended.origin;
            visit(resume);
        }
    }

    Id id_of(const Item& item) { return ids_.intern({&item, 1}).first; }

private:
    struct Memo {
        Threads closure;
        uint64_t seen = 0;
    };

    const Program& program_;
    Terminals& terminals_;
    Lexer& lexer_;
    Items& items_;
    Keys& keys_;
    Arena& arena_;
    Interner<Item, Memo> ids_;
    Interner<Waiter> frames_;
    Interner<Id, Threads> closures_;

    // Scratch. A mark holds while it equals `pass_`.
    uint64_t pass_ = 0;
    std::vector<uint64_t> predicted_;
    std::vector<Id> seeds_;
    std::vector<Item> agenda_;
    std::vector<Waiter> waiters_, scans_;
    std::vector<Thread> threads_;

    void schedule(const Item& item) {
        Memo& memo = ids_.value(id_of(item));
        if (std::exchange(memo.seen, pass_) != pass_) agenda_.push_back(item);
    }

    Threads compute(Ids seeds) {
        ++pass_;
        agenda_.clear(), waiters_.clear(), scans_.clear(), threads_.clear();
        for (Id seed : seeds) schedule(item(seed));
        while (!agenda_.empty()) {
            Item next = agenda_.back();
            agenda_.pop_back();
            items_.for_each_next(next, [&](Id child, const Item& resume) { expect(child, resume); });
            if (items_.awaits_key(next)) scans_.push_back({next.node, next});
            // A node that began here and ends here is nullable, and `expect` has stepped over it already.
            if (next.origin == HERE || !items_.may_end(next)) continue;
            if (next.origin == OUTSIDE) threads_.push_back(ACCEPT);
            else for_each_caller(next, [&](const Item& caller) { schedule(caller); });
        }
        skip_tail_calls();
        Id frame = frames_.intern(waiters_).first;
        for (auto [child, resume] : scans_) {
            if (resume.origin == HERE) resume.origin = frame;
            if (Id start = start_of(child, resume); start != NOTHING) threads_.push_back({start, id_of(resume)});
        }
        sort_unique(threads_);
        return arena_.copy(threads_);
    }

    Id start_of(Id child, const Item& resume) {
        const Node& node = program_[child];
        if (node.kind == Kind::Members) return keys_.choosing(resume);
        if (node.kind == Kind::Tokens) return child | Thread::TOKEN_BIT;
        if (node.unrestricted != NONE) return keys_.excluding(child);
        return terminals_[child] == EMPTY ? NOTHING : terminals_[child];
    }

    void expect(Id child, const Item& resume) {
        arena_.meter().tick(2);
        const Node& node = program_[child];
        if (node.terminal || node.kind == Kind::Tokens) {
            scans_.push_back({child, resume});
        } else {
            waiters_.push_back({child, resume});
            if (std::exchange(predicted_[child], pass_) != pass_) agenda_.push_back({child, HERE});
        }
        // An empty round of a repeat changes nothing.
        if (items_.cost(child) == 0 && program_[resume.node].kind != Kind::Repeat) schedule(resume);
    }

    // A waiter that could only end in its turn gives way to its own callers. Right recursion then comes back to the
    // same frame each round, and stays linear.
    void skip_tail_calls() {
        auto is_tail = [&](const Item& item) { return item.origin < HERE && items_.must_end(item); };
        for (size_t index = 0, count = waiters_.size(); index < count; ++index) {
            Waiter waiter = waiters_[index];
            if (!is_tail(waiter.resume)) continue;
            ++pass_;
            schedule(waiter.resume);
            while (!agenda_.empty()) {
                Item next = agenda_.back();
                agenda_.pop_back();
                if (is_tail(next)) for_each_caller(next, [&](const Item& caller) { schedule(caller); });
                else waiters_.push_back({waiter.callee, next});
            }
        }
        std::erase_if(waiters_, [&](const Waiter& waiter) { return is_tail(waiter.resume); });
        sort_unique(waiters_);
    }
};

}  // namespace structgen
