#include "drivers/cpp/entries.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/portable/indices.hpp"
#include "kernels/portable/vectors.hpp"

namespace krylith {
namespace {

bool is_csr(const Matrix& A) { return A.row_start.size > 0; }

template <class To, class From>
Array<To> from_zero(const CallersArrays& arrays, const NamedIndices& array, int base) {
    const Device& device = arrays.device();
    Array<From> room;
    const auto given =
        arrays.on_device(std::span(static_cast<const From*>(array.indices.data), array.indices.size), room);
    Array<To> result(device, given.size());
    if (const Occurrences bad = rebase<To, From>(device, given, array.least, array.count, result))
        throw input_error("{} holds {} at position {}, but {} run from {} to {}; base is {}", array.name,
                          value_at(device, &given[bad.first]), bad.first + base, array.meaning, array.least,
                          array.least + array.count - 1, base);
    return result;
}

template <class To>
Array<To> from_zero(const CallersArrays& arrays, const NamedIndices& array, int base) {
    arrays.require(array.name, array.indices.data, array.indices.size);
    return array.indices.bits == 32 ? from_zero<To, Index>(arrays, array, base)
                                    : from_zero<To, GlobalIndex>(arrays, array, base);
}

Array<Index> checked_row_starts(const CallersArrays& arrays, const Matrix& A) {
    const int base = A.layout.base;
    const auto entries = static_cast<Index>(A.column.size);
    Array<Index> starts = from_zero<Index>(
        arrays, {"row_start", A.row_start, base, entries + 1, "offsets into these entries"}, base);
    const CsrView<double> offsets{static_cast<Index>(A.rows), entries, starts.data()};
    if (const Occurrences bad = find_bad_offsets(arrays.device(), offsets, base);
        bad || (A.rows == 0 && entries > 0))
        throw input_error(
            "row_start must rise from {} to {} for these {} entries, and does not at position {}; base is {}",
            base, entries + base, entries, bad ? bad.first : base, base);
    return starts;
}

// The entries' positions, row by row, and where each row's begin.
std::pair<std::vector<Index>, std::vector<Index>> grouped_by_row(const std::vector<Index>& row, Index rows) {
    std::vector<Index> row_start(rows + std::size_t{1}), order(row.size());
    for (const Index i : row) ++row_start[i];
    std::inclusive_scan(row_start.begin(), row_start.end(), row_start.begin());
    for (auto p = static_cast<Index>(row.size()) - 1; p >= 0; --p) order[--row_start[row[p]]] = p;
    return {std::move(row_start), std::move(order)};
}

// From sums of complex values to those of their real parts and of their imaginary parts, in turn.
void sum_parts_apart(std::vector<Index>& sum_start, std::vector<Index>& order) {
    std::vector<Index> start{0}, terms;
    terms.reserve(2 * order.size());
    for (std::size_t sum = 0; sum + 1 < sum_start.size(); ++sum)
        for (const int part : {0, 1}) {
            for (Index k = sum_start[sum]; k < sum_start[sum + 1]; ++k) terms.push_back(2 * order[k] + part);
            start.push_back(static_cast<Index>(terms.size()));
        }
    sum_start = std::move(start);
    order = std::move(terms);
}

}  // namespace

void require_index_forms(int base, std::initializer_list<const Indices*> all) {
    if (base != 0 && base != 1) throw input_error("base must be 0 or 1, not {}", base);
    for (const Indices* indices : all)
        if (indices->bits != 32 && indices->bits != 64)
            throw input_error("index_bits must be 32 or 64, not {}", indices->bits);
}

std::vector<Index> host_indices(const NamedIndices& array, int base) {
    const Array<Index> numbers = from_zero<Index>(CallersArrays(Device::cpu(), {}), array, base);
    return {numbers.begin(), numbers.end()};
}

std::vector<Index> host_row_starts(const Matrix& A) {
    const Array<Index> starts = checked_row_starts(CallersArrays(Device::cpu(), {}), A);
    return {starts.begin(), starts.end()};
}

Partition Entries::partition_of(const Communicator& comm, const Matrix& A, int parts) {
    require_index_forms(A.layout.base, {&A.row_start, &A.row, &A.column});
    if (A.rows < 0)
        throw input_error("rows is {}; a rank owns 0 or more, and row_start holds one offset more than that",
                          A.rows);
    if (is_csr(A) && A.row_start.size != static_cast<std::size_t>(A.rows) + 1)
        throw input_error("row_start has {} offsets, but {} rows need one more than that", A.row_start.size,
                          A.rows);
    if (is_csr(A) && A.row.size > 0)
        throw input_error("row_start and row are both given; a matrix is CSR or triplets");
    if (A.values.size() != A.column.size * parts)
        throw input_error("values has {} entries, but column has {}", A.values.size() / parts, A.column.size);
    if (!is_csr(A) && A.row.size != A.column.size)
        throw input_error("row has {} entries, but column has {}", A.row.size, A.column.size);
    if (std::ssize(A.values) < 0)
        throw input_error("the number of entries is negative, {}", std::ssize(A.values));
    require_fits_one_rank(A.rows, A.rows, "rows");
    if (parts == 2) require_real_form_fits(A.rows, std::ssize(A.values) / 2);
    require_fits_one_rank(std::ssize(A.values), std::ssize(A.values), "entries");

    Partition partition = Partition::of_counts(comm, A.rows);
    if (partition.total() == 0) throw input_error("rows is 0 on every rank; there is nothing to solve");
    return partition;
}

DeviceRows Entries::take(const CallersArrays& arrays, const Partition& partition, const Matrix& A,
                         int parts) {
    count_ = A.column.size;
    parts_ = parts;
    if (parts * partition.total() < INT32_MAX)
        return {partition, take_as<Index>(arrays, partition, A), parts == 2};
    return {partition, take_as<GlobalIndex>(arrays, partition, A), parts == 2};
}

template <class Column>
Csr<double, Column> Entries::take_as(const CallersArrays& arrays, const Partition& partition,
                                     const Matrix& A) {
    const Device& device = arrays.device();
    const int base = A.layout.base;
    arrays.require("values", A.values.data(), count_);

    Csr<double, Column> rows;
    if (is_csr(A)) rows.row_start = checked_row_starts(arrays, A);
    rows.column =
        from_zero<Column>(arrays, {"column", A.column, base, partition.total(), "the columns"}, base);
    if (is_csr(A)) {
        rows.value = to_device(device, A.values);
        if (has_rising_columns(device, rows.view())) return rows;
        std::vector<Index> order(count_);
        std::iota(order.begin(), order.end(), 0);
        rows = sort(device, to_host(device, rows.row_start), std::move(order), to_host(device, rows.column));
    } else {
        const NamedIndices row{"row", A.row, partition.first() + base, partition.count(), "this rank's rows"};
        auto [row_start, order] =
            grouped_by_row(to_host(device, from_zero<Index>(arrays, row, base)), partition.count());
        rows = sort(device, row_start, std::move(order), to_host(device, rows.column));
    }
    in_order(arrays, A.values, rows.value);
    return rows;
}

// Returns the pattern, with no values.
template <class Column>
Csr<double, Column> Entries::sort(const Device& device, const std::vector<Index>& row_start,
                                  std::vector<Index> order, const std::vector<Column>& column) {
    std::vector<Index> sorted_start{0}, sum_start;
    std::vector<Column> sorted_column;
    for (std::size_t i = 0; i + 1 < row_start.size(); ++i) {
        // Repeats keep their order, and so are added in it.
        std::sort(order.begin() + row_start[i], order.begin() + row_start[i + 1],
                  [&](Index p, Index q) { return std::pair(column[p], p) < std::pair(column[q], q); });
        for (Index k = row_start[i]; k < row_start[i + 1]; ++k) {
            if (k > row_start[i] && column[order[k]] == sorted_column.back()) continue;
            sorted_column.push_back(column[order[k]]);
            sum_start.push_back(k);
        }
        sorted_start.push_back(static_cast<Index>(sorted_column.size()));
    }
    const auto entries = static_cast<Index>(count_);
    sum_start.push_back(entries);
    if (parts_ == 2) sum_parts_apart(sum_start, order);
    if (sorted_column.size() == count_) {
        order_ = to_device(device, order);
    } else {
        sums_ = {to_device(device, sum_start), to_device(device, order),
                 sequence(device, parts_ * entries, 1, 0)};
        summing_.emplace(device, sums_.view(), parts_ * entries, 0, ProductKernel::own);
    }
    return {to_device(device, sorted_start), to_device(device, sorted_column)};
}

std::span<const double> Entries::in_order(const CallersArrays& arrays, std::span<const double> values,
                                          Array<double>& room) const {
    if (values.size() != count_ * parts_)
        throw input_error("values has {} entries, but the matrix was set with {}",
                          std::ssize(values) / parts_, count_);
    arrays.require("values", values.data(), count_);
    if (!summing_ && order_.empty()) return arrays.on_device(values, room);
    Array<double> unsorted;
    const std::span<const double> given = arrays.on_device(values, unsorted);
    room = Array<double>(arrays.device(), summing_ ? sums_.rows() : order_.size());
    if (summing_)
        summing_->interior({given.data(), room.data()});
    else
        gather<double>(arrays.device(), order_, given, room);
    return room;
}

}  // namespace krylith
