// Python's integers and arrays, checked.
#pragma once

#include <nanobind/nanobind.h>

#include "storage.hpp"

namespace structgen {

namespace nb = nanobind;

struct BadArgument : std::runtime_error {
    using runtime_error::runtime_error;
};

// Anything with `__index__`, such as NumPy's integers. One beyond 64 bits is as far out of range as the largest within.
int64_t integer(nb::handle object, const char* name) {
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (value == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        throw BadArgument(std::string(name) + " must be an integer, not " + nb::inst_name(object).c_str());
    }
    return overflow ? overflow * INT64_MAX : value;
}

// Matchers cannot be kept alive by a list that another thread may change, so the items are copied into a tuple.
inline nb::tuple items_of(nb::handle object, const char* name) {
    if (!PySequence_Check(object.ptr()))
        throw BadArgument(std::string(name) + " must be a list, not " + nb::inst_name(object).c_str());
    return nb::tuple(object);
}

// Contiguous rows of 4-byte items, through the buffer protocol, which is the cheapest way in.
template <class T> class Array {
public:
    enum Shape { OneRow, Rows };

    Array(nb::handle object, const char* name, Shape shape = OneRow) {
        constexpr bool real = std::is_floating_point_v<T>, writable = !std::is_const_v<T>;
        if (PyObject_GetBuffer(object.ptr(), &view_,
                               PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0))) {
            PyErr_Clear();
        } else {
            // ctypes spells out the byte order, even when it is the machine's own.
            std::string_view format = view_.format;
            if (format.starts_with(std::endian::native == std::endian::little ? '<' : '>')) format.remove_prefix(1);
            bool fits = view_.ndim > 0 && view_.itemsize == 4 && (shape == Rows || rows() == 1);
            bool aligned = view_.len == 0 || reinterpret_cast<uintptr_t>(view_.buf) % alignof(T) == 0;
            if (fits && aligned && format.size() == 1 && std::strchr(real ? "f" : "iIlL", format[0])) return;
            PyBuffer_Release(&view_);
        }
        throw BadArgument(std::string(name) + " must be one contiguous, aligned" + (writable ? ", writable " : " ") +
                          (real ? "float32" : "int32") + (shape == Rows ? " NumPy array" : " row"));
    }
    Array(const Array&) = delete;
    ~Array() { PyBuffer_Release(&view_); }

    size_t width() const { return size_t(view_.shape[view_.ndim - 1]); }
    size_t rows() const {
        size_t count = 1;
        for (int axis = 0; axis + 1 < view_.ndim; ++axis) count *= size_t(view_.shape[axis]);
        return count;
    }
    std::span<T> row(size_t index = 0) const { return {static_cast<T*>(view_.buf) + index * width(), width()}; }

private:
    Py_buffer view_;
};

}  // namespace structgen
