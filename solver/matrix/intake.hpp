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
};

// Refuses what is not a finite matrix, sorts rows and sums repeats, and notes empty rows and columns.
// Collective.
CheckedMatrix take_in(const Communicator& comm, const Device& device, DeviceRows rows,
                      std::optional<int> block_size = {});

// Refuses values that are not finite or not one for each entry, and then leaves A as it was. Collective.
void replace_values(CheckedMatrix& A, std::span<const double> values);

}  // namespace krylith
