#include "kernels/basis.hpp"

#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

// An odd number of 256-byte lines: vectors stay aligned, and do not all fall into the same cache sets.
template <class T>
std::size_t stride_for(Index rows) {
    constexpr std::size_t line = 256 / sizeof(T);
    return (divide_up<std::size_t>(rows, line) | 1) * line;
}

template <class T>
void count_passes(const Device& device, BasisView<T> basis, int vectors, int flops_per_row) {
    count_work(device, 1.0 * sizeof(T) * vectors * basis.rows, 1.0 * flops_per_row * basis.rows);
}

}  // namespace

template <class T>
Basis<T>::Basis(const Device& device, Index rows, int vectors)
    : device_(device),
      values_(device, stride_for<T>(rows) * vectors),
      view_{values_.data(), stride_for<T>(rows), rows},
      partial_sums_(device, device.is_gpu() ? cuda::partial_sums_needed(device, rows, vectors)
                                            : cpu::partial_sums_needed(device, rows, vectors)) {}

template <class T>
void Basis<T>::dots(int j, double* sums) {
    count_passes(device_, view_, j + 2, 4 * (j + 2));
    if (device_.is_gpu()) return cuda::dots(device_, view_, j, partial_sums_.data(), sums);
    cpu::dots(device_, view_, j, partial_sums_.data(), sums);
}

template <class T>
void Basis<T>::exact_dots(int j, DotBounds bounds, double* sums) {
    count_passes(device_, view_, j + 2, 4 * (j + 2));
    if constexpr (std::is_same_v<T, double>) {
        if (device_.is_gpu()) return cuda::exact_dots(device_, view_, j, bounds, partial_sums_.data(), sums);
        cpu::exact_dots(device_, view_, j, bounds, partial_sums_.data(), sums);
    }
}

template <class T>
void Basis<T>::largest(int j, double* sizes) {
    count_passes(device_, view_, 2, 0);
    if constexpr (std::is_same_v<T, double>) {
        if (device_.is_gpu()) return cuda::largest(device_, view_, j, sizes);
        cpu::largest(device_, view_, j, partial_sums_.data(), sizes);
    }
}

template <class T>
void Basis<T>::update(int j, const double* coefficients, const int* stop) {
    count_passes(device_, view_, j + 4, 4 * (j + 1));
    if (device_.is_gpu()) return cuda::update(device_, view_, j, coefficients, stop);
    cpu::update(device_, view_, j, coefficients, stop);
}

template <class T>
void Basis<T>::combine(int count, const double* weights, std::span<T> result) {
    count_passes(device_, view_, count + 1, 2 * count);
    if (device_.is_gpu()) return cuda::combine(device_, view_, count, weights, result.data());
    cpu::combine(device_, view_, count, weights, result.data());
}

template class Basis<float>;
template class Basis<double>;

}  // namespace krylith
