#include "solver/forecast.hpp"

#include "solver/ladder.hpp"
#include "solver/matrix/definiteness.hpp"
#include "solver/matrix/fields.hpp"
#include "solver/prepare/preparation.hpp"

namespace krylith {

Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A,
                  const Settings& options) {
    return comm.collectively([&] {
        CheckedMatrix checked = take_in(comm, device, upload(device, A), options.block_size);
        const MatrixFacts facts = facts_of(checked, options);
        Forecast found{.needs_matching = !facts.diagonal.is_strong(),
                       .seems_symmetric = !checked.is_complex && seems_symmetric(checked.matrix)};
        if (checked.survey.zero_diagonal && facts.can_gather)
            found.deficiency = explain_deficiency(checked.matrix, checked.is_complex);
        if (!checked.is_complex) found.fields = find_fields(checked.matrix, checked.block_size).list;
        found.independent_rows =
            (facts.shape ? facts.shape : sample_graph_shape(checked.matrix, checked.block_size))
                .value_or(GraphShape{})
                .independent_rows /
            checked.parts();
        const Problem<double> problem{.A = checked.matrix,
                                      .options = options,
                                      .block_size = checked.block_size,
                                      .diagonal = facts.diagonal,
                                      .is_complex = checked.is_complex};
        for (const Choice& choice : choices_for(facts, options)) {
            if ((choice.is_exact || choice.is_probe) && !build(problem, choice.description).flaw.empty())
                continue;
            found.preconditioner = choice.method().method;
            found.reason = choice.reason;
            found.starts_matched = choice.description.is_on("matching");
            if (choice.may_use_cg && suits_cg(checked, facts, options)) found.method = Method::cg;
            break;
        }
        return found;
    });
}

}  // namespace krylith
