#pragma once

#include <complex>
#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// The third-party files of formats/EXPECTED.tsv, and their checksums.
namespace krylith::test {

struct Expected {
    std::string file;    // as listed, such as "hdf5/a.h5"
    std::string path;    // where it is
    std::string object;  // an HDF5 path, "matrix", "rhs", "x0", "solution" or "-"
    std::string field;   // "real", "integer", "pattern" or "complex"
    bool refused = false;
    // All 0 for a refused file.
    GlobalIndex rows = 0, columns = 0, entries = 0;
    double frobenius = 0;
    std::complex<double> sum, row_weighted_sum;
};

// The lines for one folder, such as "hdf5", or for all if it is "". Empty if the third-party data is absent.
std::vector<Expected> expected_files(const std::string& folder);

// Fails the test unless the shape and the checksums are as listed. Collective.
void expect_checksums(const RowBlock& A, const Expected& expected);
void expect_checksums(const Vectors& vectors, const Expected& expected);

}  // namespace krylith::test
