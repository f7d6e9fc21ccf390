#include "kernels/portable/nodes.hpp"

#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/rows.hpp"

namespace krylith {
namespace {

// visit(node, sum) for each block in a row of nodes, in order.
template <class T, class Visit>
void visit_blocks(CsrView<T> A, SplitNumbers column_of, int size, Index node, const Visit& visit) {
    Index next[largest_node];
    const Index* start = A.row_start + std::size_t(node) * size;
    for (int r = 0; r < size; ++r) next[r] = start[r];
    const auto head = [&](int r) {
        return next[r] < start[r + 1] ? column_of[A.column[next[r]]] : INT64_MAX;
    };
    GlobalIndex lowest = INT64_MAX;
    for (int r = 0; r < size; ++r) lowest = std::min(lowest, head(r));
    while (lowest != INT64_MAX) {
        const GlobalIndex block = lowest / size, end = (block + 1) * size;
        double sum = 0;
        lowest = INT64_MAX;
        for (int r = 0; r < size; ++r) {
            GlobalIndex column = head(r);
            double of_row = 0;
            for (; column < end; column = head(r)) of_row += A.value[next[r]++];
            sum += of_row;
            lowest = std::min(lowest, column);
        }
        visit(block, static_cast<T>(sum));
    }
}

// Row i as its entries before its own block, those within it, and those after.
struct RowParts {
    Index node_start, begin, inside, after, end;

    template <class T>
    KRYLITH_PORTABLE RowParts(CsrView<T> A, SplitNumbers column_of, int size, Index i)
        : node_start(i / size * size),
          begin(A.row_start[i]),
          inside(begin),
          after(begin),
          end(A.row_start[i + 1]) {
        for (Index p = begin; p < end; ++p) {
            const GlobalIndex place = column_of[A.column[p]] - column_of[node_start];
            inside += place < 0 ? 1 : 0;
            after += place < size ? 1 : 0;
        }
    }
    KRYLITH_PORTABLE Index outside_count() const { return inside - begin + end - after; }
    KRYLITH_PORTABLE bool is_outside(Index p) const { return p < inside || p >= after; }
};

KRYLITH_PORTABLE int unknown_of(SplitNumbers column_of, Index column, int size) {
    return column < column_of.owned ? column % size : static_cast<int>(column_of[column] % size);
}

// A bit for each unknown that the row meets in other nodes.
template <class T>
KRYLITH_PORTABLE unsigned unknowns_met(CsrView<T> A, SplitNumbers column_of, int size, const RowParts& row) {
    unsigned met = 0;
    for (Index p = row.begin; p < row.end; ++p)
        if (row.is_outside(p)) met |= 1U << unknown_of(column_of, A.column[p], size);
    return met;
}

template <class T>
KRYLITH_PORTABLE Index copy_entries(CsrView<T> A, Index begin, Index end, Index* column, T* value,
                                    Index place) {
    for (Index p = begin; p < end; ++p, ++place) {
        column[place] = A.column[p];
        value[place] = A.value[p];
    }
    return place;
}

}  // namespace

template <class T>
Csr<T, GlobalIndex> sum_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size) {
    Csr<T, GlobalIndex> nodes{Array<Index>(device, matrix.rows / size + std::size_t{1})};
    for (const bool is_filling : {false, true}) {
        if (is_filling) allocate_entries(device, nodes);
        if (device.is_gpu()) {
            cuda::sum_blocks(device, matrix, column_of, size, nodes, is_filling);
            continue;
        }
        cpu::in_parts(device, nodes.rows(), [&](int, Index begin, Index end) {
            for (Index node = begin; node < end; ++node) {
                Index place = is_filling ? nodes.row_start.data()[node] : 0;
                visit_blocks(matrix, column_of, size, node, [&](GlobalIndex other, T sum) {
                    if (is_filling) {
                        nodes.column.data()[place] = other;
                        nodes.value.data()[place] = sum;
                    }
                    ++place;
                });
                if (!is_filling) nodes.row_start.data()[node] = place;
            }
        });
    }
    return nodes;
}

