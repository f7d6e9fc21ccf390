#include "kernels/portable/survey.hpp"

#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/hash.hpp"

namespace krylith {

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
    using View = CsrView<double, Column>;
    return reduce_rows<MatrixSurvey>(device, matrix,
                                     [=] KRYLITH_PORTABLE(Index i, View A, MatrixSurvey & survey) {
                                         const GlobalIndex row = first_row + i;
                                         bool in_range = true, finite = true, sorted = true;
                                         double diagonal = 0;
                                         Largest<double> largest;
                                         GlobalIndex previous = -1;
                                         for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                                             const GlobalIndex column = A.column[p];
                                             const double size = std::abs(A.value[p]);
                                             in_range &= column >= 0 && column < columns;
                                             finite &= std::isfinite(size);
                                             sorted &= column > previous;
                                             previous = column;
                                             largest.add(size);
                                             if (column == row) diagonal = size;
                                         }
                                         if (!in_range) survey.column_out_of_range.note(row);
                                         if (!finite) survey.non_finite.note(row);
                                         if (!sorted) survey.unsorted.note(row);
                                         if (largest.value == 0) survey.empty.note(row);
                                         if (diagonal == 0) survey.zero_diagonal.note(row);
                                         survey.largest.merge(largest);
                                     });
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
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                const Column block = A.column[p] / size;
                if (block != previous) found.blocks_touched += scramble(block);
                if (block == own_block) ++found.inside;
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
