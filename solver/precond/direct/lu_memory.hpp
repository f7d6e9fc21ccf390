#pragma once

#include <string>

#include <krylith/error.hpp>

#include "solver/core/description.hpp"
#include "solver/core/problem.hpp"

// How much memory exact factors may take: what the option lu-memory says, or by default most of what is free.
namespace krylith {

inline bool is_bound_by_free_memory(const Options& options) { return options.lu_memory < 0; }

// Most of what is free. The rest is left for the Krylov method and the caller.
double spare_bytes_on(const Device& device);

// For factors that the root keeps on `holder`, which is the problem's device or the host. Collective.
double lu_memory_bytes(const Problem<double>& problem, const Description& lu, const Device& holder);

// For when every rank makes factors of its own: gives `lu` this rank's share of the memory that is free on
// its node and on its GPU. Collective.
void share_lu_memory(const Problem<double>& problem, Description& lu);

// `need` is the start of the sentence, such as "an exact LU would take about 9 GB, over".
Error lu_memory_refusal(const std::string& need, const Options& options, double allowed_bytes);

}  // namespace krylith
