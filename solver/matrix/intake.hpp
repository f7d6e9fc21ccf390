#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/portable/survey.hpp"
#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/system.hpp"

// From a caller's rows, which may hold anything, to a matrix that the solver can trust.
namespace krylith {

// The solver's input: this rank's rows of a square matrix, on its device, with global columns.
struct DeviceRows {
    Partition partition;
    std::variant<Csr<double, Index>, Csr<double, GlobalIndex>> csr;
    bool is_complex = false;  // then each entry has two values, and the rows are sorted
};

// Columns become 32-bit on the way if the matrix is small enough.
DeviceRows upload(const Device& device, const RowBlock& A);

struct CheckedMatrix {
    DistributedMatrix<double> matrix;
    MatrixSurvey survey;  // of all ranks' rows
    int block_size = 1;
    std::vector<std::string> warnings;
    // The hints, as in Problem.
    std::optional<Array<double>> fields;
    int dimensions = 0;
    Array<double> coordinates;
    // Then `matrix` is the real form, whose rows all else here counts too.
    bool is_complex = false;

    int parts() const { return is_complex ? 2 : 1; }
};

// Refuses a complex share whose real form 32-bit indices cannot count.
void require_real_form_fits(GlobalIndex rows, GlobalIndex entries);
// The block size of the matrix that is worked on, from the user's.
int block_size_in_parts(int block_size, int parts);

// Refuses what is not a finite matrix, sorts rows and sums repeats, and notes empty rows and columns.
// Collective.
CheckedMatrix take_in(const Communicator& comm, const Device& device, DeviceRows rows,
                      std::optional<int> block_size = {});

// Refuses values that are not finite or not one for each entry, and then leaves A as it was. Collective.
void replace_values(CheckedMatrix& A, std::span<const double> values);

}  // namespace krylith
