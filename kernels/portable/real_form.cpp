#include "kernels/portable/real_form.hpp"

#include "kernels/portable/parallel.hpp"

namespace krylith {
namespace {

// Where a complex entry lies, and where its block starts in each of its two rows of the real form.
struct BlockPlace {
    Index entry, upper, lower;
};

template <class Visit>
struct VisitBlocksOfRow {
    const Index* row_start;
    Index lanes;
    Visit visit;

    KRYLITH_PORTABLE void operator()(Index thread) const {
        const Index row = thread / lanes * 2, upper = row_start[row], lower = row_start[row + 1];
        for (Index k = thread % lanes; upper + 2 * k < lower; k += lanes)
            visit(BlockPlace{upper / 4 + k, upper + 2 * k, lower + 2 * k});
    }
};

template <class Column, class Visit>
void for_each_complex_entry(const Device& device, CsrView<double, Column> R, const Visit& visit) {
    const Index lanes = device.is_gpu() && R.rows < most_per_rank / 4 ? 8 : 1;
    for_each(device, R.rows / 2 * lanes, VisitBlocksOfRow<Visit>{R.row_start, lanes, visit});
}

struct PutRealForm {
    const double* pairs;
    double* values;

    KRYLITH_PORTABLE void operator()(BlockPlace at) const {
        const auto z = pair_at(pairs, at.entry);
        values[at.upper] = values[at.lower + 1] = z.re;
        values[at.upper + 1] = -z.im, values[at.lower] = z.im;
    }
};

struct TakeComplexForm {
    CsrView<double> R;
    Index* column;
    double* moduli;
    Complex* entries;

    KRYLITH_PORTABLE void operator()(BlockPlace at) const {
        column[at.entry] = R.column[at.upper] / 2;
        moduli[at.entry] = modulus(entries[at.entry] = {R.value[at.upper], -R.value[at.upper + 1]});
    }
};

struct MultiplyPair {
    Complex factor;
    double* pairs;

    KRYLITH_PORTABLE void operator()(Index i) const {
        double* pair = pairs + 2 * std::size_t(i);
        const Complex z = pair_at(pair, 0);
        pair[0] = factor.re * z.re - factor.im * z.im;
        pair[1] = factor.re * z.im + factor.im * z.re;
    }
};

}  // namespace

template <class Column>
Csr<double, Column> real_form(const Device& device, CsrView<double, Column> A) {
    const std::size_t rows = A.rows, entries = A.entries;
    Csr<double, Column> R{Array<Index>(device, 2 * rows + 1), Array<Column>(device, 4 * entries),
                          Array<double>(device, 4 * entries)};
    assign<Index>(device, R.row_start, [=] KRYLITH_PORTABLE(Index i) {
        return 2 * (A.row_start[i / 2] + A.row_start[(i + 1) / 2]);
    });
    Column* column = R.column.data();
    const PutRealForm put{A.value, R.value.data()};
    for_each_complex_entry(device, R.view(), [=] KRYLITH_PORTABLE(BlockPlace at) {
        for (int k = 0; k < 2; ++k) column[at.upper + k] = column[at.lower + k] = 2 * A.column[at.entry] + k;
        put(at);
    });
    return R;
}

Array<double> real_form_values(const Device& device, CsrView<double> R, const double* pairs) {
    Array<double> values(device, R.entries);
    for_each_complex_entry(device, R, PutRealForm{pairs, values.data()});
    return values;
}

Csr<double> moduli_of(const Device& device, CsrView<double> R, Array<Complex>& entries) {
    entries = Array<Complex>(device, R.entries / 4);
    Csr<double> A{Array<Index>(device, R.rows / 2 + std::size_t{1}), Array<Index>(device, entries.size()),
                  Array<double>(device, entries.size())};
    assign<Index>(device, A.row_start, [=] KRYLITH_PORTABLE(Index i) { return R.row_start[i + i] / 4; });
    for_each_complex_entry(device, R, TakeComplexForm{R, A.column.data(), A.value.data(), entries.data()});
    return A;
}

Array<double> each_pair(const Device& device, std::span<const double> numbers) {
    Array<double> pairs(device, 2 * numbers.size());
    const double* from = numbers.data();
    assign<double>(device, pairs, [=] KRYLITH_PORTABLE(Index i) { return 2 * from[i / 2] + i % 2; });
    return pairs;
}

Array<double> each_twice(const Device& device, std::span<const double> values) {
    Array<double> twice(device, 2 * values.size());
    const double* from = values.data();
    assign<double>(device, twice, [=] KRYLITH_PORTABLE(Index i) { return from[i / 2]; });
    return twice;
}

Array<double> diagonal_phases(const Device& device, CsrView<double> R, double sign) {
    Array<double> phases = zeros<double>(device, R.rows / 2);
    double* phase = phases.data();
    for_each(device, R.rows / 2, [=] KRYLITH_PORTABLE(Index i) {
        for (Index p = R.row_start[i + i]; p < R.row_start[i + i + 1]; p += 2)
            if (R.column[p] == i + i) phase[i] = std::atan2(-sign * R.value[p + 1], sign * R.value[p]);
    });
    return phases;
}

void multiply_pairs(const Device& device, Complex factor, std::span<double> pairs) {
    for_each(device, static_cast<Index>(pairs.size() / 2), MultiplyPair{factor, pairs.data()});
}

void conjugate(const Device& device, std::span<double> pairs) {
    const double* from = pairs.data();
    assign<double>(device, pairs, [=] KRYLITH_PORTABLE(Index i) { return i % 2 == 0 ? from[i] : -from[i]; });
}

template Csr<double, Index> real_form(const Device&, CsrView<double, Index>);
template Csr<double, GlobalIndex> real_form(const Device&, CsrView<double, GlobalIndex>);

}  // namespace krylith
