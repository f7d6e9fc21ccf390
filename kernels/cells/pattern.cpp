#include "kernels/cells/pattern.hpp"

#include <algorithm>
#include <bitset>

#include "kernels/cells/cells.hpp"

namespace krylith {
namespace {

using Members = std::bitset<largest_cell>;

// Markowitz's rule on the diagonal: next is the pivot whose step has the fewest updates. `rows` gains the
// fill.
std::vector<std::uint8_t> markowitz_order(std::vector<Members>& rows) {
    const auto n = static_cast<int>(rows.size());
    std::vector<Members> columns(n);
    Members left;
    for (int i = 0; i < n; ++i) {
        left.set(i);
        for (int j = 0; j < n; ++j) columns[j][i] = rows[i][j];
    }
    std::vector<std::uint8_t> order;
    while (left.any()) {
        int best = 0;
        std::size_t fewest = SIZE_MAX;
        for (int k = 0; k < n; ++k) {
            if (!left[k]) continue;
            const std::size_t updates = ((rows[k] & left).count() - 1) * ((columns[k] & left).count() - 1);
            if (updates < fewest) best = k, fewest = updates;
        }
        order.push_back(static_cast<std::uint8_t>(best));
        left.reset(best);
        for (int k = 0; k < n; ++k) {
            if (left[k] && columns[best][k]) rows[k] |= rows[best] & left;
            if (left[k] && rows[best][k]) columns[k] |= columns[best] & left;
        }
    }
    return order;
}

template <class T>
int count_of(const std::vector<T>& all) {
    return static_cast<int>(all.size());
}

}  // namespace

CellPattern::CellPattern(int n, std::span<const Index> position) : size(n), row_start{0}, column_start{0} {
    std::vector<Members> filled(n);
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) filled[i][j] = i == j || position[i * n + j] >= 0;
    unknown = markowitz_order(filled);
    const auto is_filled = [&](int i, int j) { return filled[unknown[i]][unknown[j]]; };

    std::vector<int> places(position.size());
    std::vector<std::vector<int>> lower(n), upper(n);
    int next_place = n, next_update = 0;
    for (int k = 0; k < n; ++k) {
        places[k * n + k] = k;
        const int first_lower = next_place;
        for (int i = k + 1; i < n; ++i)
            if (is_filled(i, k)) places[i * n + k] = next_place++, lower[k].push_back(i);
        const int first_upper = next_place, first_update = next_update;
        for (int j = k + 1; j < n; ++j)
            if (is_filled(k, j)) places[k * n + j] = next_place++, upper[k].push_back(j);
        next_update += count_of(lower[k]) * count_of(upper[k]);
        steps.push_back({first_lower, first_upper, first_update, next_update});
    }
    const auto entry = [&](int i, int j) {
        return Entry{std::uint16_t(places[i * n + j]), std::uint8_t(i), std::uint8_t(j)};
    };

    for (int i = 0; i < n; ++i) {
        for (int j = 0; j < n; ++j)
            if (const Index given = position[unknown[i] * n + unknown[j]]; given >= 0 || i == j)
                entries.push_back(entry(i, j)), source.push_back(given);
        row_start.push_back(count_of(entries));
    }
    for (int turn = 0; turn < 2 * n; ++turn) {
        const int k = turn < n ? turn : 2 * n - 1 - turn;
        for (int i = turn < n ? k + 1 : 0; i < (turn < n ? n : k); ++i)
            if (is_filled(i, k)) factor_columns.push_back(entry(i, k));
        column_start.push_back(count_of(factor_columns));
    }
    if (!pays()) return;
    for (int k = 0; k < n; ++k) {
        for (int u = 0; u < count_of(upper[k]); ++u)
            for (int l = 0; l < count_of(lower[k]); ++l)
                updates.push_back({entry(lower[k][l], upper[k][u]).place, std::uint8_t(l), std::uint8_t(u)});
        // Neighbouring threads then use different banks.
        std::ranges::sort(updates.begin() + steps[k].first_update, updates.end(), {}, &Update::place);
    }
}

bool CellPattern::pays() const {
    return 3 * factor_entries() <= size * size && steps.back().end_update <= size * size * (size + 24) / 24;
}

}  // namespace krylith
