#include "solver/prepare/deficiency.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>

#include "solver/prepare/graph.hpp"

namespace krylith {
namespace {

// Collects what alternating paths reach from the unmatched rows.
void reach(const HostMatrix& A, std::span<const Index> column_of_row, std::span<const Index> row_of_column,
           std::vector<Index>& rows, std::vector<Index>& columns) {
    for (Index i = 0; i < A.rows(); ++i)
        if (column_of_row[i] == unmatched) rows.push_back(i);
    std::vector<bool> seen(A.rows());
    for (std::size_t next = 0; next < rows.size(); ++next)
        for (Index k = A.row_start[rows[next]]; k < A.row_start[rows[next] + 1]; ++k) {
            const Index j = A.column[k];
            if (A.value[k] == 0 || seen[j]) continue;
            seen[j] = true;
            columns.push_back(j);
            rows.push_back(row_of_column[j]);
        }
    std::ranges::sort(rows);
    std::ranges::sort(columns);
}

// Such as "equation 4", "equations 1, 2 and 7" or "equations 1, 2, ..., 8 and 92 more".
std::string listed(std::string_view noun, std::span<const Index> members) {
    constexpr std::size_t most_shown = 8;
    std::string text = fmt::format("{}{} {}", noun, members.size() > 1 ? "s" : "", members[0] + 1);
    for (std::size_t k = 1; k < std::min(members.size(), most_shown); ++k)
        text += fmt::format("{}{}", k + 1 == members.size() ? " and " : ", ", members[k] + 1);
    if (members.size() > most_shown) text += fmt::format(" and {} more", members.size() - most_shown);
    return text;
}

const char* verb_ending(std::span<const Index> subject) { return subject.size() == 1 ? "s" : ""; }

}  // namespace

Deficiency find_deficiency(const HostMatrix& A, std::span<const Index> column_of_row) {
    Deficiency found{.missing = static_cast<Index>(std::ranges::count(column_of_row, unmatched))};
    if (found.missing == 0) return found;
    std::vector<Index> row_of_column(A.rows(), unmatched);
    for (Index i = 0; i < A.rows(); ++i)
        if (column_of_row[i] != unmatched) row_of_column[column_of_row[i]] = i;
    reach(A, column_of_row, row_of_column, found.overdetermined_rows, found.overdetermined_columns);
    reach(transposed(A), row_of_column, column_of_row, found.underdetermined_columns,
          found.underdetermined_rows);
    return found;
}

std::string describe(const Deficiency& deficiency) {
    const auto& [missing, over_rows, over_columns, under_rows, under_columns] = deficiency;
    const std::string excess = over_columns.empty()
                                   ? fmt::format("contain{} no unknown", verb_ending(over_rows))
                                   : "over-determine " + listed("unknown", over_columns);
    const std::string lack =
        under_rows.empty() ? fmt::format("appear{} in no equation", verb_ending(under_columns))
                           : "are under-determined, appearing only in " + listed("equation", under_rows);
    return fmt::format("the matrix is structurally singular, {} short of full rank: {} {}, while {} {}",
                       missing, listed("equation", over_rows), excess, listed("unknown", under_columns),
                       lack);
}

}  // namespace krylith
