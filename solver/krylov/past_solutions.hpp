#pragma once

#include <deque>
#include <span>

#include "solver/krylov/equations.hpp"

namespace krylith {

// The latest solutions of a sequence of systems, from which the next one's first guess is made
// (Fischer, Comput. Methods Appl. Mech. Engrg. 163, 1998).
class PastSolutions {
public:
    // Adds to x the combination of them that leaves the least residual, unless x's own is at most `goal`.
    // Collective.
    void improve(const Equations& equations, double goal, std::span<double> x) const;

    void remember(const Device& device, std::span<const double> x, int most);
    void keep_latest(int count);

private:
    std::deque<Array<double>> latest_first_;
};

}  // namespace krylith
