#include "solver/matrix/fields.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/schur.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/constraints.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/nodal_layout.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/matrix/twins.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

// The rows of each field.
struct Labels {
    Labels() = default;
    Labels(const Matrix& A, Array<double> labels, int fields) : of_rows(std::move(labels)) {
        sets.reserve(fields);
        for (int f = 0; f < fields; ++f)
            sets.emplace_back(A.comm(), A.device(), labelled(A.device(), of_rows, f));
    }
    int count() const { return static_cast<int>(sets.size()); }

    Array<double> of_rows;
    std::vector<IndexSet> sets;
    std::optional<Array<double>> nodes;  // of the rows; without it, the k-th of each field lies at node k
};

Array<double> labels_in(const Matrix& A, const NodalLayout& layout) {
    return numbered_components(
        A.device(), {layout.fields, layout.is_by_field ? layout.nodes : 1},
        sequence(A.device(), A.rows().count(), static_cast<double>(A.rows().first()), 1));
}

// whole = first, first + step, and so on, over the set's rows on all ranks
void number_along(const Device& device, const IndexSet& set, double first, double step,
                  Array<double>& whole) {
    const Partition& share = set.partition();
    const Array<double> values =
        sequence(device, share.count(), first + step * static_cast<double>(share.first()), step);
    set.prolong(values, whole);
}

Field field_of(const Matrix& A, const IndexSet& set, const char* kind) {
    const GlobalIndex first = set.numbers().empty()
                                  ? A.rows().total()
                                  : A.rows().first() + value_at(A.device(), set.numbers().data());
    return {set.partition().total(), A.comm().min(first), kind};
}

// ---- Saddle points

bool needs_multigrid(const Matrix& F) {
    return 4 * F.comm().sum<GlobalIndex>(count_row_sums(F.device(), F.local(), -0.1, 0.1)) > F.rows().total();
}

Matrix without_couplings(Matrix& F, std::span<const double> components) {
    F.comm().agree();
    return F.with_same_halo(within_components<double>(F.device(), F.local(), F.with_halo(components)));
}

Fields saddle_point(Matrix& A, Array<double> sides, Labels labels) {
    const Communicator& comm = A.comm();
    const Device& device = A.device();
    const IndexSet primary(comm, device, labelled(device, sides, 0)),
        constraints(comm, device, labelled(device, sides, 1));
    SaddlePoint split{std::move(sides), primary, constraints};
    Matrix& F = split.F.emplace(part_of(A, primary, primary));

    Array<double> components(device, F.rows().count());
    int count = labels.count() - 1;
    if (labels.count() > 0) {
        primary.restrict(labels.of_rows, components);
    } else {
        const NodalLayout layout =
            find_layout(F, true);  // a pressure that is held has a diagonal, so lies in F
        components = labels_in(F, layout);
        count = layout.fields;
    }
    if (count > 1) {
        Matrix apart = without_couplings(F, components);
        if (needs_multigrid(apart)) {
            F = std::move(apart);
            split.components = components.shared();
        }
    }
    split.is_elliptic = split.components || needs_multigrid(F);

    if (labels.count() == 0) {
        if (!split.components) count = 1;
        Array<double> of_rows = sequence(device, A.rows().count(), count, 0);
        const Array<double> own = count > 1 ? components.shared() : zeros<double>(device, components.size());
        primary.prolong(own, of_rows);
        labels = Labels(A, std::move(of_rows), count + 1);
    }
    std::vector<Field> list;
    list.reserve(labels.sets.size());
    for (const IndexSet& set : labels.sets) {
        Array<double> own(device, set.partition().count());
        set.restrict(split.sides, own);
        const bool constrains = comm.any(!own.empty() && value_at(device, own.data()) != 0);
        list.push_back(field_of(A, set,
                                constrains          ? "constraint"
                                : split.is_elliptic ? "elliptic"
                                                    : "local"));
    }
    return {std::move(split), std::move(list)};
}

// ---- Fields on the same nodes

struct Balance {
    explicit Balance(int fields) : of_rows(fields, 1), of_columns(fields, 1), unknown(fields) {
        std::iota(unknown.begin(), unknown.end(), 0);
    }

    std::vector<double> of_rows, of_columns;
    std::vector<int> unknown;  // that each equation is about
};

