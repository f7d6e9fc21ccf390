#include "solver/prepare/graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solver/errors.hpp"
#include "solver/stages.hpp"

namespace krylith {

HostMatrix transposed(CsrView<double> A) {
    HostMatrix T{std::vector<Index>(A.rows + 1), std::vector<Index>(A.entries),
                 std::vector<double>(A.entries)};
    for (Index k = 0; k < A.entries; ++k) ++T.row_start[A.column[k] + 1];
    std::partial_sum(T.row_start.begin(), T.row_start.end(), T.row_start.begin());
    std::vector<Index> next = T.row_start;
    for (Index i = 0; i < A.rows; ++i) {
        interruption_point(A.row_start[i + 1] - A.row_start[i]);
        for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k) {
            const Index place = next[A.column[k]]++;
            T.column[place] = i;
            T.value[place] = A.value[k];
        }
    }
    return T;
}

HostMatrix undirected_graph(const HostMatrix& A) {
    const Index n = A.rows();
    const HostMatrix T = transposed(A);
    HostMatrix graph;
    graph.column.reserve(A.entries());
    graph.value.reserve(A.entries());
    for (Index i = 0; i < n; ++i) {
        Index a = A.row_start[i], t = T.row_start[i];
        interruption_point(A.row_start[i + 1] - a);
        while (true) {
            const Index in_row = a < A.row_start[i + 1] ? A.column[a] : n;
            const Index in_column = t < T.row_start[i + 1] ? T.column[t] : n;
            const Index j = std::min(in_row, in_column);
            if (j == n) break;
            double weight = 0;
            if (in_row == j) weight += std::abs(A.value[a++]);
            if (in_column == j) weight += std::abs(T.value[t++]);
            if (j == i) continue;
            graph.column.push_back(j);
            graph.value.push_back(weight);
        }
        if (std::ssize(graph.column) > most_per_rank)
            throw input_error(
                "the matrix's graph has over {} edges, too many for one rank; use more ranks "
                "and --partition rows",
                most_per_rank / 2);
        graph.row_start.push_back(static_cast<Index>(graph.column.size()));
    }
    return graph;
}

}  // namespace krylith
