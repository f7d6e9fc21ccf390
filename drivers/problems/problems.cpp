#include "drivers/problems/problems.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <string>
#include <utility>

#include "drivers/problems/bratu.hpp"
#include "drivers/problems/diffusion.hpp"
#include "drivers/problems/irregular.hpp"
#include "drivers/problems/transport.hpp"
#include "drivers/problems/unstructured.hpp"
#include "io/text_line.hpp"
#include "kernels/device.hpp"
#include "kernels/huge_pages.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

struct Order {
    const Communicator& comm;
    std::string_view name_and_size;
    GlobalIndex size;
    int threads;
};

// Counts are doubles here, so that no size can overflow them.
void require_room(const Order& order, double rows, double entries) {
    if (entries > 0x1p62)
        throw input_error(
            "{} would have {:.1e} entries, more than 64-bit indices count; choose a smaller size",
            order.name_and_size, entries);
    const GlobalIndex ranks = order.comm.size(), total = static_cast<GlobalIndex>(entries);
    require_fits_one_rank(divide_up(total, ranks), total, "entries");

    const double bytes =
        entries * (sizeof(GlobalIndex) + sizeof(double)) + rows * (sizeof(Index) + sizeof(double));
    const double needed = bytes / static_cast<double>(ranks) * order.comm.node().size();
    const auto available = static_cast<double>(Device::cpu().bytes_available());
    if (needed > available)
        throw machine_error(
            "{} needs {} of host memory on a node that has {} available; use more nodes or a smaller size",
            order.name_and_size, readable_bytes(needed), readable_bytes(available));
}

template <class T>
std::vector<T> large_vector(std::size_t size) {
    std::vector<T> values;
    values.reserve(size);
    prefer_huge_pages(values.data(), size * sizeof(T));
    values.resize(size);
    return values;
}

template <class Model>
std::vector<Index> row_starts(const Order& order, const Model& model, const Partition& partition,
                              GlobalIndex all_entries) {
    constexpr int block_size = Model::block_size;
    const GlobalIndex first = partition.first() / block_size;
    const Index blocks = partition.count() / block_size;
    std::vector<Index> starts(partition.count() + 1);
    GlobalIndex entries = 0;
#pragma omp parallel for num_threads(order.threads) reduction(+ : entries)
    for (Index block = 0; block < blocks; ++block) {
        const Index length = model.row_length(first + block);
        std::fill_n(&starts[1 + block * block_size], block_size, length);
        entries += GlobalIndex{length} * block_size;
    }
    require_fits_one_rank(entries, all_entries, "entries");
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    return starts;
}

// A model has blocks of rows of equal length, each of which it can make alone.
template <class Model, class... Parameters>
System assemble(const Order& order, Parameters... parameters) {
    constexpr int block_size = Model::block_size;
    const auto size = static_cast<double>(order.size);
    require_room(order, Model::rows(size), Model::entries(size));
    const auto rows = static_cast<GlobalIndex>(Model::rows(size));
    const auto entries = static_cast<GlobalIndex>(Model::entries(size));
    const Model model(order.size, parameters...);

    // Balancing now, from the row lengths alone, spares moving the entries later.
    const Partition even = Partition::even(order.comm, rows, block_size);
    RowBlock A{even, rows, row_starts(order, model, even, entries)};
    A.partition = Partition::by_entries<Index>(order.comm, even, A.row_start, block_size);
    if (A.partition != even) A.row_start = row_starts(order, model, A.partition, entries);

    A.column = large_vector<GlobalIndex>(A.entries());
    A.value = large_vector<double>(A.entries());
    Vectors b{A.partition, 1, large_vector<double>(A.rows())};
    const GlobalIndex first = A.partition.first() / block_size;
    const Index blocks = A.rows() / block_size;
#pragma omp parallel for num_threads(order.threads)
    for (Index block = 0; block < blocks; ++block) {
        const Index row = block * block_size;
        GlobalIndex* column = &A.column[A.row_start[row]];
        double* value = &A.value[A.row_start[row]];
        const auto add = [&](GlobalIndex j, double a) {
            *column++ = j;
            *value++ = a;
        };
        model.make_block(first + block, add, &b.values[row]);
    }
    return {std::move(A), std::move(b)};
}

struct Generator {
    ProblemName about;
    System (*generate)(const Order&);
};

constexpr std::array generators{
    Generator{{"diffusive", "3D transport at Peclet 10, on N^3 points"},
              [](const Order& order) { return assemble<Transport<1>>(order, 10.0, 0.0); }},
    Generator{{"convective", "3D transport at Peclet 10,000, on N^3 points"},
              [](const Order& order) { return assemble<Transport<1>>(order, 1e4, 0.0); }},
    Generator{{"reacting", "3D transport of 8 species with stiff reactions, on N^3 points"},
              [](const Order& order) { return assemble<Transport<8>>(order, 100.0, 0.01); }},
    Generator{{"bratu", "2D thermal ignition, on N^2 quadratic elements"},
              [](const Order& order) { return assemble<Bratu>(order, 2.0); }},
    Generator{{"anisotropic", "3D diffusion, 1000 times stronger along z, on N^3 points"},
              assemble<Diffusion<Fibres>>},
    Generator{{"jumps", "3D diffusion with coefficient jumps of 1e6, on N^3 points"},
              assemble<Diffusion<Chequerboard>>},
    Generator{{"neumann", "3D pressure in a closed box, singular, on N^3 cells"},
              assemble<Diffusion<ClosedBox>>},
    Generator{{"unstructured", "2D diffusion on irregular triangles, with N^2 nodes"},
              assemble<Unstructured>},
    Generator{{"shuffled", "diffusive, with its N^3 points in random order"},
              [](const Order& order) { return assemble<Shuffled>(order, 10.0); }},
    Generator{{"bordered", "diffusive on N^3 points, with four very long rows and columns"},
              [](const Order& order) { return assemble<Bordered>(order, 10.0); }},
};

const Generator& generator_named(std::string_view name) {
    std::string known;
    for (const Generator& generator : generators) {
        if (io::lower_case(name) == generator.about.name) return generator;
        known += (known.empty() ? "" : ", ") + std::string(generator.about.name);
    }
    throw input_error("there is no problem named '{}'; the problems are {}", name, known);
}

std::pair<const Generator&, GlobalIndex> parsed(std::string_view name_and_size) {
    const std::string_view name = name_and_size.substr(0, name_and_size.find(':'));
    const Generator& generator = generator_named(name);
    const std::string_view digits = name_and_size.substr(std::min(name.size() + 1, name_and_size.size()));
    GlobalIndex size = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
    if (failure == std::errc::result_out_of_range)
        throw input_error("the size in '{}' overflows 64 bits; choose a smaller size", name_and_size);
    if (end != digits.data() + digits.size() || size < 1)
        throw input_error("'{}' needs a whole size of 1 or more after a colon, as in {}:20", name_and_size,
                          generator.about.name);
    return {generator, size};
}

}  // namespace

std::vector<ProblemName> problem_names() {
    std::vector<ProblemName> names(generators.size());
    std::ranges::transform(generators, names.begin(), &Generator::about);
    return names;
}

void check_problem(std::string_view name_and_size) { parsed(name_and_size); }

System generate_problem(const Communicator& comm, std::string_view name_and_size, int threads) {
    return comm.collectively([&] {
        const auto [generator, size] = parsed(name_and_size);
        return generator.generate({comm, name_and_size, size, threads});
    });
}

}  // namespace krylith
