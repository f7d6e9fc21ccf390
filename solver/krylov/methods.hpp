#pragma once

#include <memory>

#include "solver/krylov/method.hpp"
#include "solver/krylov/preconditioned.hpp"

// From the options to a Krylov method.
namespace krylith {

// A longer cycle than the rows or the iteration limit would only hold memory.
int usable_restart(int restart, GlobalIndex rows, int max_iters);

// The vectors of double precision that the method holds for each right-hand side.
int vectors_held(const Options& options, int restart, bool flexible);

// It chooses the system's scale, from the size of the matrix's largest entry. Collective.
std::unique_ptr<KrylovMethod<double>> make_method(Preconditioned<double> system, double largest_entry,
                                                  int restart, const Options& options);

}  // namespace krylith
