// The kernel's Python face: arguments, errors, locks and the GIL. `_native.pyi` describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <optional>
#include <thread>

#include "arguments.hpp"
#include "batch.hpp"
#include "read_ir.hpp"

namespace structgen {
namespace {

// Holds a vocabulary's mutex for one call. Taking the GIL back can cost milliseconds, so a call gives it up only to
// wait for the mutex, or once it turns out to be long. No thread ever waits for the mutex while it holds the GIL.
class Call {
public:
    explicit Call(Vocabulary& vocabulary) : lock_(vocabulary.mutex, std::try_to_lock), meter_(vocabulary.meter) {
        if (!lock_) release_gil(), lock_.lock();
        meter_.on_long_call = [this] { release_gil(); };
    }

    ~Call() {
        meter_.on_long_call = nullptr;
        lock_.unlock();
        take_gil();
    }

    void release_gil() {
        if (!thread_) thread_ = PyEval_SaveThread();
    }

    void take_gil() {
        try {
            if (thread_) PyEval_RestoreThread(std::exchange(thread_, nullptr));
        } catch (...) {
            // Python is shutting down, and ends daemon threads by unwinding them, which would abort in a destructor.
            for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
        }
    }

private:
    std::unique_lock<std::mutex> lock_;
    Meter& meter_;
    PyThreadState* thread_ = nullptr;
};

template <class Result, class... Arguments> auto locked(Result (Matcher::*method)(Arguments...)) {
    return [method](Matcher& matcher, Arguments... arguments) {
        Call call(matcher.vocabulary());
        return (matcher.*method)(arguments...);
    };
}

template <class Result> auto with_integer(Result (Matcher::*method)(int64_t), const char* name) {
    return [method, name](Matcher& matcher, nb::handle value) { return locked(method)(matcher, integer(value, name)); };
}

void translate(const std::exception_ptr& thrown, void*) {
    auto raise = [](const char* type, const std::exception& error) {
        PyErr_SetString(nb::module_::import_("structgen.errors").attr(type).ptr(), error.what());
    };
    try {
        std::rethrow_exception(thrown);
    } catch (const LimitExceeded& error) {
        raise("LimitError", error);
    } catch (const BadGrammar& error) {
        raise("GrammarError", error);
    } catch (const BadToken& error) {
        raise("TokenError", error);
    } catch (const BadArgument& error) {
        raise("OptionError", error);
    }
}

// Python's objects own these apart from C++'s references, so that dropping a reference never needs the GIL.
struct ProgramHandle {
    std::shared_ptr<const Program> program;
};
struct VocabularyHandle {
    std::shared_ptr<Vocabulary> vocabulary;
};

void make_vocabulary(VocabularyHandle* self, nb::list pieces, std::vector<Id> end_tokens,
                     std::unordered_map<std::string, Id> special, size_t cache_bytes) {
    nb::tuple held(pieces);  // Another thread may change the list once the GIL is released.
    std::vector<std::string_view> views;
    views.reserve(held.size());
    for (nb::handle piece : held) {
        if (!nb::isinstance<nb::bytes>(piece))
            throw BadArgument("pieces[" + std::to_string(views.size()) + "] must be bytes, not " +
                              nb::inst_name(piece).c_str());
        views.emplace_back(nb::borrow<nb::bytes>(piece).c_str(), nb::borrow<nb::bytes>(piece).size());
    }
    nb::gil_scoped_release released;
    new (self) VocabularyHandle{
        std::make_shared<Vocabulary>(std::move(views), std::move(end_tokens), std::move(special), cache_bytes)};
}

void check_width(const Array<uint32_t>& words, const Vocabulary& vocabulary) {
    if (size_t needed = vocabulary.trie.mask_words(); words.width() < needed)
        throw BadArgument("the row must hold at least " + std::to_string(needed) + " words");
}

void fill_bitmask(Matcher& matcher, nb::handle row) {
    Array<uint32_t> words(row, "the row");
    check_width(words, matcher.vocabulary());
    Call call(matcher.vocabulary());
    matcher.plan();
    matcher.write(words.row());
}

// Matchers of one vocabulary, and nulls for `None`.
struct Matchers {
    nb::tuple held;
    std::vector<Matcher*> all;
    Vocabulary* vocabulary = nullptr;

