#pragma once

#include <string>

#include "solver/matrix/system.hpp"

// Between real and complex matrices and vectors on the host. Nothing here communicates.
namespace krylith {

// The imaginary parts are zero. What is complex already stays as it is.
void make_complex(RowBlock& A);
void make_complex(Vectors& vectors);
void make_complex(System& system);
// Whether the matrix, b or x0 is.
bool is_complex(const System& system);

// To and from a real matrix of twice the columns, with the parts of column j in columns 2 j and 2 j + 1. The
// values stay where they are, so what is written for real rows can sort and sum complex ones.
void spread_parts(RowBlock& A);
void join_parts(RowBlock& A);

// The same ranks' rows in the real form, which kernels/portable/real_form.hpp describes; and back.
Partition real_form(const Communicator& comm, const Partition& rows);
Partition complex_form(const Communicator& comm, const Partition& rows);
RowBlock complex_form(const Communicator& comm, const RowBlock& R);

// Such as "1.5-2i", or "1.5" unless `is_complex`.
std::string value_text(Complex z, bool is_complex);

}  // namespace krylith
