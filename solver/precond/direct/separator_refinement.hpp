#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "solver/precond/direct/separator_coarsening.hpp"

namespace krylith {

// Sides 0 and 1 of a graph, which no edge joins, and the separator between them.
struct Separation {
    static constexpr std::uint8_t between = 2;
    std::vector<std::uint8_t> side;
    std::vector<Index> separator;
    std::array<std::int64_t, 3> weight{};

    // The separator's weight, and more if the sides are uneven.
    double cost() const;
};

// Moves vertices out of the separator, which draws their neighbours on the far side into it. A pass moves
// them to one side only, and goes back to the best state that it saw (Ashcraft and Liu, SIAM J. Matrix Anal.
// 19, 1998; Karypis and Kumar, SIAM J. Sci. Comput. 20, 1998).
class SeparatorRefinement {
public:
    explicit SeparatorRefinement(Index most_vertices) : place_(most_vertices) {}

    template <class Link>
    void refine(const LinkedNodes<Link>& graph, Separation& separation);
    // Grows side 0 greedily from one vertex.
    template <class Link>
    Separation grow(const LinkedNodes<Link>& graph, Index seed);

private:
    template <class Link>
    bool pass(const LinkedNodes<Link>& graph, Separation& separation, std::uint8_t to, Index patience);
    void raise(Index place, std::int64_t key, Index v);
    Index take_best();

    // A heap of the separator's vertices by gain, and then by how lately they came. Gains only rise in a
    // pass.
    struct Candidate {
        std::int64_t key;
        Index vertex;
    };
    std::vector<Candidate> heap_;
    UnfilledVector<Index> place_;
    std::vector<Index> moved_, drawn_;
};

}  // namespace krylith