// Scales under which the blocks' sizes add up to 1 along each row and column (Sinkhorn). It starts from
// geometric means, which forget the units that were given.
Balance balanced(const FieldBlocks& blocks, int fields) {
    Balance balance(fields);
    const auto scaled = [&](int f, int g) {
        return balance.of_rows[f] * blocks[f][g].size * balance.of_columns[g];
    };
    for (int sweep = 0; sweep < 200; ++sweep)
        for (const bool by_rows : {true, false})
            for (int k = 0; k < fields; ++k) {
                double sum = 0, logarithms = 0, count = 0;
                for (int l = 0; l < fields; ++l)
                    if (const double size = by_rows ? scaled(k, l) : scaled(l, k); size > 0)
                        sum += size, logarithms += std::log(size), ++count;
                if (count == 0) continue;
                (by_rows ? balance.of_rows : balance.of_columns)[k] /=
                    sweep < 170 ? std::exp(logarithms / count) : sum;
            }
    std::vector<int>& unknown = balance.unknown;
    for (bool gains = true; gains;) {
        gains = false;
        for (int f = 0; f < fields; ++f)
            for (int g = 0; g < f; ++g)
                if (scaled(f, unknown[g]) + scaled(g, unknown[f]) >
                    1.01 * (scaled(f, unknown[f]) + scaled(g, unknown[g]))) {
                    std::swap(unknown[f], unknown[g]);
                    gains = true;
                }
    }
    return balance;
}

NodalFields ordered_by_node(const Matrix& A, const Labels& labels, const Balance& balance) {
    const Device& device = A.device();
    const std::size_t rows = A.rows().count();
    const int count = labels.count();
    NodalFields fields{count, {device, rows}, {device, rows}, {device, rows}, {device, rows}};
    const int step = labels.nodes ? 0 : count;
    for (int f = 0; f < count; ++f) {
        number_along(device, labels.sets[f], balance.unknown[f], step, fields.row_place);
        number_along(device, labels.sets[f], f, step, fields.column_place);
        number_along(device, labels.sets[f], balance.of_rows[f], 0, fields.row_scale);
        number_along(device, labels.sets[f], balance.of_columns[f], 0, fields.column_scale);
    }
    if (labels.nodes)
        for (Array<double>* places : {&fields.row_place, &fields.column_place})
            add_scaled<double, double>(device, count, *labels.nodes, *places);
    Array<double> moves = sequence(device, A.rows().count(), static_cast<double>(A.rows().first()), 1);
    add_scaled<double, double>(device, -1, fields.row_place, moves);
    const bool is_cut = A.rows().splits_blocks_of(count);
    fields.moves_rows = A.comm().any(norm<double>(device, moves).largest.value > 0) || is_cut;
    fields.by_node = is_cut ? Partition::even(A.comm(), A.rows().total(), count) : A.rows();
    fields.spread = std::ranges::max(balance.of_rows) / std::ranges::min(balance.of_rows);
    return fields;
}

class NodalCoupling {
public:
    NodalCoupling(const FieldBlocks& blocks, int fields)
        : blocks_(blocks), balance_(balanced(blocks, fields)) {
        for (int g = 0; g < fields; ++g) {
            int elliptic = 0, others = 0;
            for (int f = 0; f < fields; ++f) {
                elliptic += blocks[f][g].is_elliptic ? 1 : 0;
                others += blocks[f][g].reaches && !blocks[f][g].diffuses ? 1 : 0;
            }
            if (elliptic > 0) elliptic_.push_back(g);
            if (elliptic > 0 && 2 * others <= elliptic) drivers_.push_back({g, elliptic});
        }
    }

    bool has_elliptic_field() const { return !elliptic_.empty(); }
    // The only elliptic field, if it diffuses in most equations that it couples nodes in.
    std::optional<int> lone_pressure() const {
        return elliptic_.size() == 1 && drivers_.size() == 1 ? std::optional(elliptic_[0]) : std::nullopt;
    }
    // For when capillarity makes saturations elliptic as well: the only field that diffuses like a pressure
    // in several equations.
    std::optional<int> leading_pressure() const {
        const auto leads = [](const Driver& driver) { return driver.equations > 1; };
        if (std::ranges::count_if(drivers_, leads) != 1) return {};
        return std::ranges::find_if(drivers_, leads)->field;
    }
    // As in Cahn-Hilliard, where each equation is elliptic in the other's unknown.
    bool is_crossed() const {
        for (std::size_t f = 0; f < balance_.unknown.size(); ++f)
            if (!blocks_[f][balance_.unknown[f]].conserves) return false;
        return !std::ranges::is_sorted(balance_.unknown);
    }

