// Spares the output layer the tokens that a row of logits is not read for.
//
// Only the product of the hidden states and the weights is narrowed. What a model does with it afterwards, such as a
// scale, a soft cap or a bias, stays in the graph. That is sound only if no token's logit depends on another's, so each
// graph is checked for it, and nothing is narrowed until one has passed.
#pragma once

#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "ggml.hpp"

namespace structgen {

class OutputLayer {
public:
    using Tensor = ggml::Tensor;
    using Candidates = std::optional<std::vector<int32_t>>;  // none for every token

    explicit OutputLayer(const ggml::Library& library) : library_(library) {}

    // One for each output of the next call, in the order of the graph's rows.
    void expect(std::vector<Candidates> rows) {
        if (product_) restore();  // The last call failed half way.
        rows_ = std::move(rows);
        computed_ = nullptr;
    }

    // Sees each node before it is computed. Returns whether the graph is to stop after it, and call `after`.
    bool before(Tensor& node) {
        const Tensor* computed = std::exchange(computed_, nullptr);
        if (node.is_named("result_output")) weights_ = weights_behind(&node);
        if (rows_.empty() || !weights_) return false;
        if (node.is_named("result_norm")) return true;
        // llama.cpp may split a call into several graphs, and then it is unknown which rows each has.
        if (node.op != library_.mul_mat || node.sources[0] != weights_ || node.sources[1] != computed ||
            node.size[1] != std::ssize(rows_) || !are_candidates_in(node.size[0])) {
            return false;
        }
        narrow(node);
        return true;
    }

    void after(Tensor& node) {
        if (&node == product_) {
            widen();
        } else {
            computed_ = &node;
        }
    }

    int64_t narrowed_rows = 0;

private:
    static constexpr float kUnread = -1e30f;  // An infinity could become a NaN further on.

    const Tensor* weights_behind(const Tensor* node) const {
        const auto is_elementwise = [&](int32_t op) {
            return op == library_.scale || op == library_.unary || op == library_.add || op == library_.mul;
        };
        const int64_t tokens = node->size[0];
        for (; is_elementwise(node->op); node = node->sources[0]) {
            if (node->sources[1] && node->sources[1]->sources[0]) return nullptr;  // It may come from the product.
        }
        if (node->op != library_.mul_mat || node->size[0] != tokens || node->has_params_from(0)) return nullptr;
        const Tensor *weights = node->sources[0], *hidden = node->sources[1];
        const ggml::Traits* traits = library_.traits(weights->type);
        const bool is_readable =
            !weights->sources[0] && !weights->extra && traits->dot && library_.traits(traits->dot_type)->from_float;
        const bool is_matrix = node->size[2] == 1 && node->size[3] == 1 && hidden->type == ggml::kF32 &&
                               hidden->stride[1] == hidden->size[0] * sizeof(float);
        return is_readable && is_matrix ? weights : nullptr;
    }

    bool are_candidates_in(int64_t tokens) const {
        const auto is_token = [&](int32_t token) { return 0 <= token && token < tokens; };
        return std::all_of(rows_.begin(), rows_.end(), [&](const Candidates& row) {
            return !row || std::all_of(row->begin(), row->end(), is_token);
        });
    }

    // Moves the hidden states of the full rows to the front, and hides the others from ggml.
    void narrow(Tensor& product) {
        Tensor& hidden = *product.sources[1];
        const int64_t width = hidden.size[0];
        states_.assign(hidden.row<float>(0), hidden.row<float>(hidden.size[1]));
        int64_t full = 0;
        for (size_t row = 0; row < rows_.size(); ++row) {
            if (!rows_[row]) std::copy_n(&states_[row * width], width, hidden.row<float>(full++));
        }
        hidden.size[1] = product.size[1] = full;
        product_ = &product;
    }

    // Leaves the tensors as they were, since later nodes read them and llama.cpp may use the graph again.
    void restore() {
        Tensor& hidden = *product_->sources[1];
        hidden.size[1] = product_->size[1] = std::ssize(rows_);
        std::copy(states_.begin(), states_.end(), hidden.row<float>(0));
        product_ = nullptr;
    }

    // Moves the full rows to their places, and computes the others.
    void widen() {
        int64_t full = product_->size[1];
        for (int64_t row = std::ssize(rows_); row--;) {
            float* logits = product_->row<float>(row);
            if (rows_[row]) {
                multiply(&states_[row * weights_->size[0]], *rows_[row], logits);
            } else {
                std::memmove(logits, product_->row<float>(--full), product_->size[0] * sizeof(float));
            }
        }
        restore();
    }

    // As ggml does it: the state is rounded to the type that goes with that of the weights.
    void multiply(const float* state, const std::vector<int32_t>& tokens, float* logits) {
        const int64_t width = weights_->size[0];
        const ggml::Traits* traits = library_.traits(weights_->type);
        rounded_.resize(width);
        library_.traits(traits->dot_type)->from_float(state, rounded_.data(), width);
        std::fill_n(logits, weights_->size[1], kUnread);
        for (int32_t token : tokens) {
            traits->dot(static_cast<int>(width), logits + token, 0, weights_->row<char>(token), 0, rounded_.data(), 0,
                        1);
        }
        ++narrowed_rows;
    }

    const ggml::Library library_;
    std::vector<Candidates> rows_;
    // From the last `result_output`. Where a scale or a bias follows the product, that is the previous graph's.
    const Tensor* weights_ = nullptr;
    const Tensor* computed_ = nullptr;  // the hidden states, just after the graph has stopped at them
    Tensor* product_ = nullptr;         // while it is narrowed
    std::vector<float> states_, rounded_;
};

}  // namespace structgen
