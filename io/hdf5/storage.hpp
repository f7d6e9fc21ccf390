#pragma once

#include "io/hdf5/object.hpp"

namespace krylith::io::hdf5 {

// Refuses a dataset whose values cannot be decoded, lie in other files, or were not all written.
void require_stored(const Object& dataset);

}  // namespace krylith::io::hdf5
