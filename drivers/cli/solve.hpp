#pragma once

#include <string>
#include <vector>

#include "drivers/cli/solve_report.hpp"

// The parts of `solve` that a batch uses too.
namespace krylith::cli {

struct FileArgument {
    std::string* name;
    const char* what;  // such as "the matrix"
    bool written = false;
    std::optional<io::Role> role{};  // of the vectors that are read from it
};
// The files that a request names, inputs first. Every argument that is a path is listed here.
std::vector<FileArgument> files_of(SolveRequest& request);

// All but the summary. Collective.
SolveReport solve(const Context& context, const SolveRequest& request);

// Writes Eigen's direct solution to the request's reference, and returns its relative residual. Collective.
double make_reference(const Context& context, const SolveRequest& request);

}  // namespace krylith::cli
