#pragma once

#include <string_view>
#include <vector>

#include "solver/matrix/system.hpp"

namespace krylith {

struct ProblemName {
    const char* name;
    const char* description;  // with the meaning of the size, N
};
std::vector<ProblemName> problem_names();

// Throws an input error for an unknown name or a malformed size.
void check_problem(std::string_view name_and_size);

// A and b of a benchmark system, such as "diffusive:20". Each rank makes only its own rows, split by
// entry count between blocks, and the bits do not depend on the ranks or threads. Collective.
System generate_problem(const Communicator& comm, std::string_view name_and_size, int threads = 1);

}  // namespace krylith
