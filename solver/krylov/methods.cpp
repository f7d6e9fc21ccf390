#include "solver/krylov/methods.hpp"

#include <algorithm>
#include <cmath>

#include "solver/krylov/bicgstab.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/krylov/mixed_gmres.hpp"
#include "solver/policy/choices.hpp"

namespace krylith {

int usable_restart(int restart, GlobalIndex rows, int max_iters) {
    return static_cast<int>(std::clamp<GlobalIndex>(std::min<GlobalIndex>(rows, max_iters), 1, restart));
}

int vectors_held(const Options& options, int restart, bool flexible) {
    if (options.method == Method::cg) return Cg::vectors;
    if (options.method == Method::bicgstab) return Bicgstab::vectors;
    return restart * (flexible ? 2 : 1) + 2;  // the basis, and a preconditioned vector
}

std::unique_ptr<KrylovMethod<double>> make_method(Preconditioned<double> system, double largest_entry,
                                                  int restart, const Options& options) {
    const Operator<double>& A = system.A;
    const Preconditioner<double>* M = system.M;
    // The power of two that brings the matrix near 1. A preconditioner does that for itself.
    const double scale = largest_entry > 0 ? std::ldexp(1, -std::max(std::ilogb(largest_entry), -1000)) : 1;
    if (M == nullptr) system.scale = scale;

    if (options.method == Method::cg) return std::make_unique<Cg>(system);
    if (options.method == Method::bicgstab) return std::make_unique<Bicgstab>(system);
    restart = usable_restart(restart, A.rows().total(), options.max_iters);
    if (A.matrix() != nullptr && (M == nullptr || M->is_cheap()) &&
        cycles_in_single_precision(A.device().is_gpu(), A.rows().total() / A.comm().size(), options))
        return std::make_unique<MixedGmres>(system, restart, scale);
    return std::make_unique<Gmres<double>>(
        system, restart, options.flexible.value_or(M != nullptr && !M->is_exactly_linear()));
}

}  // namespace krylith
