// A vocabulary, with the caches that every grammar on it shares.
#pragma once

#include <mutex>

#include "distinct.hpp"

namespace structgen {

class Vocabulary {
public:
    Vocabulary(std::vector<std::string_view> pieces, std::vector<Id> end_tokens,
               std::unordered_map<std::string, Id> special, size_t cache_bytes)
        : trie(std::move(pieces), std::move(end_tokens), std::move(special)), cache_bytes_(cache_bytes) {}

    const Trie trie;
    // Guards all below, and the state of every matcher on this vocabulary.
    std::mutex mutex;
    Meter meter;

    const CommaTokens& comma_tokens() { return comma_tokens_ ? *comma_tokens_ : comma_tokens_.emplace(trie); }

    bool is_full() const { return meter.bytes > cache_bytes_ + excused_; }

    // The caches refer to each other, so when they are full they all go at once. Machines and states belong to one
    // generation, and a matcher that finds a new one reads its tokens again.
    uint64_t make_room() {
        if (!caches_ || is_full()) {
            caches_.reset();
            meter.restart(Meter::Compiling);
            caches_ = std::make_unique<Caches>(trie, meter);
            excused_ = 0, ++generation_;
        }
        return generation_;
    }

    // Leaves room for what a matcher needs to catch up, or one long text could empty the caches at every step.
    void excuse(size_t bytes) { excused_ += bytes; }

    // Valid while the program lives and the generation lasts.
    Machine& machine(const std::shared_ptr<const Program>& program) {
        auto& machines = caches_->machines;
        if (auto found = machines.find(program->serial()); found != machines.end()) return *found->second.machine;
        if (machines.size() >= caches_->next_sweep) {
            std::erase_if(machines, [](const auto& entry) { return entry.second.program.expired(); });
            caches_->next_sweep = machines.size() * 5 / 4 + 1;
        }
        auto machine = std::make_unique<Machine>(*program, trie, caches_->lexer, caches_->reaches, meter);
        return *machines.emplace(program->serial(), Owned{program, std::move(machine)}).first->second.machine;
    }

private:
    struct Owned {
        std::weak_ptr<const Program> program;
        std::unique_ptr<Machine> machine;
    };

    struct Caches {
        Caches(const Trie& trie, Meter& meter) : lexer(meter), reaches(trie, lexer, meter) {}
        Lexer lexer;
        Reaches reaches;
        std::unordered_map<uint64_t, Owned> machines;
        size_t next_sweep = 0;
    };

    std::optional<CommaTokens> comma_tokens_;
    std::unique_ptr<Caches> caches_;
    size_t cache_bytes_, excused_ = 0;
    uint64_t generation_ = 0;
};

}  // namespace structgen
