#pragma once

#include <cstddef>
#include <span>

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith {

template <class T>
struct BasisView {
    T* data = nullptr;
    std::size_t stride = 0;
    Index rows = 0;

    KRYLITH_PORTABLE T* operator[](int k) const { return data + stride * k; }
};

// Vectors of one length in one array, and the operations that work on many of them in one pass.
// Coefficients and results are doubles on the device, whatever T is.
template <class T>
class Basis {
public:
    Basis(const Device& device, Index rows, int vectors);

    std::span<T> operator[](int k) { return {view_[k], static_cast<std::size_t>(view_.rows)}; }

    // With w and u vectors j and j + 1: sums[2 i] = v_i . w and sums[2 i + 1] = v_i . u, for i to j + 1.
    // Reads j + 2 vectors once. The order of addition is fixed, so the result is repeatable.
    void dots(int j, double* sums);

    // With c the coefficients, and sums over i < j:
    //   w = (w - sum c[2 i] v_i) c[2 j],  then  u = (u - sum c[2 i + 1] v_i - c[2 j + 1] w) c[2 j + 2].
    // Reads j + 2 vectors and writes two. Does nothing if *stop is not zero.
    void update(int j, const double* coefficients, const int* stop);

    // result = sum of weights[i] v_i over i < count. The result may be another vector of this basis.
    void combine(int count, const double* weights, std::span<T> result);

private:
    void count_work(int vectors, int flops_per_row) const {
        device_.count_work(1.0 * sizeof(T) * vectors * view_.rows, 1.0 * flops_per_row * view_.rows);
    }

    Device device_;
    Array<T> values_;
    BasisView<T> view_;
    Array<double> partial_sums_;
};

namespace cpu {
std::size_t partial_sums_needed(const Device& device, Index rows, int vectors);
template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums);
template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop);
template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result);
}  // namespace cpu

namespace cuda {
std::size_t partial_sums_needed(const Device& device, Index rows, int vectors);
template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums);
template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop);
template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result);
}  // namespace cuda

}  // namespace krylith
