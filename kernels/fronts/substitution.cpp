// The triangular solves. Each front has its own vector, which its parent adds up on the way to the root, and
// which its children read on the way back. Large fronts take a launch for each block of pivots.
#include <array>

#include "kernels/fronts/fronts.hpp"
#include "kernels/portable/team.hpp"

namespace krylith::fronts {
namespace {

constexpr Index solve_width = 64;

// A diagonal block of a sheet, which every team of its front solves with for itself.
template <class T>
struct DiagonalBlock {
    using Value = InDouble<T>;

    std::array<T, packed(solve_width, solve_width)> values;
    std::array<Value, solve_width> x, scale;

    // The upper sheet holds D U, and the lower one has 1 on its diagonal.
    KRYLITH_PORTABLE void solve(const Panel<T>& F, Sheet sheet, Index first, Index width, const Value* b,
                                bool transposed) {
        const auto is_below = [&](Index p, Index i) { return i > p && i < width; };
        team::stream<16>(
            team::rank(), width * solve_width, team::size(),
            [&](Index k) {
                const Index p = k / solve_width, i = k % solve_width;
                return is_below(p, i) ? F.column(sheet, first + p)[i - p] : 0;
            },
            [&](Index k, T value) {
                const Index p = k / solve_width, i = k % solve_width;
                if (is_below(p, i)) values[start_of(p) + i] = value;
            });
        for (Index p = team::rank(); p < width; p += team::size()) {
            x[p] = b[first + p];
            scale[p] = sheet == upper ? F.inverse[first + p].diagonal : 1;
        }
        team::sync();
        if (team::warp() == 0) substitute(width, transposed);
        team::sync();
    }

    KRYLITH_PORTABLE static Index start_of(Index p) { return p * (2 * solve_width - p - 1) / 2; }

    // Each lane keeps its own unknowns in registers.
    KRYLITH_PORTABLE void substitute(Index width, bool transposed) {
        constexpr Index each = solve_width / team::lanes;
        std::array<Value, each> own{};
        KRYLITH_UNROLLED
        for (Index k = 0, i = team::lane(); k < each; ++k, i += team::lanes) own[k] = i < width ? x[i] : 0;
        KRYLITH_UNROLLED_BY(4)
        for (Index step = 0; step < width; ++step) {
            const Index p = transposed ? width - 1 - step : step;
            Value known = 0;
            KRYLITH_UNROLLED
            for (Index k = 0; k < each; ++k) known = k == p / team::lanes ? own[k] : known;
            known = team::from_lane(known, p % team::lanes) * scale[p];
            KRYLITH_UNROLLED
            for (Index k = 0, i = team::lane(); k < each; ++k, i += team::lanes) {
                const bool follows = transposed ? i < p : i > p && i < width;
                const Value factor = follows ? values[transposed ? start_of(i) + p : start_of(p) + i] : 0;
                own[k] -= known * factor;
            }
        }
        KRYLITH_UNROLLED
        for (Index k = 0, i = team::lane(); k < each; ++k, i += team::lanes)
            if (i < width) x[i] = own[k] * scale[i];
    }
};

// Steps [first_step, end_step) of a sweep. Only a team that has its front to itself may take several.
template <class T>
struct Sweep : team::Kernel<DiagonalBlock<T>, 512, 2> {
    Forest<T> forest;
    Index first_front;
    Sheet sheet;
    Index first_step, end_step;
};

// Leaves the pivots' values in `spare`, and what the parent is to add in `vector`.
template <class T>
struct ForwardSweep : Sweep<T> {
    const double* b;

    KRYLITH_PORTABLE void operator()(team::Share share, DiagonalBlock<T>& block) const {
        const Index number = this->first_front + share.item;
        const Front<T> F = this->forest.front[number];
        for (Index step = this->first_step; step < this->end_step; ++step) {
            if (step == 0)
                add_up(F, this->forest.shape[number]);
            else
                eliminate(F, (step - 1) * solve_width, share, block);
            team::sync();
        }
    }

