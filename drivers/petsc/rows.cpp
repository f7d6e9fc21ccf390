#include "drivers/petsc/rows.hpp"

#include <algorithm>

#include <petsc/private/petscimpl.h>

namespace krylith::petsc {
namespace {

bool is_based_on(Mat A, std::initializer_list<MatType> types) {
    return std::ranges::any_of(types, [&](MatType type) {
        PetscBool matches = PETSC_FALSE;
        check(PetscObjectBaseTypeCompare(object(A), type, &matches));
        return matches == PETSC_TRUE;
    });
}

// Row by row, with null for a block of zeros.
std::vector<Mat> blocks_of(Mat nest) {
    PetscInt rows = 0, columns = 0;
    Mat** blocks = nullptr;
    check(MatNestGetSubMats(nest, &rows, &columns, &blocks));
    std::vector<Mat> all;
    for (PetscInt i = 0; i < rows; ++i) all.insert(all.end(), blocks[i], blocks[i] + columns);
    return all;
}

void require_entries(Mat A) {
    if (is_based_on(A, {MATNEST})) {
        for (Mat block : blocks_of(A))
            if (block != nullptr && !is_based_on(block, {MATTRANSPOSEVIRTUAL})) require_entries(block);
    } else if (!is_based_on(A, {MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ, MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ,
                                MATSEQDENSE, MATMPIDENSE, MATIS})) {
        MatType type = nullptr;
        check(MatGetType(A, &type));
        throw input_error(
            "a matrix of type {} is not taken; assemble an aij, baij, sbaij, nest, is or dense one, at least "
            "as the second of KSPSetOperators",
            type != nullptr ? type : "none");
    }
}

}  // namespace

void Rows::Part::open(Mat sequential) {
    PetscBool done = PETSC_FALSE;
    check(MatGetRowIJ(sequential, 0, PETSC_FALSE, PETSC_FALSE, &rows, &start, &column, &done));
    check(MatSeqAIJGetArrayRead(sequential, &value));
    matrix = sequential;
}

void Rows::Part::close() {
    if (matrix == nullptr) return;
    PetscBool done = PETSC_FALSE;
    static_cast<void>(MatSeqAIJRestoreArrayRead(matrix, &value));
    static_cast<void>(MatRestoreRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &start, &column, &done));
}

std::size_t Rows::state_of_values(Mat A) {
    if (A == nullptr) return 0;
    PetscObjectId id = 0;
    PetscObjectState state = 0;
    check(PetscObjectGetId(object(A), &id));
    check(PetscObjectStateGet(object(A), &state));
    constexpr std::size_t mixer = 0x9e3779b97f4a7c15;
    std::size_t all = mixer * id + state;
    if (is_based_on(A, {MATNEST})) {
        for (Mat block : blocks_of(A)) all = mixer * all + state_of_values(block);
    } else if (is_based_on(A, {MATTRANSPOSEVIRTUAL})) {
        Mat inner = nullptr;
        check(MatTransposeGetMat(A, &inner));
        all = mixer * all + state_of_values(inner);
    }
    return all;
}

bool Rows::pattern_follows_state(Mat A) { return is_based_on(A, {MATSEQAIJ, MATMPIAIJ}); }

Rows::Rows(Mat A, bool wants_pattern) {
    require_entries(A);
    PetscBool is_assembled = PETSC_FALSE;
    check(MatAssembled(A, &is_assembled));
    if (is_assembled == PETSC_FALSE && !is_based_on(A, {MATNEST}))
        throw input_error("the matrix is not assembled");
    if (!pattern_follows_state(A)) {
        check(MatConvert(A, MATAIJ, MAT_INITIAL_MATRIX, &converted_.handle));
        A = converted_.handle;
    }
    if (is_based_on(A, {MATSEQAIJ})) {
        own_.open(A);
        row_start = {own_.start, own_.rows + std::size_t{1}};
        column = {own_.column, std::size_t(row_start.back())};
        values = {reinterpret_cast<const double*>(own_.value), column.size() * scalar_parts};
        return;
    }
    Mat own = nullptr, others = nullptr;
    const PetscInt* outside = nullptr;
    PetscInt first = 0;
    check(MatMPIAIJGetSeqAIJ(A, &own, &others, &outside));
    check(MatGetOwnershipRangeColumn(A, &first, nullptr));
    own_.open(own);
    others_.open(others);
    merge(outside, first, wants_pattern);
}

Rows::~Rows() { own_.close(), others_.close(); }

// In global column order, which spares the solver a sort.
void Rows::merge(const PetscInt* outside, PetscInt first, bool wants_pattern) {
    const PetscInt rows = own_.rows;
    const std::size_t entries = std::size_t(own_.start[rows]) + others_.start[rows];
    merged_values_ = std::make_unique_for_overwrite<PetscScalar[]>(entries);  // NOLINT(*-avoid-c-arrays)
    merged_start_.reserve(wants_pattern ? rows + 1 : 0), merged_column_.reserve(wants_pattern ? entries : 0);
    PetscScalar* next = merged_values_.get();
    for (PetscInt i = 0; i < rows; ++i) {
        if (wants_pattern) merged_start_.push_back(own_.start[i] + others_.start[i]);
        PetscInt p = others_.start[i];
        const auto take_others_before = [&](PetscInt limit) {
            for (; p < others_.start[i + 1] && outside[others_.column[p]] < limit; ++p) {
                *next++ = others_.value[p];
                if (wants_pattern) merged_column_.push_back(outside[others_.column[p]]);
            }
        };
        take_others_before(first);
        for (PetscInt q = own_.start[i]; q < own_.start[i + 1]; ++q) {
            *next++ = own_.value[q];
            if (wants_pattern) merged_column_.push_back(first + own_.column[q]);
        }
        take_others_before(std::numeric_limits<PetscInt>::max());
    }
    merged_start_.push_back(static_cast<PetscInt>(entries));
    row_start = merged_start_, column = merged_column_;
    values = {reinterpret_cast<const double*>(merged_values_.get()), entries * scalar_parts};
}

}  // namespace krylith::petsc
