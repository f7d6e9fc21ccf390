#pragma once

#include <array>
#include <concepts>
#include <new>
#include <span>
#include <vector>

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith {

// The most vectors that share a pass over a matrix. By then the vectors are nearly all of the traffic.
inline constexpr int most_vectors = 8;

// A view of a few vectors of one length on a device. They may lie anywhere, so each can belong to another
// Krylov basis, and one whose solve has ended is simply left out. A single vector converts to it.
template <class T>
class MultiVector {
public:
    MultiVector() = default;
    template <class Vector>
    requires std::convertible_to<Vector&, std::span<T>> MultiVector(Vector&& only) {  // NOLINT(*-overload)
        push_back(only);
    }
    template <class U>
    requires std::same_as<const U, T> MultiVector(const MultiVector<U>& other) {
        for (int k = 0; k < other.count(); ++k) push_back(other[k]);
    }

    void push_back(std::span<T> vector) {
        rows_ = static_cast<Index>(vector.size());
        first_[count_++] = vector.data();
    }

    KRYLITH_PORTABLE int count() const { return count_; }
    KRYLITH_PORTABLE Index rows() const { return rows_; }
    KRYLITH_PORTABLE T* data(int k) const { return first_[k]; }
    std::span<T> operator[](int k) const { return {first_[k], static_cast<std::size_t>(rows_)}; }

private:
    std::array<T*, most_vectors> first_{};
    Index rows_ = 0;
    int count_ = 0;
};

// body(k) for every k below count. A GPU unrolls it, so that arrays indexed by k stay in registers.
template <class Body>
KRYLITH_PORTABLE void for_each_vector(int count, const Body& body) {
#ifdef __CUDA_ARCH__
#pragma unroll
    for (int k = 0; k < most_vectors; ++k)
        if (k < count) body(k);
#else
    for (int k = 0; k < count; ++k) body(k);
#endif
}

// The values of `count` vectors interleaved, row after row. They must fit an Index, like any array's.
inline std::size_t interleaved_size(std::size_t rows, int count) {
    if (count > 1 && rows * count > most_per_rank) throw std::bad_alloc();
    return rows * count;
}

// Workspace for a MultiVector. It starts with room for one vector.
template <class T>
class MultiArray {
public:
    MultiArray() = default;
    MultiArray(const Device& device, std::size_t rows) : rows_(rows) { make_room(device, 1); }

    void make_room(const Device& device, int count) {
        while (std::ssize(vectors_) < count) vectors_.emplace_back(device, rows_);
    }
    MultiVector<T> first(int count) {
        MultiVector<T> view;
        for (int k = 0; k < count; ++k) view.push_back(vectors_[k]);
        return view;
    }

private:
    std::size_t rows_ = 0;
    std::vector<Array<T>> vectors_;
};

}  // namespace krylith
