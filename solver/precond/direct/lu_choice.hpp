#pragma once

#include <memory>
#include <optional>

#include "solver/core/problem.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/factors.hpp"

namespace krylith {

// All of a matrix on the root, in the memory that asks for it. Making one is collective.
class RootMatrix {
public:
    explicit RootMatrix(const DistributedMatrix<double>& A) : A_(A) {
        if (A.comm().size() > 1) gathered_ = gather_matrix(A);
    }
    HostMatrix on_host() const { return gathered_ ? *gathered_ : to_host_matrix(A_.device(), A_.local()); }
    CsrView<double> on_device() {
        if (!gathered_) return A_.local();
        if (!A_.device().is_gpu()) return view_of(*gathered_);
        if (!copy_) copy_ = to_device_matrix(A_.device(), *gathered_);
        return copy_->view();
    }

private:
    const DistributedMatrix<double>& A_;
    std::optional<HostMatrix> gathered_;
    std::optional<Csr<double>> copy_;
};

// From the quickest on a large matrix to the one that is hardest to defeat.
enum class LuWay { fronts_on_device, fronts_on_host, by_rows };

// The factors that suit the matrix best, of those from `first_way` on; `A` must last until they are
// factorised. Null if the matrix must be matched first.
std::unique_ptr<Factors> analysed_factors(RootMatrix& A, const Problem<double>& problem, LuWay first_way);

}  // namespace krylith
