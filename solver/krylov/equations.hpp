#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solver/krylov/stopping.hpp"
#include "solver/matrix/equilibration.hpp"
#include "solver/matrix/operator.hpp"

namespace krylith {

// What an answer is checked against.
struct Equations {
    Operator<double> A;
    std::span<const double> b;
    std::optional<std::span<const double>> weights;  // of the rows, in the norm of the residual
    const Equilibration* equilibration = nullptr;    // for the backward error

    double norm_of(std::span<const double> residual) const;
    // About eps (|A||x| + |b|) with random signs, and its norm. For a matrix, not a function.
    Array<double> rounding_noise(std::span<const double> x) const;
    double rounding_floor(std::span<const double> x) const { return norm_of(rounding_noise(x)); }
};

// An x to be measured, which leaves b - A x in r. Whether it is at the floor is found out only if `stopping`
// wants a smaller residual.
struct Candidate {
    const Equations& equations;
    std::span<const double> x;
    std::span<double> r;
    const Stopping& stopping;
};

// For at most most_vectors, with one matrix. Collective.
std::vector<Quality> true_residuals(std::span<const Candidate> candidates);

inline Quality true_residual(const Equations& equations, std::span<const double> x, std::span<double> r,
                             const Stopping& stopping) {
    const Candidate only{equations, x, r, stopping};
    return true_residuals({&only, 1}).front();
}

}  // namespace krylith
