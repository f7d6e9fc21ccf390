#pragma once

#include <utility>

#include "solver/matrix/transfer.hpp"

namespace krylith {

// All of a matrix on the root's device, and no rows elsewhere. On one rank nothing is copied. Collective.
class WholeMatrix {
public:
    explicit WholeMatrix(const DistributedMatrix<double>& A) : A_(A) {
        if (A.comm().size() == 1) return;
        on_host_ = gather_matrix(A);
        if (A.device().is_gpu()) on_gpu_ = to_device_matrix(A.device(), std::exchange(on_host_, {}));
    }

    CsrView<double> view() const {
        return A_.comm().size() == 1 ? A_.local() : A_.device().is_gpu() ? on_gpu_.view() : view_of(on_host_);
    }
    // This rank's share of a value for each row.
    Array<double> share_of(const Array<double>& on_root) const {
        if (A_.comm().size() == 1) return on_root.shared();
        return to_device(A_.device(), scatter(A_.comm(), to_host(A_.device(), on_root), A_.rows()));
    }

private:
    const DistributedMatrix<double>& A_;
    HostMatrix on_host_;
    Csr<double> on_gpu_;
};

}  // namespace krylith
