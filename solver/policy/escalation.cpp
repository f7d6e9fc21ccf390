#include "solver/policy/escalation.hpp"

#include <utility>

#include <fmt/format.h>

namespace krylith {

Escalation::Escalation(std::vector<Choice> choices, bool is_automatic)
    : choices_(std::move(choices)),
      is_automatic_(is_automatic),
      last_method_(choices_.front().method().method) {}

bool Escalation::has_stronger() const {
    return place_ + 1 < choices_.size() && (singularity_.deficiency.empty() || !current()->is_conclusive);
}

void Escalation::note_built(const std::string& flaw, const Singularity& singularity) {
    singularity_.is_found = singularity_.is_found || singularity.is_found;
    if (!singularity.deficiency.empty()) singularity_.deficiency = singularity.deficiency;
    if (flaw.empty()) {
        has_built_exact_ = has_built_exact_ || current()->is_exact;
        return;
    }
    const std::string clause = fmt::format("{} was no use: {}; ", last_method_, flaw);
    if (!current()->is_probe && !record_.ends_with(clause)) record_ += clause;
    move_on();
}

void Escalation::note_stalled(int iterations) {
    record_ += fmt::format("{} stalled after {} iterations; ", last_method_, iterations);
    has_iterated_ = true;
    move_on();
}

void Escalation::note_cg_stalled(int iterations) {
    record_ += fmt::format("cg stalled after {} iterations; ", iterations);
    has_iterated_ = true;
}

// Exact factors with a larger budget would be the same ones.
void Escalation::move_on() {
    do ++place_;
    while (current() != nullptr && current()->is_exact && has_built_exact_ && is_automatic_);
    if (current() != nullptr) last_method_ = current()->method().method;
}

bool Escalation::replan(std::vector<Choice> choices) {
    const Description in_use = current()->description;
    choices_ = std::move(choices);
    return current() != nullptr && current()->description == in_use;
}

std::string Escalation::flaw() const {
    return current() != nullptr || record_.empty() ? "" : record_.substr(0, record_.size() - 2);
}

void Escalation::describe(bool is_built, Result& result) const {
    result.preconditioner = last_method_;
    if (!is_built) {
        result.choice = flaw().empty() ? record_ + last_method_ + ", whose set-up was stopped" : flaw();
        return;
    }
    result.choice = record_ + last_method_;
    if (place_ > 0) {
        const Description& before = choices_[place_ - 1].method();
        if (before.method == last_method_ && before.is_on("single-precision"))
            result.choice += " in double precision";
    }
    if (current()->description.is_on("matching")) result.choice += " after matching";
    // The reasons were written in advance, for exact factors that would be passed over or would work.
    const bool follows_exact = has_built_exact_ && !current()->is_exact;
    const char* reason = follows_exact ? "exact factors did not suffice" : current()->reason;
    if (is_automatic_) result.choice += fmt::format(", since {}", reason);
}

}  // namespace krylith
