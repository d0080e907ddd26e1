// The callback that llama.cpp shows each node of a graph to. `_hook.pyi` describes it.
//
// It is native because a graph has about a thousand nodes, and Python would wait for the GIL at each.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "attention.hpp"
#include "output_layer.hpp"

namespace structgen {
namespace {

struct Hook {
    Hook(const ggml::Library& library, int threads) : library(library), threads(threads), output_layer(library) {}

    // `ggml_backend_sched_eval_callback`. After a node, `false` would end the graph.
    static bool see(ggml::Tensor* node, bool is_before, void* address) {
        Hook& hook = *static_cast<Hook*>(address);
        if (!is_before) return hook.output_layer.after(*node), true;
        if (node->op == hook.library.flash_attention) {
            hook.attention_nodes += attention::take_over(*node, hook.library, hook.threads);
        }
        return hook.output_layer.before(*node);
    }

    const ggml::Library library;
    const int threads;
    OutputLayer output_layer;
    int64_t attention_nodes = 0;
};

}  // namespace
}  // namespace structgen

NB_MODULE(_hook, module) {
    namespace nb = nanobind;
    using namespace structgen;
    nb::set_leak_warnings(false);  // A context that is open at exit keeps its hook.
    module.attr("TENSOR_BYTES") = sizeof(ggml::Tensor);
    module.attr("CALLBACK") = reinterpret_cast<uintptr_t>(&Hook::see);
    nb::class_<Hook>(module, "Hook")
        .def("__init__",
             [](Hook* self, const std::vector<int32_t>& ops, uintptr_t traits, int threads) {
                 const auto function = reinterpret_cast<decltype(ggml::Library::traits)>(traits);
                 new (self) Hook(
                     {ops.at(0), ops.at(1), ops.at(2), ops.at(3), ops.at(4), ops.at(5), ops.at(6), function}, threads);
             })
        .def("expect",
             [](Hook& self, std::vector<OutputLayer::Candidates> rows) { self.output_layer.expect(std::move(rows)); })
        .def_prop_ro("address", [](Hook& self) { return reinterpret_cast<uintptr_t>(&self); })
        .def_prop_ro("narrowed_rows", [](const Hook& self) { return self.output_layer.narrowed_rows; })
        .def_ro("attention_nodes", &Hook::attention_nodes);
}
