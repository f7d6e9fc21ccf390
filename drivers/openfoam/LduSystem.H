#pragma once

#include <memory>
#include <vector>

#include <krylith/krylith.h>

#include "lduMatrix.H"

namespace Foam {

// One field's matrix as Krylith holds it from one solve to the next. Every call is collective.
class LduSystem {
public:
    // Takes the matrix of an OpenFOAM solver, for one component of its field.
    void follow(const lduMatrix::solver& given, direction component, const string& options);

    struct Outcome {
        label iterations;
        solveScalar reduction;  // of the residual's 2-norm
        bool has_met_goal;
    };
    // From a zero guess.
    Outcome solve(const solveScalarField& residual, solveScalarField& correction, solveScalar reduction,
                  label most_iterations);

    // The fall of OpenFOAM's 1-norm over that of the 2-norm, over the latest solves.
    solveScalar norm_ratio = 1;

private:
    bool has_pattern_of(const lduMatrix::solver& given) const;
    void set_matrix(const lduMatrix::solver& given, const string& options);
    bool take_values(const lduMatrix::solver& given, direction component);
    int checked(int status) const;

    std::unique_ptr<krylith_solver, decltype(&krylith_destroy)> solver_{nullptr, krylith_destroy};
    word field_name_;
    labelList lower_cells_, upper_cells_;
    std::vector<double> values_;  // the diagonal, the upper and lower triangles, and the coupled patches
    string last_warning_;
};

}  // namespace Foam
