#pragma once

#include "drivers/cpp/setup.hpp"

namespace krylith {

// Carries out save-failure and save-each for a solve that has ended. What goes wrong becomes a warning, since
// the caller needs its result more than the file. The vectors are on the device. Collective.
void save_as_asked(Setup& setup, std::span<const double> b, std::span<const double> x0,
                   const SolveTerms& terms, Result& result);

}  // namespace krylith
