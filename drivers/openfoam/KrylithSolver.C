// The linear solver that fvSolution calls krylith. docs/openfoam.md is its manual.
#include <algorithm>
#include <map>

#include "LduSystem.H"
#include "MeshObject.H"
#include "PrecisionAdaptor.H"

namespace Foam {

// OpenFOAM makes a new solver for each solve, so the systems are kept with the mesh.
class KrylithSystems : public MeshObject<lduMesh, TopologicalMeshObject, KrylithSystems> {
public:
    TypeName("krylithSystems");
    explicit KrylithSystems(const lduMesh& mesh) : MeshObject(mesh) {}

    mutable std::map<std::pair<word, string>, LduSystem> by_field_and_options;
};

class KrylithSolver : public lduMatrix::solver {
public:
    TypeName("krylith");
    using lduMatrix::solver::solver;

    solverPerformance solve(scalarField& psi, const scalarField& source, direction component) const override {
        PrecisionAdaptor<solveScalar, scalar> solved(psi);
        return scalarSolve(solved.ref(), ConstPrecisionAdaptor<solveScalar, scalar>(source)(), component);
    }

    // Krylith solves for corrections, and OpenFOAM's own product gives every residual. So the log is in
    // OpenFOAM's norm, and a patch that adds a jump to the field, as a fan does, needs no care here.
    solverPerformance scalarSolve(solveScalarField& psi, const solveScalarField& source,
                                  direction component) const override {
        solverPerformance performance(typeName, fieldName_);
        solveScalarField residual(psi.size()), correction(psi.size());
        matrix_.Amul(residual, psi, interfaceBouCoeffs_, interfaces_, component);
        const solveScalar scale = normFactor(psi, source, residual, correction);
        solveScalar squares = 0;
        const auto measure = [&] {
            subtract(residual, source, residual);
            squares = gSumSqr(residual, matrix_.mesh().comm());
            return performance.finalResidual() = gSumMag(residual, matrix_.mesh().comm()) / scale;
        };
        solveScalar size = performance.initialResidual() = measure();
        const solveScalar goal = max(solveScalar(tolerance_), relTol_ * size);
        show_residual(residual, true);

        label& iterations = performance.nIterations();
        for (bool is_gaining = true, is_first = true;
             (!performance.checkConvergence(tolerance_, relTol_, log_) || iterations < minIter_) &&
             iterations < maxIter_ && size > 0 && is_gaining;
             is_first = false) {
            LduSystem& system = kept_system();
            if (is_first) system.follow(*this, component, options_);
            // A little more than is thought to be needed costs less than a further pass.
            const solveScalar reduction = std::clamp(0.9 * goal / size / system.norm_ratio, 1e-12, 0.7);
            const LduSystem::Outcome outcome =
                system.solve(residual, correction, reduction, maxIter_ - iterations);
            psi += correction;
            matrix_.Amul(residual, psi, interfaceBouCoeffs_, interfaces_, component);
            const solveScalar squares_before = squares, fall = measure() / size;
            size = performance.finalResidual();
            iterations += outcome.iterations;
            // The 1-norm may rise on the way. If the 2-norm does not fall, rounding is all that is left.
            is_gaining = outcome.has_met_goal && squares < squares_before;
            if (outcome.reduction > 0)
                system.norm_ratio =
                    std::sqrt(system.norm_ratio * std::clamp(fall / outcome.reduction, 0.1, 100.0));
        }
        show_residual(residual, false);
        return performance;
    }

private:
    LduSystem& kept_system() const {
        const lduMesh& mesh = matrix_.mesh();
        if (!mesh.hasDb()) return unkept_;
        const auto* kept = mesh.thisDb().cfindObject<KrylithSystems>(KrylithSystems::typeName);
        if (kept == nullptr) kept = &regIOobject::store(new KrylithSystems(mesh));
        return kept->by_field_and_options[{fieldName_, options_}];
    }
    void show_residual(const solveScalarField& residual, bool is_initial) const {
        matrix_.setResidualField(ConstPrecisionAdaptor<scalar, solveScalar>(residual)(), fieldName_,
                                 is_initial);
    }

    string options_ = controlDict_.getOrDefault<string>("options", "");
    mutable LduSystem unkept_;  // for a mesh that holds no objects, such as GAMG's coarsest
};

defineTypeNameAndDebug(KrylithSystems, 0);
defineTypeNameAndDebug(KrylithSolver, 0);
const lduMatrix::solver::addsymMatrixConstructorToTable<KrylithSolver> for_symmetric_matrices;
const lduMatrix::solver::addasymMatrixConstructorToTable<KrylithSolver> for_asymmetric_matrices;

}  // namespace Foam
