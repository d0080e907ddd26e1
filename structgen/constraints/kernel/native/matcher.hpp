// One text being read, token by token. The caller holds the vocabulary's mutex.
#pragma once

#include "completion.hpp"
#include "vocabulary.hpp"

namespace structgen {

class Matcher {
public:
    // Text that must come next. Tokens may be cut from its first `settled` bytes; a longer token could replace the
    // rest.
    struct Forced {
        std::string bytes;
        size_t settled;
    };
    // How many bytes of a text can be read, whether they are a complete text, and the bytes that could follow them.
    struct Scan {
        size_t offset;
        bool complete;
        ByteSet expected;
    };

    Matcher(std::shared_ptr<const Program> program, std::shared_ptr<Vocabulary> vocabulary)
        : program_(std::move(program)), vocabulary_(std::move(vocabulary)) {}

    Vocabulary& vocabulary() const { return *vocabulary_; }
    const std::vector<Id>& tokens() const { return tokens_; }
    bool is_dead() { return state() == Machine::DEAD; }
    bool is_finished() const { return !tokens_.empty() && vocabulary_->trie.is_end(tokens_.back()); }

    bool is_accepting() {
        Id current = state();
        return machine_->accepts(current);
    }

    void plan() {
        Id current = state();
        machine_->plan(is_finished() ? Machine::DEAD : current);
    }

    // Follows `plan`, before the caches start afresh.
    void write(Bitmask row) const {
        machine_->write(is_finished() ? Machine::DEAD : states_.back(), row);
        if (is_finished())
            for (Id token : vocabulary_->trie.end_tokens()) set_bit(row, token);
    }

    bool allows(int64_t token) { return after(state(), token, is_finished()) != Machine::DEAD; }

    size_t count_allowed(std::span<const int64_t> tokens) {
        Id current = state();
        bool finished = is_finished();
        for (size_t count = 0; count < tokens.size(); ++count) {
            vocabulary_->meter.restart(Meter::Generating);
            if ((current = after(current, tokens[count], finished)) == Machine::DEAD) return count;
            finished = vocabulary_->trie.is_end(Id(tokens[count]));
        }
        return tokens.size();
    }

    void consume(int64_t token) {
        Id next = after(state(), token, is_finished());
        if (next == Machine::DEAD)
            throw BadToken("token " + std::to_string(token) + " is not allowed at position " +
                           std::to_string(tokens_.size()));
        tokens_.push_back(Id(token)), states_.push_back(next);
    }

    void rollback(int64_t count) {
        if (count < 0 || uint64_t(count) > tokens_.size())
            throw BadToken("cannot roll back " + std::to_string(count) + " of " + std::to_string(tokens_.size()) +
                           " tokens");
        tokens_.resize(tokens_.size() - size_t(count));
        states_.resize(tokens_.size() + 1);
    }

    std::vector<Id> completion() {
        Id current = state();
        return Completion::from(*machine_, current);
    }

    // For text that `forced` returned.
    std::vector<Id> tokenise(std::string_view text) {
        state();
        std::span bytes(reinterpret_cast<const Byte*>(text.data()), text.size());
        return structgen::tokenise(*machine_, std::vector<Id>(bytes.begin(), bytes.end()));
    }

    Forced forced() {
        Id current = state();
        std::string bytes;
        while (bytes.size() < MOST_FORCED && !machine_->accepts(current) &&
               machine_->threads(current).back().reads_text()) {
            ByteSet next = machine_->next_bytes(current);
            if (next.next(next.next(0) + 1) < 256) break;
            bytes.push_back(char(next.next(0)));
            current = machine_->after_bytes(current, std::string_view(bytes).substr(bytes.size() - 1));
        }
        const Trie& trie = vocabulary_->trie;
        size_t settled = bytes.size() - std::min<size_t>(bytes.size(), trie.longest());
        for (; settled < bytes.size(); ++settled)
            if (const Branch* node = trie.find(std::string_view(bytes).substr(settled)))
                if (machine_->goes_on_below(current, *node)) break;
        return {bytes, settled};
    }

    // Reads bytes without moving. `between_blocks` may throw to interrupt it.
    Scan scan(std::string_view text, const std::function<void()>& between_blocks) {
        Id current = state();
        Meter& meter = vocabulary_->meter;
        meter.restart(Meter::Compiling);
        size_t offset = 0;
        for (size_t stride = BLOCK, blocks = 1; offset < text.size(); ++blocks) {
            meter.restart(Meter::Compiling);
            if (meter.bytes > MOST_SCAN_BYTES) throw LimitExceeded("checking this text needs over 1 GB of memory");
            if (blocks % 64 == 0) between_blocks();
            Id next = machine_->after_bytes(current, text.substr(offset, stride));
            if (next != Machine::DEAD) current = next, offset = std::min(offset + stride, text.size());
            else if (std::exchange(stride, 1) == 1) break;
        }
        return {offset, machine_->accepts(current), machine_->next_bytes(current)};
    }

private:
    static constexpr size_t MOST_FORCED = 1024, BLOCK = 32, MOST_SCAN_BYTES = 1 << 30;

    std::shared_ptr<const Program> program_;
    std::shared_ptr<Vocabulary> vocabulary_;
    Machine* machine_ = nullptr;
    uint64_t generation_ = 0;
    std::vector<Id> tokens_, states_;  // the state before each token, and after the last

    // Also brings `machine_` up to date, so it comes first in every call.
    Id state() {
        if (uint64_t generation = vocabulary_->make_room(); generation != generation_) [[unlikely]] {
            catch_up();
            generation_ = generation;
        }
        vocabulary_->meter.restart(Meter::Generating);
        return states_.back();
    }

    void catch_up() {
        Meter& meter = vocabulary_->meter;
        size_t before = meter.bytes;
        meter.restart(Meter::Compiling);
        machine_ = &vocabulary_->machine(program_);
        states_.assign(1, machine_->start());
        for (Id token : tokens_) {
            meter.restart(Meter::Generating);
            states_.push_back(after(states_.back(), token, false));
        }
        if (generation_ && meter.bytes > before) vocabulary_->excuse(meter.bytes - before);
    }

    Id after(Id state, int64_t token, bool finished) {
        const Trie& trie = vocabulary_->trie;
        if (token < 0 || uint64_t(token) >= trie.size()) return Machine::DEAD;
        if (trie.is_end(Id(token))) return machine_->accepts(state) ? state : Machine::DEAD;
        return finished ? Machine::DEAD : machine_->after_token(state, Id(token));
    }
};

}  // namespace structgen
