#include "solver/matrix/sample.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/hash.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {

bool Sample::Row::is_trivial() const { return std::ssize(value) - std::ranges::count(value, 0.0) <= 1; }

Sample::Sample(const DistributedMatrix<double>& A, std::vector<GlobalIndex> rows)
    : numbers_(std::move(rows)) {
    if (!A.comm().is_root()) numbers_.clear();
    std::sort(numbers_.begin(), numbers_.end());
    numbers_.erase(std::unique(numbers_.begin(), numbers_.end()), numbers_.end());
    rows_ = fetch_rows(A, numbers_);
}

Sample::Row Sample::operator[](GlobalIndex row) const {
    const auto k = std::ranges::lower_bound(numbers_, row) - numbers_.begin();
    const Index begin = rows_.row_start[k], length = rows_.row_start[k + 1] - begin;
    return {std::span(rows_.column).subspan(begin, length), std::span(rows_.value).subspan(begin, length)};
}

double Sample::at(GlobalIndex row, GlobalIndex column) const {
    const Row entries = (*this)[row];
    const auto found = std::ranges::lower_bound(entries.column, column);
    return found != entries.column.end() && *found == column ? entries.value[found - entries.column.begin()]
                                                             : 0;
}

std::vector<GlobalIndex> scattered_numbers(GlobalIndex total, GlobalIndex most) {
    std::vector<GlobalIndex> numbers(std::min(total, most));
    for (GlobalIndex k = 0; k < std::ssize(numbers); ++k)
        numbers[k] = total <= most ? k : static_cast<GlobalIndex>(scramble(k) % total);
    return numbers;
}

}  // namespace krylith
