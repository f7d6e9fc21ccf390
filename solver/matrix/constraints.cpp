#include "solver/matrix/constraints.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/fields.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/sample.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr int most_votes = 10;

// Counts among sampled rows. The affinity of rows i and j has the sign of a_ij a_ji / (a_ii a_jj): positive
// ("agreeing") within a diffusing field, and negative ("opposing") between a field and its constraint.
struct Signs {
    int rows = 0;
    int zero = 0;     // with a zero diagonal
    int binding = 0;  // of those, with a mirrored entry to a row that has a diagonal
    int opposed = 0;  // with a negative affinity
};

Signs sampled_signs(const DistributedMatrix<double>& A) {
    constexpr std::size_t most_of_a_kind = 24, most_neighbours = 32;
    std::vector<GlobalIndex> rows = scattered_numbers(A.rows().total(), 512), chosen, neighbours;
    const Sample sample(A, rows);
    if (!A.comm().is_root()) rows.clear();
    std::size_t zeros = 0;
    const auto step_in = [](const Sample::Row& row) { return (row.column.size() / most_neighbours) | 1; };
    for (const GlobalIndex i : rows) {
        const bool is_zero = sample.at(i, i) == 0;
        if ((is_zero ? zeros : chosen.size() - zeros) == most_of_a_kind) continue;
        zeros += is_zero ? 1 : 0;
        chosen.push_back(i);
        const Sample::Row row = sample[i];
        for (std::size_t p = 0; p < row.column.size(); p += step_in(row)) neighbours.push_back(row.column[p]);
    }
    const Sample mirror(A, neighbours);
    Signs signs;
    for (const GlobalIndex i : chosen) {
        const Sample::Row row = sample[i];
        const double own = sample.at(i, i);
        bool binds = false, opposes = false;
        for (std::size_t p = 0; p < row.column.size(); p += step_in(row)) {
            const GlobalIndex j = row.column[p];
            const double theirs = mirror.at(j, j), back = theirs != 0 ? mirror.at(j, i) / theirs : 0;
            binds |= own == 0 && row.value[p] != 0 && back != 0;
            opposes |= own != 0 && row.value[p] / own * back < -1e-20;
        }
        ++signs.rows;
        signs.zero += own == 0 ? 1 : 0;
        signs.binding += binds ? 1 : 0;
        signs.opposed += opposes ? 1 : 0;
    }
    A.comm().broadcast(signs);
    return signs;
}

GlobalIndex count_constraints(const DistributedMatrix<double>& A, std::span<const double> sides) {
    return A.comm().sum<GlobalIndex>(std::ssize(labelled(A.device(), sides, 1)));
}

// Puts all rows of a field on the same side, since Dirichlet rows show no side and on a coarse mesh they are
// many. False, with `sides` unchanged, unless the constraints found are concentrated in some of the fields.
bool keep_fields_whole(const DistributedMatrix<double>& A, std::span<const IndexSet> fields,
                       Array<double>& sides) {
    const Device& device = A.device();
    Array<double> whole(device, sides.size());
    GlobalIndex within = 0, astray = 0, rows = 0;
    for (const IndexSet& field : fields) {
        Array<double> own(device, field.partition().count());
        field.restrict(sides, own);
        const GlobalIndex count = count_constraints(A, own);
        const bool constrains = 3 * count > field.partition().total();
        (constrains ? within : astray) += count;
        rows += constrains ? field.partition().total() : 0;
        own = sequence(device, field.partition().count(), constrains ? 1 : 0, 0);
        field.prolong(own, whole);
    }
    if (within <= 4 * astray || 2 * rows > A.rows().total()) return false;
    sides = std::move(whole);
    return true;
}

class Affinities {
public:
    explicit Affinities(DistributedMatrix<double>& A) : A_(A), diagonal_(diagonal_of(A.device(), A.local())) {
        const DistributedMatrix<double> mirror = transposed(A);
        values_ = affinities(A.device(), A.local(), A.column_numbers(), mirror.local(),
                             mirror.column_numbers(), extended(A, diagonal_));
    }

