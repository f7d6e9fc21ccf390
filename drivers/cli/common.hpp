#pragma once

#include <string>
#include <string_view>

#include "drivers/cli/commands.hpp"
#include "solver/core/field.hpp"

// What several commands need.
namespace krylith::cli {

// Reads or generates. Collective.
System load_system(const Communicator& comm, const MatrixSource& source, int threads);

// Writes, and says what went into the file and what its format left out. Collective.
void write_and_tell(const Context& context, const std::string& path, const io::Contents& contents);

// One line of a two-column listing.
void print_row(std::ostream& out, std::string_view label, std::string_view text);

// Such as "1 rank" and "4 ranks".
std::string counted(GlobalIndex count, std::string_view noun);

// Such as "elliptic, 3000 rows, by amg; constraint, 120 rows, by jacobi".
std::string fields_text(const std::vector<Field>& fields);

}  // namespace krylith::cli
