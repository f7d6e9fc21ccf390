#pragma once

#include "drivers/batch/ledger.hpp"

// The two ways to work through a ledger, which only the root has. Both end early once the context is
// told to stop on any rank, and are collective.
namespace krylith::batch {

void run_in_turn(const cli::Context& context, const cli::BatchRequest& batch, Ledger* ledger);

// A group takes the next job whenever it is free. Needs a ThreadedMpiSession.
void run_side_by_side(const cli::Context& context, const cli::BatchRequest& batch, Ledger* ledger);

}  // namespace krylith::batch
