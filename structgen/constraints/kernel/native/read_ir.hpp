// Copies a graph of `structgen.constraints.ir` objects into a program's nodes. Uses no recursion, so any depth is fine.
#pragma once

#include <nanobind/nanobind.h>

#include <unordered_map>

#include "program.hpp"

namespace structgen {

namespace nb = nanobind;

class IrReader {
public:
    static std::vector<Node> read(nb::handle root) {
        IrReader reader;
        reader.nodes_.emplace_back().children = {reader.id_of(root)};
        // Reading a node queues its children, whose ids are their places in the queue.
        for (size_t index = 0; index < reader.queue_.size(); ++index)
            reader.nodes_.push_back(reader.convert(nb::handle(reader.queue_[index])));
        return std::move(reader.nodes_);
    }

private:
    // Looked up once, and never released.
    struct Names {
        std::array<PyObject*, 12> types;
        nb::handle text, ranges, items, options, item, least, most, keep, drop, edges, accepting, members, required,
            extra, separator, ordered, ids, negated, body, mark;
    };

    std::vector<Node> nodes_;
    std::vector<nb::object> queue_;
    std::unordered_map<PyObject*, Id> ids_;

    static const Names& names() {
        static const Names found = [] {
            nb::module_ ir = nb::module_::import_("structgen.constraints.ir.nodes");
            auto type = [&](const char* name) { return nb::object(ir.attr(name)).release().ptr(); };
            auto name = [](const char* text) { return nb::handle(PyUnicode_InternFromString(text)); };
            return Names{{type("Literal"), type("Chars"), type("Sequence"), type("Alternation"), type("Repeat"),
                          type("Intersection"), type("Difference"), type("Automaton"), type("Members"), type("Tokens"),
                          type("Rule"), type("Distinct")},
                         name("text"),
                         name("ranges"),
                         name("items"),
                         name("options"),
                         name("item"),
                         name("least"),
                         name("most"),
                         name("keep"),
                         name("drop"),
                         name("edges"),
                         name("accepting"),
                         name("members"),
                         name("required"),
                         name("extra"),
                         name("separator"),
                         name("ordered"),
                         name("ids"),
                         name("negated"),
                         name("body"),
                         name("mark")};
        }();
        return found;
    }

    Id id_of(nb::handle object) {
        auto [entry, fresh] = ids_.try_emplace(object.ptr(), Id(queue_.size() + 1));
        if (fresh) queue_.push_back(nb::borrow(object));
        return entry->second;
    }

    // A number too large for 32 bits becomes the largest finite one.
    static uint32_t number(nb::handle value) {
        int overflow = 0;
        long long result = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
        if (PyErr_Occurred()) throw nb::python_error();
        if (overflow <= 0 && result < 0) throw BadGrammar("a count or a code point is negative");
        return overflow ? UNBOUNDED - 1 : uint32_t(std::min<long long>(result, UNBOUNDED - 1));
    }

    // False for a text with a lone surrogate, which has no UTF-8 form.
    static bool read_text(nb::handle text, Node& node) {
        Py_ssize_t size = 0;
        const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
        if (bytes) node.text.assign(bytes, size_t(size));
        else if (PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) PyErr_Clear();
        else throw nb::python_error();
        return bytes;
    }

    Node convert(nb::handle object) {
        const Names& name = names();
        auto type = std::ranges::find(name.types, object.type().ptr());
        if (type == name.types.end())
            throw BadGrammar(std::string(nb::inst_name(object).c_str()) + " is no grammar node");
        Node node;
        node.kind = Kind(type - name.types.begin());
        auto get = [&](nb::handle field) { return nb::getattr(object, field); };
        auto child = [&](nb::handle field) { node.children.push_back(id_of(get(field))); };
        auto children = [&](nb::handle field) {
            nb::tuple all(get(field));
            node.children.reserve(all.size() + 2);
            for (nb::handle one : all) node.children.push_back(id_of(one));
        };
        auto ranges = [&](nb::handle field) {
            for (nb::handle pair : nb::tuple(get(field)))
                node.data.insert(node.data.end(), {number(pair[0]), number(pair[1])});
        };
        auto counts = [&] {
            node.least = number(get(name.least));
            if (nb::object most = get(name.most); !most.is_none()) node.most = number(most);
            if (node.least == UNBOUNDED - 1) throw LimitExceeded("a minimum count is over 4 billion");
        };
        switch (node.kind) {
        case Kind::Literal:
            if (!read_text(get(name.text), node)) node.kind = Kind::Alternation;
            break;
        case Kind::Chars: ranges(name.ranges); break;
        case Kind::Sequence:
        case Kind::Intersection: children(name.items); break;
        case Kind::Alternation: children(name.options); break;
        case Kind::Repeat: child(name.item), counts(); break;
        case Kind::Difference: child(name.keep), child(name.drop); break;
        case Kind::Rule: child(name.body); break;
        case Kind::Distinct: child(name.mark); break;
        case Kind::Automaton: read_automaton(nb::tuple(get(name.edges)), get(name.accepting), node); break;
        case Kind::Members:
            children(name.members), counts();
            node.data.resize(node.children.size());
            for (nb::handle index : get(name.required)) node.data.at(number(index)) = true;
            child(name.extra), child(name.separator);
            node.flag = nb::cast<bool>(get(name.ordered));
            break;
        case Kind::Tokens:
            ranges(name.ids);
            if (nb::object text = get(name.text); !text.is_none()) read_text(text, node);
            node.flag = nb::cast<bool>(get(name.negated));
        }
        if (node.kind == Kind::Intersection && node.children.empty()) throw BadGrammar("an intersection has no items");
        return node;
    }

    void read_automaton(nb::tuple states, nb::handle accepting, Node& node) {
        if (states.size() == 0) throw BadGrammar("an automaton has no states");
        std::vector<bool> accepts(states.size());
        for (nb::handle state : accepting) accepts.at(number(state)) = true;
        for (size_t state = 0; state < states.size(); ++state) {
            nb::tuple edges(states[state]);
            node.data.insert(node.data.end(), {accepts[state], uint32_t(edges.size())});
            for (nb::handle edge : edges) node.children.push_back(id_of(edge[0])), node.data.push_back(number(edge[1]));
        }
    }
};

}  // namespace structgen
