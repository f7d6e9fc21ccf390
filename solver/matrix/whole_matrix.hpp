#pragma once

#include "solver/matrix/transfer.hpp"

namespace krylith {

// All of a matrix on the root's device, and no rows elsewhere. On one rank nothing is copied. Collective.
class WholeMatrix {
public:
    explicit WholeMatrix(const DistributedMatrix<double>& A)
        : A_(A),
          gathered_(A.comm().size() > 1 ? to_device_matrix(A.device(), gather_matrix(A)) : Csr<double>{}) {}

    CsrView<double> view() const { return A_.comm().size() > 1 ? gathered_.view() : A_.local(); }
    // This rank's share of a value for each row.
    Array<double> share_of(const Array<double>& on_root) const {
        if (A_.comm().size() == 1) return on_root.shared();
        return to_device(A_.device(), scatter(A_.comm(), to_host(A_.device(), on_root), A_.rows()));
    }

private:
    const DistributedMatrix<double>& A_;
    Csr<double> gathered_;
};

}  // namespace krylith
