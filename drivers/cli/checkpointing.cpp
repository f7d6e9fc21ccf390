#include "drivers/cli/checkpointing.hpp"

#include <algorithm>

#include "kernels/array.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {
namespace {

int iterations_in(const std::vector<double>& history) {
    return std::max(static_cast<int>(history.size()) - 1, 0);
}

}  // namespace

Checkpointing::Checkpointing(const Context& context, const SolveRequest& request, const RowBlock& A,
                             const Vectors& b, Vectors& x, int threads)
    : comm_(context.comm), request_(request), x_(x), histories_(b.count) {
    if (request.checkpoint.empty()) return;
    fingerprint_ = io::fingerprint(comm_, A, b, threads);
    std::optional<io::Checkpoint> saved = io::read_checkpoint(comm_, request.checkpoint, fingerprint_, b);
    if (!saved) return;
    x = std::move(saved->x);
    histories_ = std::move(saved->histories);
    for (const std::vector<double>& history : histories_)
        resumed_from_ = std::max(resumed_from_, iterations_in(history));
    context.out << fmt::format("resuming from iteration {}, saved in {}\n", resumed_from_, request.checkpoint)
                << std::flush;
}

void Checkpointing::attach(FrontEnd& front_end, const Device& device) {
    if (request_.checkpoint.empty()) return;
    front_end.before_column = [this, device](int k, SolveTerms& terms) { set_terms(k, device, terms); };
    front_end.after_column = [this](int k, Result& result) { conclude(k, result); };
}

void Checkpointing::set_terms(int k, const Device& device, SolveTerms& terms) {
    terms.max_iters = std::max(request_.options.max_iters - iterations_in(histories_[k]), 0);
    terms.on_best_iterate = [this, k, device](std::span<const double> x, const std::vector<double>& history) {
        if (!is_time()) return;
        io::Checkpoint now{x_, histories_};
        copy(device, x, now.x[k]);
        device.wait();
        now.histories[k] = joined(k, history);
        io::write_checkpoint(comm_, request_.checkpoint, fingerprint_, std::move(now));
        since_saved_ = {};
    };
}

void Checkpointing::conclude(int k, Result& result) {
    result.iterations += iterations_in(histories_[k]);
    histories_[k] = result.history = joined(k, result.history);
    if (k + 1 < x_.count && is_time()) save();
}

void Checkpointing::save() {
    if (request_.checkpoint.empty()) return;
    io::write_checkpoint(comm_, request_.checkpoint, fingerprint_, {x_, histories_});
    since_saved_ = {};
}

bool Checkpointing::is_time() { return comm_.any(since_saved_.seconds() >= request_.checkpoint_every); }

std::vector<double> Checkpointing::joined(int k, const std::vector<double>& history) const {
    std::vector<double> all(histories_[k].begin(), histories_[k].begin() + iterations_in(histories_[k]));
    all.insert(all.end(), history.begin(), history.end());
    return all;
}

}  // namespace krylith::cli
