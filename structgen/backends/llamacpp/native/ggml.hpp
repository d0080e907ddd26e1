// The little of ggml that the hook touches. It is declared here, since llama.cpp need not be there at build time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace structgen::ggml {

// The GGUF format fixes these numbers.
constexpr int32_t kF32 = 0, kF16 = 1, kI32 = 26;

// `ggml_tensor`. Dimension 0 is the innermost, and strides are in bytes.
struct Tensor {
    int32_t type;
    void* buffer;
    int64_t size[4];
    size_t stride[4];
    int32_t op;
    int32_t op_params[16];
    int32_t flags;
    Tensor* sources[10];
    Tensor* view_source;
    size_t view_offset;
    char* data;
    char name[64];
    void* extra;  // Set where a backend has repacked the data.
    char padding[8];

    template <class T> T* row(int64_t i, int64_t j = 0, int64_t k = 0) const {
        return reinterpret_cast<T*>(data + i * stride[1] + j * stride[2] + k * stride[3]);
    }

    bool is_named(std::string_view wanted) const { return wanted == name; }

    bool has_params_from(int first) const {
        return std::any_of(op_params + first, std::end(op_params), [](int32_t value) { return value != 0; });
    }
};

// `ggml_custom_op_params`, which a custom operation keeps in `op_params`.
struct CustomParams {
    void (*run)(Tensor* node, int thread, int threads, void* argument);
    int tasks;  // -1 for every thread
    void* argument;
};

// `ggml_type_traits_cpu`. A type's `dot` takes its second vector in `dot_type`.
struct Traits {
    void (*from_float)(const float* from, void* to, int64_t count);
    void (*dot)(int count, float* result, size_t, const void* x, size_t, const void* y, size_t, int rows);
    int32_t dot_type;
    int64_t rows;
};

// What changes between builds of ggml, and is therefore looked up in the loaded one.
struct Library {
    int32_t add, mul, mul_mat, scale, unary, flash_attention, custom;
    const Traits* (*traits)(int32_t type);
};

}  // namespace structgen::ggml
