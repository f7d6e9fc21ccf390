#pragma once

#include <utility>

#include "kernels/portable/real_form.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {

// All of a matrix on the root's device, and no rows elsewhere. On one rank a real one is not copied.
// Collective.
class WholeMatrix {
public:
    // With `as_complex`, it is the matrix that A is the real form of.
    explicit WholeMatrix(const DistributedMatrix<double>& A, bool as_complex = false) : view_(A.local()) {
        if (A.comm().size() > 1) {
            on_host_ = gather_matrix(A);
            if (A.device().is_gpu()) on_device_ = to_device_matrix(A.device(), std::exchange(on_host_, {}));
            view_ = A.device().is_gpu() ? WholeView(on_device_.view()) : view_of(on_host_);
        }
        if (!as_complex) return;
        on_device_ = moduli_of(A.device(), view_, complex_value_);
        on_host_ = {};
        view_ = {on_device_.view(), complex_value_.data()};
    }
    WholeMatrix(const WholeMatrix&) = delete;
    WholeMatrix& operator=(const WholeMatrix&) = delete;

    WholeView view() const { return view_; }

private:
    WholeView view_;
    HostMatrix on_host_;
    Csr<double> on_device_;
    Array<Complex> complex_value_;
};

}  // namespace krylith