    explicit Matchers(nb::handle given) : held(items_of(given, "matchers")) {
        for (nb::handle item : held) {
            auto place = [&] { return "matchers[" + std::to_string(all.size()) + "]"; };
            Matcher* matcher = nullptr;
            if (!item.is_none() && !nb::try_cast(item, matcher))
                throw BadArgument(place() + " must be a Matcher or None, not " + nb::inst_name(item).c_str());
            if (matcher && vocabulary && vocabulary != &matcher->vocabulary())
                throw BadArgument(place() + " has another Vocabulary than the matchers before it");
            if (matcher) vocabulary = &matcher->vocabulary();
            all.push_back(matcher);
        }
    }
};

void fill_bitmasks(nb::handle given, nb::handle bitmask, size_t threads) {
    Matchers matchers(given);
    size_t count = matchers.all.size();
    Array<uint32_t> words(bitmask, "the bitmask", Array<uint32_t>::Rows);
    if (words.rows() < count)
        throw BadArgument("the bitmask needs a row for each of " + std::to_string(count) + " matchers, but has " +
                          std::to_string(words.rows()));
    std::optional<Call> call;
    if (matchers.vocabulary) {
        check_width(words, *matchers.vocabulary);
        call.emplace(*matchers.vocabulary);
        if (count > 1) call->release_gil();
    }
    fill_batch(matchers.all, {words.row().data(), count * words.width()}, words.width(), threads);
}

bool consume_each(nb::handle given, nb::bytes sequences, nb::bytes last) {
    Matchers matchers(given);
    if (matchers.all.empty() || std::ranges::count(matchers.all, nullptr)) return false;
    std::string_view now(sequences.c_str(), sequences.size()), before(last.c_str(), last.size());
    Call call(*matchers.vocabulary);
    return consume_batch(matchers.all, now, before);
}

size_t count_allowed(Matcher& matcher, nb::handle given) {
    std::vector<int64_t> tokens;
    for (nb::handle token : items_of(given, "tokens")) tokens.push_back(integer(token, "each of tokens"));
    return locked(&Matcher::count_allowed)(matcher, tokens);
}

void mask_logits(nb::handle logits, nb::handle bitmask, float least) {
    using Words = Array<const uint32_t>;
    Array<float> scores(logits, "the logits", Array<float>::Rows);
    bool is_batch = scores.rows() != 1;
    Words words(bitmask, is_batch ? "the bitmask" : "the row", is_batch ? Words::Rows : Words::OneRow);
    if (words.rows() != scores.rows())
        throw BadArgument("the logits have " + std::to_string(scores.rows()) + " rows, but the bitmask has " +
                          std::to_string(words.rows()));
    for (size_t index = 0; index < scores.rows(); ++index) {
        apply_bitmask(scores.row(index), words.row(index));
        if (least != MASKED) lift_bans(scores.row(index), words.row(index), least);
    }
}

nb::tuple scan(Matcher& matcher, nb::bytes text) {
    std::string_view bytes(text.c_str(), text.size());
    Matcher::Scan result = [&] {
        Call call(matcher.vocabulary());
        return matcher.scan(bytes, [&] {
            call.release_gil();
            call.take_gil();
            if (PyErr_CheckSignals()) throw nb::python_error();
        });
    }();
    std::string expected;
    for (unsigned byte = result.expected.next(0); byte < 256; byte = result.expected.next(byte + 1))
        expected += char(byte);
    return nb::make_tuple(result.offset, result.complete, nb::bytes(expected.data(), expected.size()));
}

}  // namespace
}  // namespace structgen

NB_MODULE(_native, module) {
    using namespace structgen;
    using namespace nb::literals;
    // Grammars cached at module level outlive the interpreter's last collection.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(translate);

    nb::class_<ProgramHandle>(module, "Program")
        .def("__init__",
             [](ProgramHandle* self, nb::handle root) {
                 new (self) ProgramHandle{std::make_shared<const Program>(IrReader::read(root))};
             })
        .def_prop_ro("_surely_matches", [](const ProgramHandle& self) { return self.program->surely_matches(); })
        .def_prop_ro("has_distinct", [](const ProgramHandle& self) { return self.program->has_distinct(); })
        .def_prop_ro("names_tokens", [](const ProgramHandle& self) { return self.program->names_tokens(); });

    nb::class_<VocabularyHandle>(module, "Vocabulary")
        .def("__init__", make_vocabulary)
        .def_prop_ro("cached_bytes", [](const VocabularyHandle& self) {
            Call call(*self.vocabulary);
            return self.vocabulary->meter.bytes;
        });

    nb::class_<Matcher>(module, "Matcher")
        .def("__init__",
             [](Matcher* self, const ProgramHandle& program, const VocabularyHandle& vocabulary) {
                 new (self) Matcher(program.program, vocabulary.vocabulary);
             })
        .def("__init__",
             [](Matcher* self, const Matcher& other) {
                 Call call(other.vocabulary());
                 new (self) Matcher(other);
             })
        .def("fill_bitmask", fill_bitmask, "row"_a.none())
        .def("consume", with_integer(&Matcher::consume, "token"), "token"_a.none())
        .def("allows", with_integer(&Matcher::allows, "token"), "token"_a.none())
        .def("count_allowed", count_allowed, "tokens"_a.none())
        .def("rollback", with_integer(&Matcher::rollback, "n"), "n"_a.none() = 1)
        .def("is_accepting", locked(&Matcher::is_accepting))
        .def("completion", locked(&Matcher::completion))
        .def("_is_dead", locked(&Matcher::is_dead))
        .def("_has_enough_values", locked(&Matcher::has_enough_values))
        .def("_tokens",
             [](const Matcher& self) {
                 Call call(self.vocabulary());
                 return self.tokens();
             })
        .def("_is_finished",
             [](const Matcher& self) {
                 Call call(self.vocabulary());
                 return self.is_finished();
             })
        .def("_scan", scan)
        .def("_tokenise", [](Matcher& self,
                             nb::bytes text) { return locked(&Matcher::tokenise)(self, {text.c_str(), text.size()}); })
        .def("_forced", [](Matcher& self) {
            Matcher::Forced forced = locked(&Matcher::forced)(self);
            return nb::make_tuple(nb::bytes(forced.bytes.data(), forced.bytes.size()), forced.settled);
        });

    module.def("fill_bitmasks", fill_bitmasks, "matchers"_a.none(), "bitmask"_a.none(), "threads"_a);
    module.def("consume_each", consume_each);
    module.def("mask_logits", mask_logits);
    module.def(
        "apply_bitmask", [](nb::handle logits, nb::handle row) { mask_logits(logits, row, MASKED); }, "logits"_a.none(),
        "row"_a.none());

    module.def(
        "list_tokens",
        [](nb::handle row, nb::handle tokens) {
            Array<const uint32_t> words(row, "the row");
            Array<uint32_t> room(tokens, "the tokens");
            if (room.row().size() < words.row().size() * 32) throw BadArgument("the tokens need room for 32 a word");
            return list_tokens(words.row(), room.row().data());
        },
        "row"_a.none(), "tokens"_a);
}
