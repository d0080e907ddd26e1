// One text being read, token by token. The caller holds the vocabulary's mutex.
#pragma once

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
        refused_.clear();
        if (!program_->has_distinct() || is_finished()) return;
        std::vector<uint32_t> mask(vocabulary_->trie.mask_words());
        machine_->write(current, mask);
        refused_ = distinct().refused(current, mask, vocabulary_->comma_tokens());
    }

    // Follows `plan`, before the caches start afresh.
    void write(Bitmask row) const {
        machine_->write(is_finished() ? Machine::DEAD : states_.back(), row);
        for (Id token : refused_) clear_bit(row, token);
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
        tokens_.push_back(Id(token)), keep(next);
    }

    void rollback(int64_t count) {
        if (count < 0 || uint64_t(count) > tokens_.size())
            throw BadToken("cannot roll back " + std::to_string(count) + " of " + std::to_string(tokens_.size()) +
                           " tokens");
        tokens_.resize(tokens_.size() - size_t(count));
        states_.resize(tokens_.size() + 1);
        if (!places_.empty()) places_.resize(states_.size());
    }

    std::vector<Id> completion() {
        Id current = state();
        if (!program_->has_distinct()) return structgen::tokenise(*machine_, Completion::symbols(*machine_, current));
        if (auto tokens = distinct().completion(current)) return *tokens;
        throw BadGrammar("a list must hold more different entries than there are");
    }

    bool has_enough_values() {
        Id current = state();
        vocabulary_->meter.restart(Meter::Compiling);
        return current != Machine::DEAD && distinct().completion(current);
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
            ByteSet next = next_bytes(current);
            if (next.next(next.next(0) + 1) < 256) break;
            bytes.push_back(char(next.next(0)));
            current = after_bytes(current, std::string_view(bytes).substr(bytes.size() - 1));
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
        size_t blocks = 0;
        auto next_block = [&] {
            vocabulary_->meter.restart(Meter::Compiling);
            if (vocabulary_->meter.bytes > MOST_SCAN_BYTES)
                throw LimitExceeded("checking this text needs over 1 GB of memory");
            if (++blocks % 64 == 0) between_blocks();
        };
        next_block();
        size_t offset = program_->has_distinct() ? skim(current, text, next_block) : 0;
        for (size_t stride = BLOCK; offset < text.size();) {
            next_block();
            Id next = after_bytes(current, text.substr(offset, stride));
            if (next != Machine::DEAD) current = next, offset = std::min(offset + stride, text.size());
            else if (std::exchange(stride, 1) == 1) break;
        }
        return {offset, machine_->accepts(current), next_bytes(current)};
    }

private:
    static constexpr size_t MOST_FORCED = 1024, BLOCK = 32, MOST_SCAN_BYTES = 1 << 30;

    std::shared_ptr<const Program> program_;
    std::shared_ptr<Vocabulary> vocabulary_;
    Machine* machine_ = nullptr;
    uint64_t generation_ = 0;
    std::vector<Id> tokens_, states_;  // the state before each token, and after the last

    // Only for a program with Distinct nodes: the text's values, their place beside each state, and the tokens that
    // they take out of the planned mask.
    Values values_;
    std::vector<Values::Place> places_;
    std::vector<Id> refused_;

    Distinct distinct() { return {*machine_, values_}; }

    void keep(Id state) {
        states_.push_back(state);
        if (program_->has_distinct()) places_.push_back(values_.place());
    }

    // Also brings `machine_` up to date, and `values_` back from any look ahead, so it comes first in every call.
    Id state() {
        if (uint64_t generation = vocabulary_->make_room(); generation != generation_) [[unlikely]] {
            catch_up();
            generation_ = generation;
        }
        vocabulary_->meter.restart(Meter::Generating);
        if (!places_.empty()) values_.go_back(places_.back());
        return states_.back();
    }

    void catch_up() {
        Meter& meter = vocabulary_->meter;
        size_t before = meter.bytes;
        meter.restart(Meter::Compiling);
        machine_ = &vocabulary_->machine(program_);
        states_.clear(), places_.clear(), values_ = {};
        keep(machine_->start());
        for (Id token : tokens_) {
            meter.restart(Meter::Generating);
            keep(after(states_.back(), token, false));
        }
        if (generation_ && meter.bytes > before) vocabulary_->excuse(meter.bytes - before);
    }

    // Moves the values, even if the token is refused. `state` takes them back.
    Id after(Id state, int64_t token, bool finished) {
        const Trie& trie = vocabulary_->trie;
        if (token < 0 || uint64_t(token) >= trie.size()) return Machine::DEAD;
        if (trie.is_end(Id(token))) return machine_->accepts(state) ? state : Machine::DEAD;
        if (finished) return Machine::DEAD;
        if (!program_->has_distinct()) return machine_->after_token(state, Id(token));
        Id next = distinct().after_token(state, Id(token));
        return distinct().can_finish(next) ? next : Machine::DEAD;
    }

    // Moves `state` and the values to the last place between blocks that is no dead end, and gives its offset. A search
    // for a way on may take as long as a list is, so it starts from the end: a text that goes on proves what came
    // before.
    size_t skim(Id& state, std::string_view text, const std::function<void()>& next_block) {
        constexpr size_t STRIDE = 4 * BLOCK;
        std::vector<std::pair<Id, Values::Place>> passed{{state, values_.place()}};
        for (size_t offset = 0; offset < text.size() && state != Machine::DEAD; offset += STRIDE) {
            next_block();
            state = distinct().after_bytes(state, text.substr(offset, STRIDE));
            passed.push_back({state, values_.place()});
        }
        for (;; passed.pop_back()) {
            next_block();
            state = passed.back().first;
            values_.go_back(passed.back().second);
            if (passed.size() == 1 || distinct().can_finish(state))
                return std::min((passed.size() - 1) * STRIDE, text.size());
        }
    }

    // If this is DEAD, the values have not moved.
    Id after_bytes(Id state, std::string_view bytes) {
        if (!program_->has_distinct()) return machine_->after_bytes(state, bytes);
        Values::Place start = values_.place();
        if (Id next = distinct().after_bytes(state, bytes); distinct().can_finish(next)) return next;
        values_.go_back(start);
        return Machine::DEAD;
    }

    ByteSet next_bytes(Id state) {
        ByteSet bytes = machine_->next_bytes(state);
        if (!values_.is_following()) return bytes;
        Values::Place start = values_.place();
        for (unsigned byte = bytes.next(0); byte < 256; byte = bytes.next(byte + 1)) {
            if (char one = char(byte); after_bytes(state, {&one, 1}) == Machine::DEAD) bytes.remove(byte);
            values_.go_back(start);
        }
        return bytes;
    }
};

}  // namespace structgen