template <class T>
Csr<T, GlobalIndex> expand_to_unknowns(const Device& device, CsrView<T> A, SplitNumbers column_of, int size) {
    Csr<T, GlobalIndex> expanded{Array<Index>(device, std::size_t(A.rows) * size + 1)};
    Index* start = expanded.row_start.data();
    for_each(device, expanded.rows(),
             [=] KRYLITH_PORTABLE(Index i) { start[i] = A.row_start[i / size + 1] - A.row_start[i / size]; });
    allocate_entries(device, expanded);
    GlobalIndex* column = expanded.column.data();
    T* value = expanded.value.data();
    for_each(device, expanded.rows(), [=] KRYLITH_PORTABLE(Index i) {
        for (Index q = start[i], p = A.row_start[i / size]; q < start[i + 1]; ++q, ++p) {
            column[q] = column_of[A.column[p]] * size + i % size;
            value[q] = A.value[p];
        }
    });
    return expanded;
}

template <class T>
SplitMatrix<T> split_off_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size,
                                const T* weight) {
    SplitMatrix<T> split;
    split.transport.row_start = Array<Index>(device, matrix.rows + std::size_t{1});
    split.blocks = Array<T>(device, std::size_t(matrix.rows) * size);
    Index* start = split.transport.row_start.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<T> A) {
        const RowParts row(A, column_of, size, i);
        Index count = row.outside_count();
        for (unsigned met = unknowns_met(A, column_of, size, row); met != 0; met &= met - 1) ++count;
        start[i] = count;
    });
    allocate_entries(device, split.transport);
    T* blocks = split.blocks.data();
    for_each_rows(device, matrix, 1, split.transport,
                  [=] KRYLITH_PORTABLE(Index i, CsrView<T> A, Index * column, T * value) {
                      const RowParts row(A, column_of, size, i);
                      T sum[largest_node];
                      for (int c = 0; c < size; ++c) sum[c] = 0;
                      for (Index p = row.begin; p < row.end; ++p)
                          if (row.is_outside(p)) sum[unknown_of(column_of, A.column[p], size)] += A.value[p];
                      const unsigned met = unknowns_met(A, column_of, size, row);
                      Index place = copy_entries(A, row.begin, row.inside, column, value, start[i]);
                      for (int c = 0; c < size; ++c) {
                          if ((met >> c & 1) == 0) continue;
                          column[place] = row.node_start + c;
                          value[place++] = -sum[c];
                      }
                      copy_entries(A, row.after, row.end, column, value, place);
                      for (Index p = row.inside; p < row.after; ++p)
                          sum[A.column[p] - row.node_start] += A.value[p];
                      for (int c = 0; c < size; ++c) blocks[std::size_t(c) * A.rows + i] = weight[i] * sum[c];
                  });
    return split;
}

template <class T>
Csr<T> add_blocks(const Device& device, CsrView<T> transport, SplitNumbers column_of, int size,
                  const T* blocks) {
    Csr<T> A{Array<Index>(device, transport.rows + std::size_t{1})};
    Index* start = A.row_start.data();
    for_each_rows(device, transport, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<T> rows) {
        start[i] = RowParts(rows, column_of, size, i).outside_count() + size;
    });
    allocate_entries(device, A);
    for_each_rows(
        device, transport, 1, A, [=] KRYLITH_PORTABLE(Index i, CsrView<T> rows, Index * column, T * value) {
            const RowParts row(rows, column_of, size, i);
            const Index place = copy_entries(rows, row.begin, row.inside, column, value, start[i]);
            for (Index c = 0, p = row.inside; c < size; ++c) {
                const bool stored = p < row.after && rows.column[p] == row.node_start + c;
                column[place + c] = row.node_start + c;
                value[place + c] = blocks[std::size_t(c) * rows.rows + i] + (stored ? rows.value[p++] : 0);
            }
            copy_entries(rows, row.after, row.end, column, value, place + size);
        });
    return A;
}

template Csr<float, GlobalIndex> sum_blocks(const Device&, CsrView<float>, SplitNumbers, int);
template Csr<double, GlobalIndex> sum_blocks(const Device&, CsrView<double>, SplitNumbers, int);
template Csr<float, GlobalIndex> expand_to_unknowns(const Device&, CsrView<float>, SplitNumbers, int);
template Csr<double, GlobalIndex> expand_to_unknowns(const Device&, CsrView<double>, SplitNumbers, int);
template SplitMatrix<float> split_off_blocks(const Device&, CsrView<float>, SplitNumbers, int, const float*);
template SplitMatrix<double> split_off_blocks(const Device&, CsrView<double>, SplitNumbers, int,
                                              const double*);
template Csr<float> add_blocks(const Device&, CsrView<float>, SplitNumbers, int, const float*);
template Csr<double> add_blocks(const Device&, CsrView<double>, SplitNumbers, int, const double*);

}  // namespace krylith
