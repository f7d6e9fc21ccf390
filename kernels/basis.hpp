#pragma once

#include <cstddef>
#include <span>

#include "kernels/array.hpp"
#include "kernels/exact_sum.hpp"

namespace krylith {

template <class T>
struct BasisView {
    T* data = nullptr;
    std::size_t stride = 0;
    Index rows = 0;

    KRYLITH_PORTABLE T* operator[](int k) const { return data + stride * k; }
};

// What bounds the dots of step j, so that they can be summed exactly. Earlier vectors have length 1.
struct DotBounds {
    const double* largest;  // entry of w and of u, over all ranks
    double all_rows;

    struct Lengths {
        double w, u, terms;

        // Of vector i with w, or with u.
        KRYLITH_PORTABLE Rounders rounders(int i, int j, bool with_u) const {
            return {(i < j ? 2 : i == j ? w : u) * (with_u ? u : w), terms};
        }
    };
    KRYLITH_PORTABLE Lengths lengths() const {
        const double root = std::sqrt(all_rows);
        return {power_above(largest[0] * root), power_above(largest[1] * root), power_above(all_rows)};
    }
};

// Vectors of one length in one array, and the operations that work on many of them in one pass.
// Coefficients and results are doubles on the device, whatever T is.
template <class T>
class Basis {
public:
    Basis(const Device& device, Index rows, int vectors);

    std::span<T> operator[](int k) { return {view_[k], static_cast<std::size_t>(view_.rows)}; }

    BasisView<T> view() const { return view_; }

    // With w and u vectors j and j + 1: sums[2 i] = v_i . w and sums[2 i + 1] = v_i . u, for i to j + 1.
    // Reads j + 2 vectors once. The order of addition is fixed, so the result is repeatable.
    void dots(int j, double* sums);
    // The same, with each sum in two parts side by side, which other ranks' can be added to without rounding.
    void exact_dots(int j, DotBounds bounds, double* sums);
    // sizes = the largest entry of w and of u. Reads both once. These two are for double precision.
    void largest(int j, double* sizes);

    // With c the coefficients, and sums over i < j:
    //   w = (w - sum c[2 i] v_i) c[2 j],  then  u = (u - sum c[2 i + 1] v_i - c[2 j + 1] w) c[2 j + 2].
    // Reads j + 2 vectors and writes two. Does nothing if *stop is not zero.
    void update(int j, const double* coefficients, const int* stop);

    // result = sum of weights[i] v_i over i < count. The result may be another vector of this basis.
    void combine(int count, const double* weights, std::span<T> result);

private:
    Device device_;
    Array<T> values_;
    BasisView<T> view_;
    Array<double> partial_sums_;
};

namespace cpu {
std::size_t partial_sums_needed(const Device& device, Index rows, int vectors);
template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums);
void exact_dots(const Device& device, BasisView<double> V, int j, DotBounds bounds, double* partial_sums,
                double* sums);
void largest(const Device& device, BasisView<double> V, int j, double* partial_sums, double* sizes);
template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop);
template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result);
}  // namespace cpu

namespace cuda {
std::size_t partial_sums_needed(const Device& device, Index rows, int vectors);
template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums);
void exact_dots(const Device& device, BasisView<double> V, int j, DotBounds bounds, double* partial_sums,
                double* sums);
void largest(const Device& device, BasisView<double> V, int j, double* sizes);
template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop);
template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result);
}  // namespace cuda

}  // namespace krylith