    KRYLITH_PORTABLE void add_up(const Front<T>& F, const FrontShape& shape) const {
        const Forest<T>& all = this->forest;
        const auto assembled = [&](Index i) -> InDouble<T>& {
            return i < F.candidates ? F.spare[i] : F.vector[i];
        };
        for (Index i = team::rank(); i < F.size; i += team::size())
            assembled(i) = i < F.own ? read_value<InDouble<T>>(b, all.order[shape.first_unknown + i]) : 0;
        for (Index c = 0; c < shape.children; ++c) {
            const Index number = all.children[shape.first_child + c];
            const Front<T>& child = all.front[number];
            team::sync();
            for (Index i = child.pivots + team::rank(); i < child.size; i += team::size())
                assembled(all.place_in(F, child, number, i)) += child.vector[i];
        }
        team::sync();
        for (Index i = team::rank(); i < F.candidates; i += team::size())
            F.vector[i] = F.spare[F.order(this->sheet)[i]];
    }

    KRYLITH_PORTABLE void eliminate(const Front<T>& F, Index first, team::Share share,
                                    DiagonalBlock<T>& block) const {
        const Index width = std::min(F.pivots - first, +solve_width), below = first + width;
        if (width <= 0 || (share.part > 0 && below + share.part * team::size() >= F.size)) return;
        block.solve(F, this->sheet, first, width, F.vector, false);
        for (Index p = team::rank(); p < width && share.part == 0; p += team::size())
            F.spare[first + p] = block.x[p];
        for (Index i = below + share.thread(); i < F.size; i += share.threads()) {
            const T* factor = F.column(this->sheet, first) + (i - first);
            InDouble<T> sum = 0;
            KRYLITH_UNROLLED_BY(16)
            for (Index p = 0; p < width; factor += F.size - first - ++p) sum += *factor * block.x[p];
            F.vector[i] -= sum;
        }
    }
};

// Leaves the candidates' values in `spare`, as they were before pivoting, and the border's in `vector`.
template <class T>
struct BackwardSweep : Sweep<T> {
    Index blocks;
    double* x;

    KRYLITH_PORTABLE void operator()(team::Share share, DiagonalBlock<T>& block) const {
        const Index number = this->first_front + share.item;
        const Front<T> F = this->forest.front[number];
        for (Index step = this->first_step; step < this->end_step; ++step) {
            if (step == 0)
                take_from_parent(F, number);
            else if (step == 1)
                subtract_known(F, share);
            else
                eliminate(F, (blocks + 1 - step) * solve_width, share, block);
            team::sync();
        }
        if (this->end_step == blocks + 2 && share.part == 0) hand_out(F, this->forest.shape[number]);
    }

    // With D^-1, if the upper sheet does not have it.
    KRYLITH_PORTABLE void take_from_parent(const Front<T>& F, Index number) const {
        for (Index i = F.pivots + team::rank(); i < F.size; i += team::size()) {
            const Front<T>& parent = this->forest.front[this->forest.shape[number].parent];
            const Index place = this->forest.place_in(parent, F, number, i);
            F.vector[i] = place < parent.candidates ? parent.spare[place] : parent.vector[place];
        }
        for (Index p = team::rank(); p < F.pivots; p += team::size()) {
            InDouble<T> value = F.spare[p];
            if (F.is_symmetric) {
                value *= F.inverse[p].diagonal;
                if (F.inverse[p].below != 0) value += F.inverse[p].below * F.spare[p + 1];
                if (p > 0 && F.inverse[p - 1].below != 0) value += F.inverse[p - 1].below * F.spare[p - 1];
            }
            F.vector[p] = value;
        }
    }

    KRYLITH_PORTABLE void subtract_known(const Front<T>& F, team::Share share) const {
        for (Index p = share.warp(); p < F.pivots; p += share.warps()) {
            const T* factor = F.column(this->sheet, p);
            InDouble<T> sum = 0;
            KRYLITH_UNROLLED_BY(8)
            for (Index i = F.pivots + team::lane(); i < F.size; i += team::lanes)
                sum += factor[i - p] * F.vector[i];
            sum = team::sum_in_warp(sum);
            if (team::lane() == 0) F.spare[p] = F.vector[p] - sum;
        }
    }

