#pragma once

#include "kernels/complex.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// A complex matrix in real form, times the unit number that brings its diagonal nearest the positive real
// axis. Where conductances and susceptances differ widely, the real parts then stand for the moduli.
struct Rotation {
    explicit Rotation(DistributedMatrix<double>& A);  // collective

    Complex factor;
    DistributedMatrix<double> matrix;
};

}  // namespace krylith
