// The module krylith._core. It trusts its caller, the package's Python, for the types and sizes of arrays.
#include <chrono>
#include <cstdint>
#include <exception>
#include <tuple>
#include <utility>

#include <krylith/batch.hpp>
#include <krylith/complex.hpp>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "drivers/cpp/front_end.hpp"
#include "solver/stages.hpp"

namespace py = pybind11;

namespace krylith {
namespace {

// NOLINTNEXTLINE(performance-no-int-to-ptr): CuPy gives addresses as integers.
void* pointer_at(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

// A contiguous array: None, a buffer in host memory, or the tuple (address, size, item size) of one on a GPU.
struct View {
    void* data = nullptr;
    std::size_t size = 0, item_size = 4;

    explicit View(py::handle array) {
        if (py::isinstance<py::tuple>(array)) {
            std::uintptr_t address = 0;
            std::tie(address, size, item_size) = array.cast<std::tuple<std::uintptr_t, size_t, size_t>>();
            data = pointer_at(address);
        } else if (!array.is_none()) {
            Py_buffer buffer;
            if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0)
                throw py::error_already_set();
            data = buffer.buf;
            item_size = buffer.itemsize;
            size = buffer.len / buffer.itemsize;
            PyBuffer_Release(&buffer);
        }
    }
    std::span<double> doubles() const {
        return {static_cast<double*>(data), size * item_size / sizeof(double)};
    }
    Indices indices() const {
        return item_size == 4 ? Indices(static_cast<const std::int32_t*>(data), size)
                              : Indices(static_cast<const std::int64_t*>(data), size);
    }
};

MPI_Comm communicator(std::optional<MPI_Fint> handle) {
    if (!handle) return MPI_COMM_NULL;
    int started = 0;
    MPI_Initialized(&started);
    if (started == 0)
        throw Error(ErrorKind::machine,
                    "comm belongs to another MPI library than Krylith's; build mpi4py and Krylith with one");
    return MPI_Comm_f2c(*handle);
}

// Messages may hold file names, which need not be UTF-8.
py::str text_of(const std::string& bytes) {
    return py::reinterpret_steal<py::str>(PyUnicode_DecodeFSDefault(bytes.c_str()));
}

// In the order of krylith.Result's fields.
py::tuple fields_of(const Result& result) {
    py::list warnings;
    for (const std::string& text : result.warnings) warnings.append(text_of(text));
    const char* reused = result.reused == Reuse::preconditioner ? "preconditioner"
                         : result.reused == Reuse::analysis     ? "analysis"
                                                                : "nothing";
    return py::make_tuple(name_of(result.status), text_of(result.explanation), warnings, result.iterations,
                          result.relative_residual, result.backward_error, result.error_estimate,
                          result.history, result.preconditioner, result.choice, reused, result.fill,
                          result.setup_seconds, result.solve_seconds);
}

// Holds Python's functions only during a solve, so that the garbage collector sees every cycle through them.
class BoundSolver {
public:
    BoundSolver() {
        FrontEnd::of(solver_).watch = [this](int, const Progress& progress) { return watch(progress); };
        FrontEnd::of(solver_).is_stopping = [this] { return raised_ != nullptr; };
    }

    void set_options(const std::string& text) { solver_.set_options(text); }
    // The next solve's operator or preconditioner may be another, for which nothing that was learnt holds.
    void forget_functions() { functions_in_use_.reset(); }
    bool is_calling_back() const { return working_thread_ == PyThread_get_thread_ident(); }

    // Python may raise KeyboardInterrupt between any two of its statements, so its record of the matrix is
    // changed from here, by `on_success`.
    void set_matrix(std::int64_t rows, py::handle row_start, py::handle row, py::handle column,
                    py::handle values, std::optional<MPI_Fint> comm, std::optional<std::uintptr_t> stream,
                    bool is_complex, py::handle on_success) {
        const Matrix matrix{.rows = rows,
                            .row_start = View(row_start).indices(),
                            .row = View(row).indices(),
                            .column = View(column).indices(),
                            .values = View(values).doubles(),
                            .layout = {.comm = communicator(comm),
                                       .on_gpu = stream.has_value(),
                                       .stream = pointer_at(stream.value_or(0))}};
        FrontEnd::of(solver_).is_complex = is_complex;
        without_gil([&] {
            solver_.set_matrix(matrix);
            if (comm && ranks_.handle() == MPI_COMM_NULL) ranks_ = Communicator(matrix.layout.comm);
        });
        on_success();
    }

