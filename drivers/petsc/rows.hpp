#pragma once

#include <vector>

#include <krylith/krylith.hpp>

#include "drivers/petsc/calls.hpp"

namespace krylith::petsc {

// This rank's rows of a PETSc matrix, as CSR. Those of a sequential AIJ matrix are not copied.
class Rows {
public:
    // Throws an input error for a type that has no entries to give. Collective.
    Rows(Mat A, bool wants_pattern);
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    // Whether they stay as they are for as long as the matrix's nonzero state does.
    static bool pattern_follows_state(Mat A);
    // Changes whenever the values may have. A nest's own state does not follow its blocks.
    static std::size_t state_of_values(Mat A);

    std::span<const PetscInt> row_start, column;
    std::span<const double> values;

private:
    // Of a sequential AIJ matrix.
    struct Part {
        Mat matrix = nullptr;
        PetscInt rows = 0;
        const PetscInt *start = nullptr, *column = nullptr;
        const PetscScalar* value = nullptr;

        void open(Mat sequential);
        void close();
    };

    void merge(const PetscInt* outside, PetscInt first, bool wants_pattern);

    Owned<Mat> converted_;
    Part own_, others_;  // by their columns
    std::vector<PetscInt> merged_start_, merged_column_;
    std::unique_ptr<PetscScalar[]> merged_values_;  // NOLINT(*-avoid-c-arrays): not zeroed
};

}  // namespace krylith::petsc
