#include "solver/precond/direct/level_fronts.hpp"

#include <utility>

#include "kernels/portable/symmetry.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

HostMatrix pattern_on_host(const Device& device, CsrView<double> A) {
    const Csr<double> pattern = fronts::nonzero_pattern(device, A);
    return {to_host(device, pattern.row_start), to_host(device, pattern.column)};
}

// The factors stay, a level's Schur complements last until the next level ends, and a batch's workspace until
// it does.
class LevelMemory {
public:
    explicit LevelMemory(double fixed) : held_(fixed), peak_(fixed) {}

    void add(const fronts::FrontBytes& bytes, std::size_t to_eliminate) {
        held_ += static_cast<double>(bytes.factors + bytes.schur);
        this_level_ += static_cast<double>(bytes.schur);
        peak_ = std::max(peak_, held_ + static_cast<double>(bytes.workspace + to_eliminate));
    }
    void end_level() { held_ -= std::exchange(last_level_, std::exchange(this_level_, 0)); }
    double peak() const { return peak_; }

private:
    double held_, peak_, this_level_ = 0, last_level_ = 0;
};

}  // namespace

template <class Work>
auto LevelFronts::in_its_type(const Work& work) {
    return A_.complex_value != nullptr ? work(Complex{}) : is_single_ ? work(float{}) : work(double{});
}

LevelFronts::LevelFronts(const Device& device, WholeView A, bool is_symmetric,
                         std::span<const Index> partners)
    : FrontFactors(A.rows, is_symmetric),
      device_(device),
      A_(A),
      tree_(analyse_fronts(pattern_on_host(device, A), device.threads(), partners, TreeShape::shallow)),
      schedule_(tree_),
      index_bytes_((is_symmetric ? 4.0 : 8.0) * A.entries + 12.0 * A.rows +
                   4.0 * static_cast<double>(tree_.border_start.back()) +
                   (sizeof(fronts::FrontShape) + sizeof(fronts::Front<double>) + 4.0) * tree_.fronts()) {
    in_its_type([&]<class T>(T) { forecast<T>(); });
}

template <class T>
void LevelFronts::forecast() {
    LevelMemory memory(index_bytes_);
    planned_flops_.assign(schedule_.batches.size(), 0);
    estimate_.flops = 0;
    for (std::size_t k = 0; k < schedule_.batches.size(); ++k) {
        const fronts::Batch& batch = schedule_.batches[k];
        fronts::FrontBytes bytes;
        for (const fronts::FrontShape& shape :
             std::span(schedule_.shapes).subspan(batch.first, batch.count)) {
            bytes.merge(fronts::bytes_of_front<T>(shape.own, shape.border, is_symmetric_));
            planned_flops_[k] += fronts::elimination_flops(shape.own, shape.border, is_symmetric_);
        }
        estimate_.flops += planned_flops_[k];
        memory.add(bytes, fronts::bytes_to_eliminate<T>(batch));
        if (schedule_.ends_level[k]) memory.end_level();
    }
    estimate_.bytes = memory.peak();
}

void LevelFronts::use_single_precision() {
    is_single_ = true;
    forecast<float>();
}

void LevelFronts::finish_analysis() {
    list_borders(device_.threads(), tree_);
    shapes_ = to_device(device_, schedule_.shapes);
    children_ = to_device(device_, schedule_.children);
    order_ = to_device(device_, tree_.order);
    places_ =
        fronts::find_places(device_, A_, shapes_, order_, to_device(device_, tree_.border), is_symmetric_);
    fronts_ = Array<fronts::Front<double>>(device_, tree_.fronts());
    factors_.resize(schedule_.batches.size());
    tree_ = {};
}

template <class T>
fronts::Forest<T> LevelFronts::forest() {
    static_assert(sizeof(fronts::Front<T>) == sizeof(fronts::Front<double>));
    return {shapes_.data(),       reinterpret_cast<fronts::Front<T>*>(fronts_.data()),
            children_.data(),     places_.border_place.data(),
            order_.data(),        places_.entry_start.data(),
            places_.entry.data(), is_symmetric_};
}

std::optional<fronts::Summary> LevelFronts::factorise_once(fronts::PivotRule rule, double shift,
                                                           double most_growth) {
    return in_its_type([&]<class T>(T) { return factorise_in(forest<T>(), rule, shift, most_growth); });
}

template <class T>
std::optional<fronts::Summary> LevelFronts::factorise_in(const fronts::Forest<T>& forest,
                                                         fronts::PivotRule rule, double shift,
                                                         double most_growth) {
    LevelMemory memory(index_bytes_);
    double flops = estimate_.flops;
    std::vector<Array<std::byte>> last_level, this_level;  // Schur complements
    for (std::size_t k = 0; k < schedule_.batches.size(); ++k) {
        fronts::Batch& batch = schedule_.batches[k];
        const fronts::Demand demand = fronts::size_up(device_, forest, batch);
        if (!(value_of(demand.largest) <= most_growth)) return fronts::Summary{.largest = demand.largest};
        batch = {batch.first, batch.count, demand.most_size, demand.most_candidates, demand.most_border};
        memory.add(demand.bytes, fronts::bytes_to_eliminate<T>(batch));
        flops += demand.flops - planned_flops_[k];
        if (memory.peak() > budget_.bytes || flops > budget_.flops) return std::nullopt;

        if (std::cmp_less(factors_[k].size(), demand.bytes.factors)) {
            factors_[k] = {};
            factors_[k] = Array<std::byte>(device_, demand.bytes.factors);
        }
        Array<std::byte> workspace(device_, demand.bytes.workspace);
        this_level.emplace_back(device_, demand.bytes.schur);
        fronts::assemble(device_, forest, batch,
                         {factors_[k].data(), this_level.back().data(), workspace.data()},
                         A_.values<InDouble<T>>(), shift);
        if (schedule_.ends_level[k]) {
            last_level = std::exchange(this_level, {});
            memory.end_level();
        }
        fronts::eliminate(device_, forest, batch, rule);
        interruption_point(1e4 + demand.flops / 1e3);
    }
    return fronts::summarise(device_, forest, static_cast<Index>(fronts_.size()));
}

bool LevelFronts::refactorise(const Device&, WholeView A) {
    if (is_symmetric_ && !symmetry_of(device_, A, A.complex_value).of_values) return false;
    A_ = A;
    return fronts::are_zero(device_, A, places_.left_out) && factorise_again();
}

void LevelFronts::solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) {
    in_its_type([&]<class T>(T) {
        for (int k = 0; k < b.count(); ++k)
            fronts::substitute(device_, forest<T>(), schedule_.batches, b.data(k), x.data(k), transposed);
    });
}

}  // namespace krylith