    void update_values(py::handle values, int reuse) {
        const View view(values);
        interruptibly([&] { solver_.update_values(view.doubles(), static_cast<Reuse>(reuse)); });
    }

    void set_fields(py::handle labels) {
        const View view(labels);
        without_gil([&] { solver_.set_fields({static_cast<const int*>(view.data), view.size}); });
    }

    void set_coordinates(int dimensions, py::handle points) {
        const View view(points);
        without_gil([&] { solver_.set_coordinates(dimensions, view.doubles()); });
    }

    void precondition(py::handle x, py::handle y, bool adjoint) {
        const View from(x), to(y);
        if (functions_in_use_ != std::pair(false, false)) {
            solver_.set_operator({});
            solver_.set_preconditioner({});
            functions_in_use_ = std::pair(false, false);
        }
        interruptibly([&] { FrontEnd::precondition(solver_, from.doubles(), to.doubles(), adjoint); });
    }

    py::list solve(int count, py::handle b, py::handle x, std::optional<double> rtol,
                   std::optional<double> atol, py::handle weights, std::optional<int> transpose,
                   py::handle multiply, py::handle precondition, py::handle monitor) {
        const View b_view(b), x_view(x);
        const Tolerance tolerance{rtol, atol, View(weights).doubles()};
        multiply_ = multiply;
        precondition_ = precondition;
        monitor_ = monitor;
        const Monitor in_order = [this](const Progress& progress) { return watch(progress); };
        solver_.set_monitor(monitor.is_none() ? Monitor{} : in_order);
        FrontEnd::of(solver_).transpose =
            transpose ? std::optional(static_cast<Transpose>(*transpose)) : std::nullopt;
        if (const std::pair given(!multiply.is_none(), !precondition.is_none()); functions_in_use_ != given) {
            solver_.set_operator(given.first ? calling(multiply_) : Apply{});
            solver_.set_preconditioner(given.second ? calling(precondition_) : Apply{});
            functions_in_use_ = given;
        }
        std::vector<Result> results;
        interruptibly([&] { results = solver_.solve(count, b_view.doubles(), x_view.doubles(), tolerance); });
        py::list fields;
        for (const Result& result : results) fields.append(fields_of(result));
        return fields;
    }

private:
    using Clock = std::chrono::steady_clock;
    // Taking the GIL can cost milliseconds while another thread runs.
    static constexpr std::chrono::milliseconds signal_interval{100};

    template <class Work>
    void without_gil(const Work& work) {
        next_signal_check_ = Clock::now() + signal_interval;
        working_thread_ = PyThread_get_thread_ident();
        std::exception_ptr thrown;
        try {
            const py::gil_scoped_release release;
            work();
        } catch (const std::exception&) {
            thrown = std::current_exception();
        }
        working_thread_.reset();
        if (raised_) thrown = std::exchange(raised_, nullptr);
        if (thrown) std::rethrow_exception(thrown);
    }

    // Signal handlers run during the stages of a set-up too. What one raises stops the work on every rank.
    template <class Work>
    void interruptibly(const Work& work) {
        const StageMonitor on_stage = [this](const char*) {
            if (Clock::now() >= next_signal_check_) in_python([&] { handle_signals(); });
            return true;
        };
        const StageWatch stages(on_stage);
        without_gil([&] {
            work();
            ranks_.collectively([&] { stages.require_monitor_ran(); });
        });
    }

    void handle_signals() {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        next_signal_check_ = Clock::now() + signal_interval;
    }

    // Python's first exception is kept for this rank's caller. The other ranks get its first line.
    template <class Call>
    auto in_python(const Call& call) {
        const py::gil_scoped_acquire acquire;
        try {
            return call();
        } catch (const py::error_already_set& error) {
            if (!raised_) raised_ = std::current_exception();
            const std::string text = error.what();
            throw Error(ErrorKind::input,
                        "a callback on another rank raised " + text.substr(0, text.find('\n')));
        }
    }

