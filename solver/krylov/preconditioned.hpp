#pragma once

#include "solver/comm/link.hpp"
#include "solver/core/preconditioner.hpp"
#include "solver/matrix/operator.hpp"

namespace krylith {

// The two things that a Krylov method applies.
template <class T>
struct Preconditioned {
    Operator<T> A;
    Preconditioner<T>* M = nullptr;
    Transpose transpose = Transpose::no;  // of M; A is the transposed matrix already
    T scale = 1;                          // for A: a power of two that keeps A M near 1 in size

    // y = scale A x
    void multiply(MultiVector<const T> x, MultiVector<T> y) const {
        in_phase(A.comm(), Phase::matvec, [&] { A.multiply_all(x, y, scale); });
    }
    // M x: in `room`, or x itself if there is no M.
    MultiVector<const T> precondition(MultiVector<const T> x, MultiVector<T> room) const {
        if (M == nullptr) return x;
        in_phase(A.comm(), Phase::preconditioner, [&] { M->apply(x, room, transpose); });
        return room;
    }
};

}  // namespace krylith
