#pragma once

#include <functional>
#include <span>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Queues y = f(x) on the device. Collective, and throws nothing.
using Apply = std::function<void(std::span<const double> x, std::span<double> y)>;

// What a Krylov method multiplies by: a matrix, or a function on vectors split as that matrix's rows are.
template <class T>
class Operator {
public:
    using Product = std::function<void(std::span<const T> x, std::span<T> y, T scale)>;

    Operator(DistributedMatrix<T>& A, Product instead = {}) : A_(&A), instead_(std::move(instead)) {}

    // y = scale A x
    void multiply(std::span<const T> x, std::span<T> y, T scale = 1) const {
        if (instead_) return instead_(x, y, scale);
        A_->multiply(x, y, scale);
    }

    void multiply_all(MultiVector<const T> x, MultiVector<T> y, T scale) const {
        if (!instead_) return A_->multiply_all(x, y, scale);
        for (int k = 0; k < x.count(); ++k) instead_(x[k], y[k], scale);
    }

    // Null if a function stands in for it.
    DistributedMatrix<T>* matrix() const { return instead_ ? nullptr : A_; }
    const Communicator& comm() const { return A_->comm(); }
    const Device& device() const { return A_->device(); }
    const Partition& rows() const { return A_->rows(); }

private:
    DistributedMatrix<T>* A_;
    Product instead_;
};

// A itself if f is empty.
inline Operator<double> standing_for(DistributedMatrix<double>& A, const Apply& f) {
    if (!f) return A;
    return {A, [f, device = A.device()](std::span<const double> x, std::span<double> y, double scale) {
                f(x, y);
                if (scale != 1) divide<double, double>(device, y, 1 / scale, y);
            }};
}

}  // namespace krylith