    Apply calling(const py::handle& function) {
        return [this, &function](std::span<const double> x, std::span<double> y) {
            in_python([&] {
                function(reinterpret_cast<std::uintptr_t>(x.data()),
                         reinterpret_cast<std::uintptr_t>(y.data()));
            });
        };
    }

    bool watch(const Progress& progress) {
        if (raised_) return false;  // during the error estimate of an earlier right-hand side
        if (monitor_.is_none() && Clock::now() < next_signal_check_) return true;
        return in_python([&] {
            handle_signals();
            if (monitor_.is_none()) return true;
            const py::object go_on = monitor_(progress.iteration, progress.relative_residual);
            return go_on.is_none() || static_cast<bool>(py::bool_(go_on));
        });
    }

    Solver solver_;
    Communicator ranks_;
    py::handle multiply_, precondition_, monitor_;
    std::optional<std::pair<bool, bool>> functions_in_use_;  // whether there is an operator; a preconditioner
    Clock::time_point next_signal_check_;
    std::optional<unsigned long> working_thread_;
    std::exception_ptr raised_;
};

BatchSolver batch_solver(const std::string& options, std::int64_t count, int size, py::handle row,
                         py::handle column, py::handle values, std::optional<std::uintptr_t> stream,
                         std::optional<double> gamma) {
    const Batch batch{row.is_none() ? Batch::Form::by_rows : Batch::Form::triplets,
                      count,
                      size,
                      View(row).indices(),
                      View(column).indices(),
                      View(values).doubles(),
                      {.on_gpu = stream.has_value(), .stream = pointer_at(stream.value_or(0))},
                      gamma};
    const py::gil_scoped_release release;
    BatchSolver solver;
    solver.set_options(options);
    solver.set_matrices(batch);
    return solver;
}

void update_batch(BatchSolver& solver, py::handle values, std::optional<double> gamma) {
    const View view(values);
    const py::gil_scoped_release release;
    solver.update_values(view.doubles(), gamma);
}

// A byte for each system's status.
py::bytes solve_batch(BatchSolver& solver, py::handle b, py::handle x) {
    const View b_view(b), x_view(x);
    const std::vector<CellStatus> statuses = [&] {
        const py::gil_scoped_release release;
        return solver.solve(b_view.doubles(), x_view.doubles());
    }();
    return {reinterpret_cast<const char*>(statuses.data()), statuses.size()};
}

void raise_in_python(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
        PyErr_SetObject(error.kind() == ErrorKind::input ? PyExc_ValueError : PyExc_RuntimeError,
                        text_of(error.what()).ptr());
    }
}

py::tuple read_matrix(const std::string& name) {
    const Matrix A = [&] {
        const py::gil_scoped_release release;
        return read_complex_system(MPI_COMM_NULL, name).A.pairs;
    }();
    const auto copied = [](const void* data, std::size_t bytes) {
        return py::bytes(static_cast<const char*>(data), bytes);
    };
    return py::make_tuple(copied(A.row_start.data, A.row_start.size * sizeof(std::int32_t)),
                          copied(A.column.data, A.column.size * sizeof(std::int64_t)),
                          copied(A.values.data(), A.values.size_bytes()));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
    py::register_local_exception_translator(raise_in_python);
    module.def("version", version);
    module.def("release_memory", release_memory,
               "Returns to the driver the GPU memory that solvers have freed.");
    module.def("read_matrix", read_matrix);
    py::class_<BatchSolver>(module, "BatchSolver")
        .def(py::init(&batch_solver))
        .def("update_values", update_batch)
        .def("solve", solve_batch);
    py::class_<BoundSolver>(module, "Solver")
        .def(py::init())
        .def("set_options", &BoundSolver::set_options, py::call_guard<py::gil_scoped_release>())
        .def("forget_functions", &BoundSolver::forget_functions)
        .def("is_calling_back", &BoundSolver::is_calling_back)
        .def("set_matrix", &BoundSolver::set_matrix)
        .def("update_values", &BoundSolver::update_values)
        .def("set_fields", &BoundSolver::set_fields)
        .def("set_coordinates", &BoundSolver::set_coordinates)
        .def("precondition", &BoundSolver::precondition)
        .def("solve", &BoundSolver::solve);
}

}  // namespace krylith
