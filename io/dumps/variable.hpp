#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/assembly.hpp"
#include "io/input.hpp"

// The numeric arrays in a file that holds several by name. Nothing here is collective.
namespace krylith::io {

struct Variable {
    std::string path;  // such as /A or /system/A
    bool is_sparse = false, is_complex = false;
    GlobalIndex rows = 0, columns = 0;
    // Adds its entries, which it checks against the shape.
    std::function<void(Entries&)> add_entries;
};

std::vector<Variable> numpy_variables(const Input& input);
std::vector<Variable> matlab_variables(const Input& input);

// Refuses an entry outside the variable's shape. `place` starts the message.
void add_within(Entries& entries, const Variable& variable, const std::string& place, GlobalIndex i,
                GlobalIndex j, Complex value);
// Offsets must rise from 0 to at most `entries`.
void require_offsets(const std::string& place, GlobalIndex count, GlobalIndex entries,
                     const std::function<GlobalIndex(GlobalIndex)>& offset);

}  // namespace krylith::io