    Fields split(const Matrix& A, const Labels& labels, std::optional<int> pressure) const {
        Balance balance = balance_;
        if (pressure)
            std::sort(balance.unknown.begin(), balance.unknown.end());  // a cell's inverse sorts them out
        NodalFields fields = ordered_by_node(A, labels, balance);
        fields.pressure = pressure;
        std::vector<Field> list;
        list.reserve(labels.sets.size());
        for (int g = 0; g < labels.count(); ++g) {
            const char* kind = std::ranges::count(elliptic_, g) > 0 ? "elliptic" : "transported";
            list.push_back(field_of(A, labels.sets[g], pressure == g ? "pressure" : kind));
        }
        return {std::move(fields), std::move(list)};
    }

private:
    struct Driver {
        int field, equations;
    };

    FieldBlocks blocks_;
    Balance balance_;
    std::vector<int> elliptic_;
    std::vector<Driver> drivers_;
};

Labels hinted(const Matrix& A, std::span<const double> hint) {
    const int count = static_cast<int>(A.comm().max(norm<double>(A.device(), hint).largest.value)) + 1;
    return count > 1 && count <= most_fields ? Labels(A, to_device(A.device(), hint), count) : Labels();
}

// Empty unless the labels put each field once at each node.
std::optional<NodalCoupling> coupling_under(Matrix& A, const Labels& labels) {
    const NodalLayout layout{labels.count(), A.rows().total() / labels.count()};
    for (const IndexSet& set : labels.sets)
        if (set.partition().total() != layout.nodes) return {};
    const NodalFields order = ordered_by_node(A, labels, Balance(layout.fields));
    const Matrix places = placing(A, order.by_node, order.row_place, order.row_scale);
    if (A.comm().any(static_cast<bool>(find_zeros(A.device(), row_sums(A.device(), places.local()), 0))))
        return {};
    const Matrix by_node = in_nodal_order(A, order);
    if (!fits_layout(by_node, layout)) return {};
    return NodalCoupling(examine_blocks(by_node, layout), layout.fields);
}

Labels among_twins(const Matrix& A, Array<double> labels, const Twins& twins) {
    Labels found(A, std::move(labels), twins.count());
    found.nodes = twins.nodes().shared();
    return found;
}

// Labels each node's unknowns by how strongly they are coupled to their neighbours, which is most for a
// pressure. The nodes are first multiplied by their inverse blocks, so that the order of their equations does
// not matter.
Labels by_cohesion(Matrix& A, const Twins& twins) {
    const Device& device = A.device();
    const Array<double> ones = sequence(device, A.rows().count(), 1, 0);
    NodalFields order =
        ordered_by_node(A, among_twins(A, twins.ranked_by(ones), twins), Balance(twins.count()));
    order.column_scale = inverse_powers(device, diagonal_of(device, A.local()), 1);
    const Matrix ordered = in_nodal_order(A, order);
    Array<Index> offsets;
    Matrix decoupled = product(inverse_of_nodes(ordered, twins.count(), {}), ordered, offsets);
    const Array<double> at_places = cohesion(decoupled);
    Array<double> of_rows(device, ones.size());
    Matrix back =
        A.sibling(A.rows(), order.by_node, one_entry_rows(device, order.column_place, ones.shared()));
    A.comm().agree();
    back.multiply(at_places, of_rows);
    return among_twins(A, twins.ranked_by(of_rows), twins);
}

// These two are for nodes whose unknowns come in no order.
Fields mingled_reservoir(Matrix& A, const Twins& twins) {
    const Labels labels = by_cohesion(A, twins);
    const auto nodal = coupling_under(A, labels);
    return nodal && nodal->lone_pressure() ? nodal->split(A, labels, nodal->lone_pressure()) : Fields();
}

Fields mingled_pair(Matrix& A, const Twins& twins) {
    std::optional<Array<double>> sides = twins.count() == 2 ? opposite_sides(A) : std::nullopt;
    if (!sides) return {};
    const Labels labels = among_twins(A, std::move(*sides), twins);
    const auto nodal = coupling_under(A, labels);
    return nodal && nodal->has_elliptic_field() ? nodal->split(A, labels, {}) : Fields();
}

}  // namespace

Matrix primary_block(Matrix& A, const SaddlePoint& split) {
    Matrix F = part_of(A, split.primary, split.primary);
    if (split.components) return without_couplings(F, *split.components);
    return F;
}