    Array<double> squares(int sign) const { return squares_of_sign(A_.device(), view(), sign); }
    Array<double> guess() const {
        return guess_sides(A_.device(), view(), extended(A_, squares(-1)), diagonal_);
    }
    // `after` may be `sides`.
    Vote vote(std::span<const double> sides, std::span<double> after) const {
        return A_.comm().merged(vote_on_sides(A_.device(), view(), extended(A_, sides), diagonal_, after));
    }
    GlobalIndex spread(std::span<double> sides, double share) const {
        return A_.comm().sum<GlobalIndex>(
            spread_sides(A_.device(), view(), extended(A_, sides), share, sides));
    }

private:
    CsrView<double> view() const {
        CsrView<double> affinity = A_.local();
        affinity.value = values_.data();
        return affinity;
    }

    DistributedMatrix<double>& A_;
    Array<double> diagonal_, values_;
};

// Strong convection gives negative affinities too, but within a field. So over `share` of all negative
// affinity must lie between the two sides.
bool parts_the_sides(const Vote& vote, double share) {
    const double across = vote.opposing_across.value;
    return across > 3 * vote.agreeing_across.value && across > share * vote.opposing.value;
}

// A stabilised constraint has a diagonal like any other row's, and shows only in the signs of its affinities.
std::optional<Constraints> stabilised(DistributedMatrix<double>& A, std::span<const IndexSet> fields) {
    const Affinities affinities(A);
    Array<double> sides = affinities.guess();
    for (int round = 0; round < most_votes && affinities.vote(sides, sides).changed.value > 0; ++round)
        if (round == 0 && keep_fields_whole(A, fields, sides)) break;
    const bool are_whole = keep_fields_whole(A, fields, sides);
    // If the two sides are about equal in size, the first guess cannot tell which is the constraint.
    if (!are_whole && 20 * count_constraints(A, sides) > 9 * A.rows().total()) return {};
    Array<double> unused(A.device(), sides.size());
    if (!parts_the_sides(affinities.vote(sides, unused), are_whole ? 0.1 : 0.7)) return {};
    return Constraints{std::move(sides), are_whole};
}

Constraints unstabilised(const DistributedMatrix<double>& A, std::span<const IndexSet> fields) {
    Constraints found{mark_zeros(A.device(), diagonal_of(A.device(), A.local()))};
    found.are_whole_fields = keep_fields_whole(A, fields, found.sides);
    return found;
}

}  // namespace

std::optional<Constraints> find_constraints(DistributedMatrix<double>& A, std::span<const IndexSet> fields) {
    const Signs signs = sampled_signs(A);
    const bool has_zeros = signs.zero > 1 && 5 * signs.binding >= 4 * signs.zero;
    if (!has_zeros && (signs.zero > 1 || 8 * signs.opposed < signs.rows)) return {};
    std::optional<Constraints> found = has_zeros ? unstabilised(A, fields) : stabilised(A, fields);
    const GlobalIndex count = found ? count_constraints(A, found->sides) : 0;
    if (count == 0 || 2 * count > A.rows().total()) return {};
    return found;
}

Array<double> cohesion(DistributedMatrix<double>& A) { return Affinities(A).squares(1); }

std::optional<Array<double>> opposite_sides(DistributedMatrix<double>& A) {
    if (const Signs signs = sampled_signs(A); 2 * signs.opposed < signs.rows) return {};
    const Affinities affinities(A);
    Array<double> sides = sequence(A.device(), A.rows().count(), 0.5, 0);
    if (A.rows().owns(0)) set_zero(A.device(), std::span<double>(sides).first(1));
    // A weak coupling may have either sign, so it decides only where nothing else can.
    double share = 0.04;
    for (GlobalIndex left = A.rows().total(); left > 0;) {
        run_stage(A.comm(), "looking for fields");
        const GlobalIndex before = std::exchange(left, affinities.spread(sides, share));
        if (left == before) share /= 4;
        if (share < 1e-6) return {};
    }
    if (!parts_the_sides(affinities.vote(sides, sides), 0.7)) return {};
    return sides;
}

}  // namespace krylith
