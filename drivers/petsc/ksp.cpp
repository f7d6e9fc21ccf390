// -ksp_type krylith: the whole solve.
#include <petsc/private/kspimpl.h>

#include "drivers/petsc/plugin.hpp"

namespace krylith::petsc {
namespace {

struct KspState {
    Follower follower;
    bool has_operator = false;
};

KspState& state_of(KSP ksp) { return *static_cast<KspState*>(ksp->data); }

// PETSc renamed it.
constexpr auto diverged_not_finite = static_cast<KSPConvergedReason>(-9);

Apply product_with(Mat A) {
    const auto vectors = std::make_shared<std::array<Owned<Vec>, 2>>();
    check(MatCreateVecs(A, &(*vectors)[0].handle, &(*vectors)[1].handle));
    return [A, vectors](std::span<const double> x, std::span<double> y) {
        Vec from = (*vectors)[0].handle, to = (*vectors)[1].handle;
        std::ranges::copy(x, Values<double>(from).begin());
        check(MatMult(A, from, to));
        const Values<const double> product(to);
        std::ranges::copy(product, y.begin());
    };
}

KSPConvergedReason reason_for(const Result& result, KSP ksp) {
    if (result.converged()) return ksp->rnorm < ksp->abstol ? KSP_CONVERGED_ATOL : KSP_CONVERGED_RTOL;
    if (!std::isfinite(result.relative_residual)) return diverged_not_finite;
    return result.status == Status::max_iterations ? KSP_DIVERGED_ITS : KSP_DIVERGED_BREAKDOWN;
}

void run_monitors(KSP ksp, int iteration, double norm) {
    ksp->its = iteration, ksp->rnorm = norm;
    check(KSPMonitor(ksp, iteration, norm));
}

void solve_for(KSP ksp) {
    KspState& state = state_of(ksp);
    Mat A = nullptr, assembled = nullptr;
    PetscBool keeps = PETSC_FALSE;
    PetscReal b_norm = 0, x_norm = 0;
    check(KSPGetOperators(ksp, &A, &assembled));
    check(KSPGetReusePreconditioner(ksp, &keeps));
    check(VecNorm(ksp->vec_rhs, NORM_2, &b_norm));
    if (ksp->guess_zero == PETSC_FALSE) check(VecNorm(ksp->vec_sol, NORM_2, &x_norm));
    ksp->its = 0, ksp->reason = diverged_not_finite;
    const std::string limit = fmt::format("--max-iters {}", std::min<PetscInt>(ksp->max_it, INT32_MAX));
    if (!std::isfinite(b_norm + x_norm) || !state.follower.follow(assembled, keeps == PETSC_TRUE, limit))
        return;

    Solver& solver = state.follower.solver();
    if (std::exchange(state.has_operator, A != assembled) || A != assembled)
        solver.set_operator(A != assembled ? product_with(A) : nullptr);
    const double scale = b_norm > 0 ? b_norm : 1;
    solver.set_monitor(nullptr);
    if (ksp->numbermonitors > 0) {
        Owned<Vec> residual;
        check(VecDuplicate(ksp->vec_rhs, &residual.handle));
        check(KSP_MatMult(ksp, A, ksp->vec_sol, residual.handle));
        check(VecAXPY(residual.handle, -1, ksp->vec_rhs));
        check(VecNorm(residual.handle, NORM_2, &ksp->rnorm0));
        run_monitors(ksp, 0, ksp->rnorm0);
        solver.set_monitor([=](const Progress& progress) {
            return run_monitors(ksp, progress.iteration, scale * progress.relative_residual), true;
        });
    }

    const Result result = state.follower.solve(ksp->vec_rhs, ksp->vec_sol, ksp->transpose_solve == PETSC_TRUE,
                                               {.rtol = ksp->rtol, .atol = ksp->abstol});
    for (const double residual : result.history) check(KSPLogResidualHistory(ksp, scale * residual));
    ksp->its = result.iterations, ksp->rnorm = scale * result.relative_residual;
    ksp->rnorm0 = result.history.empty() ? ksp->rnorm : scale * result.history.front();
    ksp->reason = reason_for(result, ksp);

    MatNullSpace null_space = nullptr;
    check((ksp->transpose_solve == PETSC_TRUE ? MatGetTransposeNullSpace : MatGetNullSpace)(A, &null_space));
    if (null_space != nullptr) check(MatNullSpaceRemove(null_space, ksp->vec_sol));
}

void tell_if_asked(KSP ksp) {
    PetscBool is_asked = PETSC_FALSE;
    check(PetscOptionsHasName(object(ksp)->options, object(ksp)->prefix, "-ksp_converged_reason", &is_asked));
    if (is_asked == PETSC_TRUE)
        check(PetscPrintf(PetscObjectComm(object(ksp)), "%s", state_of(ksp).follower.remarks().c_str()));
}

}  // namespace

PetscErrorCode create_ksp(KSP created) {
    // A PC of PETSc's would be set up for nothing, and might fail.
    created->ops->setup = [](KSP ksp) {
        return guarded(ksp, [&] {
            PC pc = nullptr;
            check(KSPGetPC(ksp, &pc));
            check(PCSetType(pc, PCNONE));
        });
    };
    created->ops->solve = [](KSP ksp) { return guarded(ksp, [&] { solve_for(ksp), tell_if_asked(ksp); }); };
    created->ops->setfromoptions = [](KSP ksp, auto) {
        return guarded(ksp,
                       [&] { state_of(ksp).follower.read_options(object(ksp), "-ksp_krylith_options"); });
    };
    created->ops->view = [](KSP ksp, PetscViewer viewer) {
        return guarded(ksp, [&] { state_of(ksp).follower.view(viewer); });
    };
    created->ops->reset = [](KSP ksp) {
        return guarded(ksp, [&] { state_of(ksp).follower.forget_matrix(); });
    };
    created->ops->destroy = [](KSP ksp) {
        return guarded(ksp, [&] { delete static_cast<KspState*>(std::exchange(ksp->data, nullptr)); });
    };
    created->ops->buildsolution = KSPBuildSolutionDefault;
    created->ops->buildresidual = KSPBuildResidualDefault;
    return guarded(created, [&] {
        // The norm is always the true residual's, but a program that asks for another still runs.
        for (const PCSide side : {PC_LEFT, PC_RIGHT})
            for (const KSPNormType norm :
                 {KSP_NORM_UNPRECONDITIONED, KSP_NORM_PRECONDITIONED, KSP_NORM_NATURAL, KSP_NORM_NONE})
                check(KSPSetSupportedNorm(created, norm, side,
                                          norm == KSP_NORM_UNPRECONDITIONED && side == PC_LEFT ? 2 : 1));
        created->data = new KspState;
    });
}

}  // namespace krylith::petsc