    KRYLITH_PORTABLE void eliminate(const Front<T>& F, Index first, team::Share share,
                                    DiagonalBlock<T>& block) const {
        const Index width = std::min(F.pivots - first, +solve_width);
        if (width <= 0 || (share.part > 0 && share.part * team::size() >= first)) return;
        block.solve(F, this->sheet, first, width, F.spare, true);
        for (Index p = team::rank(); p < width && share.part == 0; p += team::size())
            F.vector[first + p] = block.x[p];
        for (Index j = share.thread(); j < first; j += share.threads()) {
            const T* factor = F.column(this->sheet, j) + (first - j);
            InDouble<T> sum = 0;
            KRYLITH_UNROLLED_BY(16)
            for (Index p = 0; p < width; ++p) sum += factor[p] * block.x[p];
            F.spare[j] -= sum;
        }
    }

    KRYLITH_PORTABLE void hand_out(const Front<T>& F, const FrontShape& shape) const {
        for (Index i = team::rank(); i < F.candidates; i += team::size()) {
            const Index place = F.order(this->sheet)[i];
            F.spare[place] = F.vector[i];
            if (place < F.own) write_value(x, this->forest.order[shape.first_unknown + place], F.vector[i]);
        }
    }
};

// One team reads a small front in the time of a launch, and many fronts fill the device anyway.
bool is_swept_at_once(const Batch& batch) {
    return 1.0 * batch.most_size * batch.most_candidates < 20'000 || batch.count > 200;
}

team::Launch team_for_each(const Batch& batch) {
    return {batch.count, 1, batch.count < 500 ? 512 : batch.most_size > 128 ? 256 : 128};
}

}  // namespace

template <class T>
void substitute(const Device& device, const Forest<T>& forest, std::span<const Batch> batches,
                const double* b, double* x, bool transposed) {
    constexpr int threads = 256;
    const Sheet forward = transposed && !forest.is_symmetric ? upper : lower;
    const Sheet backward = forest.is_symmetric ? lower : other_than(forward);
    for (const Batch& batch : batches) {
        const Index steps = 1 + divide_up(batch.most_candidates, solve_width);
        const auto run = [&](team::Launch launch, Index first, Index end) {
            team::run(device, launch, ForwardSweep<T>{{{}, forest, batch.first, forward, first, end}, b});
        };
        const Index at_once = is_swept_at_once(batch) ? steps : 1;
        run(team_for_each(batch), 0, at_once);
        for (Index step = at_once; step < steps; ++step)
            run({batch.count, divide_up(batch.most_size, threads), threads}, step, step + 1);
    }
    for (std::size_t k = batches.size(); k-- > 0;) {
        const Batch& batch = batches[k];
        const Index blocks = divide_up(batch.most_candidates, solve_width);
        const auto run = [&](team::Launch launch, Index first, Index end) {
            team::run(device, launch,
                      BackwardSweep<T>{{{}, forest, batch.first, backward, first, end}, blocks, x});
        };
        const Index at_once = is_swept_at_once(batch) ? blocks + 2 : 1;
        run(team_for_each(batch), 0, at_once);
        for (Index step = at_once; step < blocks + 2; ++step)
            run({batch.count, divide_up(batch.most_candidates, step == 1 ? threads / 32 : threads), threads},
                step, step + 1);
    }
}

template void substitute(const Device&, const Forest<double>&, std::span<const Batch>, const double*, double*,
                         bool);
template void substitute(const Device&, const Forest<float>&, std::span<const Batch>, const double*, double*,
                         bool);
template void substitute(const Device&, const Forest<Complex>&, std::span<const Batch>, const double*,
                         double*, bool);

}  // namespace krylith::fronts
