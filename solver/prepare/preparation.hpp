#pragma once

#include <string>

#include <krylith/options.hpp>

#include "solver/prepare/symmetry.hpp"
#include "solver/prepare/working_system.hpp"

// What can be done to a system before it is preconditioned. precond/transformed.cpp says when. All
// collective.
namespace krylith {

// `row_power` is the share of the scaling that falls on the rows.
void scale_diagonal_to_one(WorkingSystem& system, double row_power);

// With `as_complex`, the system is a real form, and stays one: these work on the complex matrix's moduli.

// Returns why the matrix is structurally singular, if it is.
std::string match_and_scale(WorkingSystem& system, bool as_complex = false);
// The same for a symmetric matrix, which is only scaled. The root gets the pairs that were matched.
std::string match_symmetrically(WorkingSystem& system, bool as_complex, std::vector<Index>& partners);
// In place of matching, for a method that pivots. The root gets pairs likewise, if the matrix is symmetric.
void equilibrate(WorkingSystem& system, bool as_complex, bool is_symmetric, std::vector<Index>& partners);
void partition_by_graph(WorkingSystem& system, int block_size);

// With several ranks it gathers the matrix.
FoundSymmetry find_symmetry(const DistributedMatrix<double>& A, bool as_complex = false);
// Empty unless A is structurally singular.
std::string explain_deficiency(const DistributedMatrix<double>& A, bool is_complex);

// What counts against the options' gather limit.
GlobalIndex gathered_size(const DistributedMatrix<double>& A);
bool is_gatherable(const DistributedMatrix<double>& A, const Options& options);
// Refuses a matrix that `step` would have to bring onto one rank against that limit.
void require_gatherable(const DistributedMatrix<double>& A, const Options& options, const char* step);

}  // namespace krylith
