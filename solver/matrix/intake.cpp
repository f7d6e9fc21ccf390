#include "solver/matrix/intake.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/columns.hpp"
#include "kernels/portable/real_form.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/matrix/structure.hpp"

namespace krylith {
namespace {

Array<Index> upload_narrowed(const Device& device, std::span<const GlobalIndex> columns) {
    constexpr std::size_t piece = std::size_t{1} << 20;
    Array<Index> narrowed(device, columns.size());
    std::vector<Index> buffer(std::min(piece, columns.size()));
    for (std::size_t done = 0; done < columns.size(); done += piece) {
        buffer.resize(std::min(piece, columns.size() - done));
        for (std::size_t p = 0; p < buffer.size(); ++p)  // a column out of range stays so
            buffer[p] = static_cast<Index>(std::clamp<GlobalIndex>(columns[done + p], -1, INT32_MAX));
        copy(device, buffer, std::span<Index>(narrowed).subspan(done));
    }
    return narrowed;
}

template <class Column>
void sort_on_host(const Device& device, const Partition& partition, Csr<double, Column>& A) {
    const std::vector<Column> columns = to_host(device, A.column);
    RowBlock rows{partition,
                  partition.total(),
                  to_host(device, A.row_start),
                  {columns.begin(), columns.end()},
                  to_host(device, A.value)};
    sort_and_sum(rows);
    A = {};
    A = {to_device(device, rows.row_start),
         to_device(device, std::vector<Column>(rows.column.begin(), rows.column.end())),
         to_device(device, rows.value)};
}

template <class Column>
[[noreturn]] void refuse_non_finite(const Device& device, const Csr<double, Column>& A, GlobalIndex first_row,
                                    GlobalIndex row, int parts) {
    const Index begin = value_at(device, A.row_start.data() + (row - first_row));
    const Index end = value_at(device, A.row_start.data() + (row - first_row) + 1);
    const auto values = to_host(device, std::span<const double>(A.value).subspan(begin, end - begin));
    const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    const GlobalIndex column = value_at(device, A.column.data() + begin + (bad - values.begin()));
    throw input_error("the matrix holds {} at row {}, column {} (counting from 1)", *bad, row / parts + 1,
                      column / parts + 1);
}

template <class Column>
MatrixSurvey check_and_sort(const Device& device, const Partition& partition, Csr<double, Column>& A,
                            int parts) {
    if (A.rows() != partition.count() || A.column.size() != A.value.size())
        throw input_error(
            "the matrix's {} rows have {} offsets, {} columns and {} values, which do not fit together",
            partition.count(), A.row_start.size(), A.column.size(), A.value.size());
    if (const Occurrences bad = find_bad_offsets(device, A.view(), partition.first()))
        throw input_error(
            "the matrix's row offsets must rise from 0 to the entry count, and do not at row {}",
            bad.first + 1);
    MatrixSurvey survey = survey_matrix(device, A.view(), partition.first(), partition.total());
    if (survey.column_out_of_range)
        throw input_error("row {} of the matrix has a column outside the {} that there are",
                          survey.column_out_of_range.first + 1, partition.total());
    if (survey.unsorted) {
        sort_on_host(device, partition, A);
        survey = survey_matrix(device, A.view(), partition.first(), partition.total());
    }
    if (survey.non_finite) refuse_non_finite(device, A, partition.first(), survey.non_finite.first, parts);
    return survey;
}

Occurrences find_empty_columns(const DistributedMatrix<double>& A) {
    const Device& device = A.device();
    const Partition& columns = A.columns();
    Array<std::uint8_t> marks = mark_used_columns(device, A.local(), columns.count() + A.halo().size());
    const std::span<std::uint8_t> used = marks;
    const auto used_in_halo = to_host(device, used.subspan(columns.count()));
    Parcels<Index> used_here{{}, std::vector<std::int64_t>(A.comm().size())};
    for (Index k = 0; k < A.halo().size(); ++k) {
        if (used_in_halo[k] == 0) continue;
        const int owner = columns.owner(A.halo().wanted[k]);
        used_here.values.push_back(static_cast<Index>(A.halo().wanted[k] - columns.starts()[owner]));
        ++used_here.counts[owner];
    }
    const Array<Index> used_elsewhere = to_device(device, A.comm().exchange(used_here).values);
    return A.comm().merged(
        find_unmarked(device, used.first(columns.count()), used_elsewhere, columns.first()));
}

std::vector<std::string> warnings_about(const CheckedMatrix& A) {
    std::vector<std::string> warnings;
    const auto warn = [&](const char* what, const Occurrences& empty) {
        if (empty)
            warnings.push_back(fmt::format("{} {} is empty{}, so the matrix is singular", what,
                                           empty.first / A.parts() + 1, like_more(empty.count / A.parts())));
    };
    warn("row", A.survey.empty);
    if (A.survey.zero_diagonal) warn("column", find_empty_columns(A.matrix));
    return warnings;
}

}  // namespace

DeviceRows upload(const Device& device, const RowBlock& A) {
    if (A.columns != A.partition.total())
        throw input_error("the matrix is {} by {}, but only a square system can be solved",
                          A.partition.total(), A.columns);
    const auto with_columns = [&]<class Column>(Array<Column> columns) {
        return DeviceRows{A.partition,
                          Csr<double, Column>{to_device(device, A.row_start), std::move(columns),
                                              to_device(device, A.value)},
                          A.is_complex};
    };
    return A.parts() * A.columns < INT32_MAX ? with_columns(upload_narrowed(device, A.column))
                                             : with_columns(to_device(device, A.column));
}

void require_real_form_fits(GlobalIndex rows, GlobalIndex entries) {
    if (2 * rows > most_per_rank || 4 * entries > most_per_rank)
        throw input_error(
            "a rank holds at most {} rows and {} entries of a complex matrix, and one has {} and {}; use "
            "more ranks",
            most_per_rank / 2, most_per_rank / 4, rows, entries);
}

// The kernels take no larger block, so one is then split into its unknowns.
int block_size_in_parts(int block_size, int parts) {
    return block_size * parts <= 256 ? block_size * parts : parts;
}

CheckedMatrix take_in(const Communicator& comm, const Device& device, DeviceRows rows,
                      std::optional<int> block_size) {
    Partition& partition = rows.partition;
    const auto take = [&](auto& A) {
        int blocks = 0;
        if (rows.is_complex) {
            require_real_form_fits(A.rows(), A.entries());
            blocks = block_size_in_parts(block_size_of(comm, device, partition, A.view(), block_size), 2);
            partition = real_form(comm, partition);
            A = real_form(device, A.view());
        }
        const MatrixSurvey survey =
            comm.merged(check_and_sort(device, partition, A, rows.is_complex ? 2 : 1));
        if (!rows.is_complex) blocks = block_size_of(comm, device, partition, A.view(), block_size);
        return CheckedMatrix{
            DistributedMatrix<double>::from_global(comm, device, partition, partition, std::move(A)), survey,
            blocks};
    };
    CheckedMatrix checked = std::visit(take, rows.csr);
    checked.is_complex = rows.is_complex;
    checked.warnings = warnings_about(checked);
    return checked;
}

void replace_values(CheckedMatrix& A, std::span<const double> values) {
    DistributedMatrix<double>& matrix = A.matrix;
    CsrView<double> updated = matrix.local();
    if (std::ssize(values) != updated.entries / A.parts())
        throw input_error("{} new values were given for the {} entries of rank {}", values.size() / A.parts(),
                          updated.entries / A.parts() / A.parts(), matrix.comm().rank());
    Array<double> in_real_form;
    if (A.is_complex) values = in_real_form = real_form_values(matrix.device(), updated, values.data());
    updated.value = values.data();
    const MatrixSurvey survey = survey_values(matrix.device(), updated, matrix.rows().first());
    if (survey.non_finite)
        throw input_error("values holds NaN or infinity in row {} (counting from 1)",
                          survey.non_finite.first / A.parts() + 1);
    A.survey = matrix.comm().merged(survey);
    copy(matrix.device(), values, matrix.values());
    A.warnings = warnings_about(A);
}

}  // namespace krylith