Matrix placing(const Matrix& A, const Partition& to, std::span<const double> place,
               std::span<const double> scale) {
    return transposed(
        A.sibling(A.rows(), to, one_entry_rows(A.device(), place, to_device(A.device(), scale))));
}

Matrix in_nodal_order(Matrix& A, const NodalFields& fields) {
    const Device& device = A.device();
    const Array<double> scales = extended(A, fields.column_scale), places = extended(A, fields.column_place);
    Matrix scaled = A.sibling(A.rows(), fields.by_node,
                              scale_and_rename(device, A.local(), fields.row_scale, scales, places));
    if (!fields.moves_rows) return scaled;
    const Matrix move =
        placing(A, fields.by_node, fields.row_place, sequence(device, A.rows().count(), 1, 0));
    if (!A.comm().any(move.halo().size() > 0))  // each row stays on its rank
        return scaled.with_same_halo(
            take_rows<double>(device, scaled.local(), {}, {move.local().column, fields.row_place.size()}));
    Array<Index> offsets;
    return product(move, scaled, offsets);
}

Matrix inverse_of_nodes(const Matrix& A, int size, std::optional<int> normalised) {
    const Device& device = A.device();
    const Partition& rows = A.rows();
    Array<double> inverse(device, std::size_t(rows.count()) * size);
    invert_diagonal_blocks<double>(device, A.local(), {rows.first(), rows.count(), size}, Damping::none,
                                   inverse);
    return A.sibling(rows, rows, decoupling(device, inverse, rows.first(), size, normalised.value_or(-1)));
}

Fields find_fields(Matrix& A, int block_size, std::optional<std::span<const double>> hint) {
    Labels labels = hint ? hinted(A, *hint) : Labels();
    std::optional<NodalCoupling> nodal;
    if (labels.count() > 0) {
        if (const auto twins = Twins::find(A, most_fields); twins && twins->count() == labels.count())
            labels.nodes = twins->nodes().shared();
        nodal = coupling_under(A, labels);
    } else if (const NodalLayout layout = block_size <= most_fields ? find_layout(A) : NodalLayout();
               layout.fields > 1) {
        labels = Labels(A, labels_in(A, layout), layout.fields);
        nodal.emplace(examine_blocks(A, layout), layout.fields);
    }
    if (nodal && nodal->lone_pressure()) return nodal->split(A, labels, nodal->lone_pressure());
    if (nodal && nodal->is_crossed()) return nodal->split(A, labels, nodal->leading_pressure());
    const std::optional<Twins> mingled = nodal ? std::nullopt : Twins::find(A, most_fields);
    if (Fields found = mingled ? mingled_reservoir(A, *mingled) : Fields(); !found.list.empty()) return found;
    // The unknowns of a discontinuous element pass for fields as well.
    if (nodal && !hint && !nodal->has_elliptic_field()) labels = {};
    if (std::optional<Constraints> found = find_constraints(A, labels.sets))
        return saddle_point(A, std::move(found->sides),
                            found->are_whole_fields ? std::move(labels) : Labels());
    if (nodal && nodal->has_elliptic_field()) return nodal->split(A, labels, nodal->leading_pressure());
    return mingled ? mingled_pair(A, *mingled) : Fields();
}

Array<double> numbered_fields(const Matrix& A, std::span<const double> labels) {
    const Partition& rows = A.rows();
    if (std::ssize(labels) != rows.count())
        throw input_error("fields has {} values on rank {}, which owns {} rows", labels.size(),
                          A.comm().rank(), rows.count());
    for (Index i = 0; i < rows.count(); ++i)
        if (!std::isfinite(labels[i]) || labels[i] != std::floor(labels[i]))
            throw input_error(
                "fields holds {} at row {} (counting from 1), but each row's field is a whole number",
                labels[i], rows.first() + i + 1);
    const auto distinct = [](std::span<const double> values) {
        const std::set<double> set(values.begin(), values.end());
        return std::vector<double>(set.begin(), set.end());
    };
    std::vector<double> all = distinct(A.comm().gather<double>(distinct(labels)));
    A.comm().broadcast(all);
    std::vector<double> numbers(labels.size());
    for (Index i = 0; i < rows.count(); ++i)
        numbers[i] = static_cast<double>(std::ranges::lower_bound(all, labels[i]) - all.begin());
    return to_device(A.device(), numbers);
}

}  // namespace krylith
