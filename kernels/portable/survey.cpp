#include "kernels/portable/survey.hpp"

#include "kernels/portable/hash.hpp"
#include "kernels/portable/row_sums.hpp"

namespace krylith {
namespace {

template <bool checks_columns>
struct SurveyRow {
    struct Row {
        bool in_range = true, finite = true, sorted = true, has_diagonal = false;
        Largest<double> largest;

        KRYLITH_PORTABLE void merge(const Row& next) {
            in_range &= next.in_range;
            finite &= next.finite;
            sorted &= next.sorted;
            has_diagonal |= next.has_diagonal;
            largest.merge(next.largest);
        }
    };
    using Total = MatrixSurvey;

    GlobalIndex first_row, columns;

    template <class Column>
    KRYLITH_PORTABLE Row sum(Index i, CsrView<double, Column> A, Index begin, Index end) const {
        Row row;
        GlobalIndex previous = begin > A.row_start[i] ? A.column[begin - 1] : -1;
        for (Index p = begin; p < end; ++p) {
            const GlobalIndex column = A.column[p];
            const double size = std::abs(A.value[p]);
            if constexpr (checks_columns) {
                row.in_range &= column >= 0 && column < columns;
                row.sorted &= column > previous;
            }
            previous = column;
            row.finite &= std::isfinite(size);
            row.largest.add(size);
            if (column == first_row + i) row.has_diagonal = size != 0;
        }
        return row;
    }

    KRYLITH_PORTABLE void finish(Index i, const Row& row, MatrixSurvey& survey) const {
        if (!row.in_range) survey.column_out_of_range.note(first_row + i);
        if (!row.finite) survey.non_finite.note(first_row + i);
        if (!row.sorted) survey.unsorted.note(first_row + i);
        if (row.largest.value == 0) survey.empty.note(first_row + i);
        if (!row.has_diagonal) survey.zero_diagonal.note(first_row + i);
        survey.largest.merge(row.largest);
    }
};

}  // namespace

template <class Column>
Occurrences find_bad_offsets(const Device& device, CsrView<double, Column> A, GlobalIndex first_row) {
    return reduce<Occurrences>(device, A.rows, [=] KRYLITH_PORTABLE(Index i, Occurrences & found) {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        if (begin > end || (i == 0 && begin != 0) || (i + 1 == A.rows && end != A.entries))
            found.note(first_row + i);
    });
}

template <class Column>
MatrixSurvey survey_matrix(const Device& device, CsrView<double, Column> matrix, GlobalIndex first_row,
                           GlobalIndex columns) {
    return sum_rows(device, matrix, SurveyRow<true>{first_row, columns});
}

MatrixSurvey survey_values(const Device& device, CsrView<double> matrix, GlobalIndex first_row) {
    MatrixSurvey survey = sum_rows(device, matrix, SurveyRow<false>{0, 0});
    for (Occurrences* rows : {&survey.non_finite, &survey.empty, &survey.zero_diagonal})
        if (*rows) rows->first += first_row;
    return survey;
}

template <class Column>
void probe_blocks(const Device& device, CsrView<double, Column> A, GlobalIndex first_row,
                  std::span<const BlockProbe> probes, std::span<BlockFinding> findings) {
    const BlockProbe* probe = probes.data();
    BlockFinding* finding = findings.data();
    for_each(device, static_cast<Index>(probes.size()), [=] KRYLITH_PORTABLE(Index k) {
        const GlobalIndex i = probe[k].row - first_row;
        const Column size = probe[k].block_size;
        BlockFinding found;
        if (i >= 0 && i < A.rows) {
            const GlobalIndex own_block = probe[k].row / size;
            Column previous = -1;
            Index begin = A.row_start[i], end = A.row_start[i + 1];
            if (end - begin > longest_whole_row) {  // which is judged by the part round its own block
                constexpr Index reach = longest_whole_row / 2;
                const Index own =
                    first_not_below(A.column, begin, end, static_cast<Column>(own_block * size));
                if (own - begin > reach) begin = own - reach;
                if (end - own > reach) end = own + reach;
            }
            for (Index p = begin; p < end; ++p) {
                const Column block = A.column[p] / size;
                if (block != previous) found.blocks_touched += scramble(block);
                if (block == own_block) {
                    const GlobalIndex distance = A.column[p] - probe[k].row;
                    ++found.inside;
                    if (4 * distance > size || -4 * distance > size) ++found.far;
                }
                previous = block;
            }
        }
        finding[k] = found;
    });
}

template Occurrences find_bad_offsets(const Device&, CsrView<double, Index>, GlobalIndex);
template Occurrences find_bad_offsets(const Device&, CsrView<double, GlobalIndex>, GlobalIndex);
template MatrixSurvey survey_matrix(const Device&, CsrView<double, Index>, GlobalIndex, GlobalIndex);
template MatrixSurvey survey_matrix(const Device&, CsrView<double, GlobalIndex>, GlobalIndex, GlobalIndex);
template void probe_blocks(const Device&, CsrView<double, Index>, GlobalIndex, std::span<const BlockProbe>,
                           std::span<BlockFinding>);
template void probe_blocks(const Device&, CsrView<double, GlobalIndex>, GlobalIndex,
                           std::span<const BlockProbe>, std::span<BlockFinding>);

}  // namespace krylith
