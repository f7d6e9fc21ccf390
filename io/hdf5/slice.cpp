// Moves each rank's slice of a dataset, through MPI-IO where HDF5 is parallel.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <numeric>

#include <fcntl.h>

#include "io/descriptor.hpp"
#include "io/hdf5/object.hpp"
#include "io/hdf5/plain_array.hpp"
#include "io/large_vector.hpp"

namespace krylith::io::hdf5 {
namespace {

// MPI-IO counts bytes in ints and may buffer a whole transfer, so long slices go in pieces.
constexpr GlobalIndex piece_values = GlobalIndex{1} << 24;

template <class T>
Handle memory_type(hid_t dataset, const Place& place) {
    const Handle stored = place.own(H5Dget_type(dataset));
    if (std::is_same_v<T, double> && H5Tget_class(stored) == H5T_COMPOUND) return complex_type(place, stored);
    return place.own(H5Tcopy(std::is_same_v<T, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64));
}

Handle transfer_properties([[maybe_unused]] const Communicator& comm, const Place& place) {
    Handle properties = place.own(H5Pcreate(H5P_DATASET_XFER));
#ifdef H5_HAVE_PARALLEL
    if (comm.size() > 1) place.check(H5Pset_dxpl_mpio(properties, H5FD_MPIO_COLLECTIVE));
#endif
    return properties;
}

// Calls H5Dread or H5Dwrite equally often on every rank of `comm`.
template <class T, class Transfer>
void move_slice(const Communicator& comm, hid_t dataset, const Place& place, Slice slice, T* values,
                Transfer transfer) {
    const Handle in_file = place.own(H5Dget_space(dataset));
    std::vector<hsize_t> count(place.check(H5Sget_simple_extent_ndims(in_file))), start(count.size());
    place.check(H5Sget_simple_extent_dims(in_file, count.data(), nullptr));
    count[slice.axis] = 1;
    const auto width =
        static_cast<GlobalIndex>(std::reduce(count.begin(), count.end(), hsize_t{1}, std::multiplies{}));
    if (width == 0) return;
    count[slice.axis] = slice.count;
    const Handle in_memory =
        place.own(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    const Handle properties = transfer_properties(comm, place),
                 type = memory_type<std::remove_const_t<T>>(dataset, place);

    const auto select = [&](hid_t space, GlobalIndex first, GlobalIndex length) {
        start[slice.axis] = first;
        count[slice.axis] = length;
        place.check(length > 0 ? H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr,
                                                     count.data(), nullptr)
                               : H5Sselect_none(space));
    };
    const GlobalIndex longest = comm.max(slice.count), step = divide_up(piece_values, width);
    std::remove_const_t<T> nothing{};  // HDF5 wants a buffer even from a rank with no rows.
    for (GlobalIndex done = 0; done < longest; done += step) {
        const GlobalIndex length = std::min(step, slice.count - done);
        select(in_memory, done, length);
        select(in_file, slice.first + done, length);
        comm.agree();
        place.check(transfer(dataset, type, in_memory, in_file, properties, length > 0 ? values : &nothing));
    }
}

// Chunks gain nothing from MPI-IO, and one damaged chunk would fail one rank inside a collective call.
bool is_contiguous(const Object& dataset) {
    return H5Pget_layout(dataset.place.own(H5Dget_create_plist(dataset.id))) == H5D_CONTIGUOUS;
}

// An external link leads to another file, which HDF5 would open and close collectively at times of its
// choosing.
bool is_in_named_file(const Object& dataset) { return dataset.file() == dataset.place.file; }

// ROMIO takes what comes before a colon for the name of a file system. Open MPI 4 adds to the path in a
// buffer of 256 bytes.
bool mpi_takes_name(const std::string& path) {
    return path.find(':') == std::string::npos && path.size() <= 200;
}

// MPI-IO locks ranges of bytes, on NFS above all, and ROMIO ends the job if it cannot.
bool has_range_locks(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct flock first_byte {};
    first_byte.l_type = F_RDLCK;
    first_byte.l_len = 1;
    return fcntl(file.number(), F_SETLK, &first_byte) == 0;  // Closing the file unlocks it.
}

#ifdef H5_HAVE_PARALLEL
constexpr bool is_parallel = true;
#else
constexpr bool is_parallel = false;
#endif

}  // namespace

bool can_open_together(const Communicator& comm, const std::string& path) {
    return is_parallel && comm.size() > 1 && !comm.any(!mpi_takes_name(path) || !has_range_locks(path));
}

Handle open_together(const Communicator& comm, const std::string& path, const Place& place) {
    const Handle access = access_without_locks(place);
    comm.agree();
#ifdef H5_HAVE_PARALLEL
    if (comm.size() > 1) place.check(H5Pset_fapl_mpio(access, comm.handle(), MPI_INFO_NULL));
    comm.agree();
#endif
    // Open MPI cannot open a name of one letter.
    const std::filesystem::path whole = std::filesystem::path(".") / path;
    return place.own(H5Fopen(whole.c_str(), place.writing ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access));
}

template <class T>
std::vector<T> read_slice(const Communicator& comm, const Object& dataset, Slice slice, int threads) {
    const Place& place = dataset.place;
    std::vector<GlobalIndex> shape = dataset.shape();
    shape[slice.axis] = slice.count;
    const GlobalIndex count =
        std::reduce(shape.begin(), shape.end(), GlobalIndex{dataset.is_complex() ? 2 : 1}, std::multiplies{});
    std::vector<T> values = large_vector<T>(count, threads);
    const bool is_one_block = is_contiguous(dataset) && is_in_named_file(dataset);
    const std::optional<PlainArray> plain =
        is_one_block && slice.axis == 0 && threads > 1 ? PlainArray::of<T>(dataset) : std::nullopt;
    if (!comm.any(!plain) && plain) {
        comm.collectively([&] {
            plain->read<T>(slice.first * (count / std::max<GlobalIndex>(slice.count, 1)), values, threads);
        });
    } else if (is_one_block && can_open_together(comm, place.file)) {
        const Handle file = open_together(comm, place.file, place);
        comm.collectively([&] {
            const Handle shared = place.own(H5Dopen2(file, place.path.c_str(), H5P_DEFAULT));
            move_slice(comm, shared, place, slice, values.data(), H5Dread);
        });
    } else {
        move_slice(Communicator(), dataset.id, place, slice, values.data(), H5Dread);
    }
    return values;
}

template <class T>
void write_slice(const Communicator& comm, hid_t file, const Place& dataset, Slice slice, const T* values) {
    comm.agree();
    const Handle opened = dataset.own(H5Dopen2(file, dataset.path.c_str(), H5P_DEFAULT));
    comm.collectively([&] { move_slice(comm, opened, dataset, slice, values, H5Dwrite); });
}

template std::vector<GlobalIndex> read_slice(const Communicator&, const Object&, Slice, int);
template std::vector<double> read_slice(const Communicator&, const Object&, Slice, int);
template void write_slice(const Communicator&, hid_t, const Place&, Slice, const GlobalIndex*);
template void write_slice(const Communicator&, hid_t, const Place&, Slice, const double*);

}  // namespace krylith::io::hdf5
