// -pc_type krylith: one application of the preconditioner within a method of PETSc's. Under preonly nothing
// would correct that, so there it is a whole solve.
#include <petsc/private/pcimpl.h>

#include "drivers/cpp/front_end.hpp"
#include "drivers/petsc/plugin.hpp"

namespace krylith::petsc {
namespace {

struct PcState {
    Follower follower{"--precision double"};  // PETSc's methods take it to be linear
    bool stands_alone = false;
};

PcState& state_of(PC pc) { return *static_cast<PcState*>(pc->data); }

void fail(PC pc, Vec y, PCFailedReason reason) {
    pc->failedreason = reason;
    check(VecSet(y, INFINITY));
    if (pc->erroriffailure == PETSC_TRUE)
        throw input_error("the solve failed\n{}", state_of(pc).follower.remarks());
}

template <bool transposed>
PetscErrorCode apply(PC pc, Vec x, Vec y) {
    return guarded(pc, [&] {
        PcState& state = state_of(pc);
        if (pc->failedreason == PC_SETUP_ERROR) return fail(pc, y, PC_SETUP_ERROR);
        if (!state.stands_alone) {
            if (transposed && scalar_parts == 2)
                throw input_error(
                    "the plain transpose of a complex preconditioner is not applied; use -ksp_type krylith");
            return FrontEnd::precondition(state.follower.solver(), Values<const double>(x), Values<double>(y),
                                          transposed);
        }
        PetscReal norm = 0;
        check(VecNorm(x, NORM_2, &norm));
        check(VecSet(y, 0));
        pc->failedreason = PC_NOERROR;
        if (!std::isfinite(norm) || !state.follower.solve(x, y, transposed).converged())
            fail(pc, y, PC_SUBPC_ERROR);
    });
}

// KSPMatSolve calls this under preonly, and no presolve says so.
PetscErrorCode solve_columns(PC pc, Mat B, Mat X) {
    return guarded(pc, [&] {
        PetscInt count = 0;
        check(MatGetSize(B, nullptr, &count));
        const bool stood_alone = std::exchange(state_of(pc).stands_alone, true);
        PCFailedReason worst = PC_NOERROR;
        PetscErrorCode error{};
        for (PetscInt k = 0; k < count && error == 0; ++k) {
            Vec b = nullptr, x = nullptr;
            check(MatDenseGetColumnVecRead(B, k, &b));
            check(MatDenseGetColumnVecWrite(X, k, &x));
            error = apply<false>(pc, b, x);
            check(MatDenseRestoreColumnVecWrite(X, k, &x));
            check(MatDenseRestoreColumnVecRead(B, k, &b));
            if (pc->failedreason != PC_NOERROR) worst = pc->failedreason;
        }
        pc->failedreason = worst;
        state_of(pc).stands_alone = stood_alone;
        check(error);
    });
}

}  // namespace

PetscErrorCode create_pc(PC created) {
    created->ops->setup = [](PC pc) {
        return guarded(pc, [&] {
            pc->failedreason = state_of(pc).follower.follow(pc->pmat, false) ? PC_NOERROR : PC_SETUP_ERROR;
        });
    };
    created->ops->presolve = [](PC pc, KSP ksp, Vec, Vec) {
        return guarded(pc, [&] {
            PetscBool is_preonly = PETSC_FALSE;
            check(PetscObjectTypeCompareAny(object(ksp), &is_preonly, KSPPREONLY, KSPNONE, ""));
            state_of(pc).stands_alone = is_preonly == PETSC_TRUE;
        });
    };
    created->ops->apply = apply<false>;
    created->ops->matapply = solve_columns;
    created->ops->applytranspose = apply<true>;
    created->ops->setfromoptions = [](PC pc, auto) {
        return guarded(pc, [&] {
            if (state_of(pc).follower.read_options(object(pc), "-pc_krylith_options")) pc->setupcalled = {};
        });
    };
    created->ops->view = [](PC pc, PetscViewer viewer) {
        return guarded(pc, [&] { state_of(pc).follower.view(viewer); });
    };
    created->ops->reset = [](PC pc) { return guarded(pc, [&] { state_of(pc).follower.forget_matrix(); }); };
    created->ops->destroy = [](PC pc) {
        return guarded(pc, [&] { delete static_cast<PcState*>(std::exchange(pc->data, nullptr)); });
    };
    return guarded(created, [&] { created->data = new PcState; });
}

}  // namespace krylith::petsc
