#pragma once

#include <memory>
#include <span>

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

// A sparse LU factorisation (KLU) of a matched and scaled matrix. Throws std::bad_alloc if it does not fit.
class ExactFactor {
public:
    // Only analyses the pattern, so that the caller can weigh the estimates before it factorises.
    explicit ExactFactor(HostMatrix A);
    ExactFactor(ExactFactor&&) noexcept;
    ExactFactor& operator=(ExactFactor&&) noexcept;
    ~ExactFactor();

    // These assume that the pivots stay on the diagonal.
    double estimated_entries() const;
    double estimated_flops() const;
    double estimated_bytes() const;

    // A singular matrix is perturbed slightly, so that GMRES can still solve a consistent system.
    void factorise();
    // Takes new values, with the old pivots while they stay about as large. False if a value lies where the
    // analysis saw a zero, or if the matrix is now singular.
    bool refactorise(const HostMatrix& A);
    GlobalIndex entries() const;
    bool was_singular() const { return was_singular_; }

    // Replaces x by A^-1 x. Allocates nothing.
    void solve(std::span<double> x);

private:
    struct Klu;

    bool try_to_factorise();
    bool take_values(const HostMatrix& A);
    bool old_pivots_serve();

    HostMatrix A_;
    std::unique_ptr<Klu> klu_;
    std::vector<double> chosen_pivots_;  // their values when they were chosen
    bool was_singular_ = false;
};

}  // namespace krylith
