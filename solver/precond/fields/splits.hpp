#pragma once

#include <memory>
#include <vector>

#include "solver/core/registry.hpp"
#include "solver/matrix/fields.hpp"

// The preconditioners that `fields` chooses among. Collective; they throw an input error if a part fails.
namespace krylith {

// The parameters that name the method for F or the whole system, and that for the constraints or the
// pressure.
inline constexpr const char *first_method = "0.precond", *second_method = "1.precond";

std::unique_ptr<Preconditioner<double>> schur_split(const Problem<double>& problem,
                                                    const Description& description, SaddlePoint split,
                                                    std::vector<Field> fields);
std::unique_ptr<Preconditioner<double>> nodal_split(const Problem<double>& problem,
                                                    const Description& description, NodalFields split,
                                                    std::vector<Field> fields);

}  // namespace krylith
