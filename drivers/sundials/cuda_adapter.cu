// SUNDIALS's CUDA vectors and cuSPARSE matrices. A block-diagonal one goes to a BatchSolver.
#include <krylith/batch.hpp>
#include <nvector/nvector_cuda.h>
#include <sunmatrix/sunmatrix_cusparse.h>

#include "adapter.hpp"

namespace krylith {
namespace {

// It waits for all that the stream holds.
template <class T>
std::vector<T> fetched(const T* on_gpu, std::size_t count, cudaStream_t stream) {
    std::vector<T> on_host(count);
    cudaError_t status =
        cudaMemcpyAsync(on_host.data(), on_gpu, count * sizeof(T), cudaMemcpyDefault, stream);
    if (status == cudaSuccess) status = cudaStreamSynchronize(stream);
    if (status != cudaSuccess)
        throw Error(ErrorKind::machine, std::string("A could not be read: ") + cudaGetErrorString(status));
    return on_host;
}

class CudaStorage : public Storage {
public:
    explicit CudaStorage(N_Vector y)
        : stream_(*static_cast<N_VectorContent_Cuda>(y->content)->stream_exec_policy->stream()) {}

    std::span<double> values_of(N_Vector vector, const char* name) const override {
        require(vector != nullptr && N_VGetVectorID(vector) == SUNDIALS_NVEC_CUDA, name,
                "be a CUDA vector, as y is");
        require(N_VGetDeviceArrayPointer(vector) != nullptr, name, "hold values");
        return {N_VGetDeviceArrayPointer(vector), static_cast<std::size_t>(N_VGetLength(vector))};
    }

    void check(SUNMatrix A, sunindextype rows) const override {
        require(A != nullptr && SUNMatGetID(A) == SUNMATRIX_CUSPARSE, "A",
                "be a cuSPARSE matrix, since y is a CUDA vector");
        require_square(SUNMatrix_cuSparse_Rows(A), SUNMatrix_cuSparse_Columns(A), rows);
    }

    // The pattern is that of one block; a CSR matrix is one block.
    Entries entries_of(SUNMatrix A) override {
        const cudaStream_t own = *static_cast<SUNMatrix_Content_cuSparse>(A->content)->exec_policy->stream();
        const int *start = SUNMatrix_cuSparse_IndexPointers(A), *index = SUNMatrix_cuSparse_IndexValues(A);
        start_ = fetched(start, SUNMatrix_cuSparse_BlockRows(A) + std::size_t{1}, own);
        index_ = fetched(index, entries_in_use(start_, SUNMatrix_cuSparse_BlockNNZ(A)), own);
        return {
            true, start_, index_,
            Matrix::csr({start, start_.size()}, {index, index_.size()},
                        {SUNMatrix_cuSparse_Data(A), index_.size()}, {.on_gpu = true, .stream = stream_})};
    }

    bool are_finite(std::span<const double> values) const override {
        return all_finite(fetched(values.data(), values.size(), stream_));
    }

private:
    cudaStream_t stream_;  // of the vectors
    std::vector<int> start_, index_;
};

class CellAdapter : public Adapter {
public:
    CellAdapter(N_Vector y, SUNMatrix A) : storage_(y), rows_(N_VGetLength(y)) {
        require(SUNMatrix_cuSparse_BlockRows(A) <= 256, "A's blocks",
                "have at most 256 rows; use a CSR matrix for larger ones");
    }

    void set_operations(SUNLinearSolver_Ops ops) const override {
        ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
    }
    void set_options(const char* options) override { solver_.set_options(options); }

    int set_up(SUNMatrix A) override {
        is_set_up_ = false;
        storage_.check(A, rows_);
        const Entries entries = storage_.entries_of(A);
        require(std::ssize(entries.index) == SUNMatrix_cuSparse_BlockNNZ(A), "A's pattern",
                "have as many entries as each block has room for");
        const std::span<const double> values(SUNMatrix_cuSparse_Data(A), SUNMatrix_cuSparse_NNZ(A));
        if (pattern_.matches(entries)) {
            solver_.update_values(values);
        } else {
            solver_.set_matrices(Batch::csr(SUNMatrix_cuSparse_NumBlocks(A), entries.start, entries.index,
                                            values, entries.as_csr.layout));
            pattern_ = PatternCopy::of(entries);
        }
        is_set_up_ = true;
        return success;
    }

    int solve(N_Vector x, N_Vector b, double) override {
        require(is_set_up_, "a successful SUNLinSolSetup", "come before SUNLinSolSolve");
        const std::vector<CellStatus> statuses =
            solver_.solve(storage_.values_of(b, "b"), storage_.values_of(x, "x"));
        const auto failed =
            std::ranges::find_if(statuses, [](CellStatus status) { return status != CellStatus::solved; });
        if (failed == statuses.end()) return success;
        const char* why = *failed == CellStatus::singular     ? " is singular"
                          : *failed == CellStatus::not_finite ? " holds NaN or infinity"
                                                              : " could not be solved accurately";
        return fail(
            error, *failed == CellStatus::not_finite ? not_finite : not_converged,
            ("block " + std::to_string(failed - statuses.begin()) + " (counting from 0)" + why).c_str());
    }

private:
    CudaStorage storage_;
    sunindextype rows_;
    BatchSolver solver_;
    PatternCopy pattern_;
    bool is_set_up_ = false;
};

}  // namespace

std::unique_ptr<Adapter> cuda_adapter(N_Vector y, SUNMatrix A) {
    auto storage = std::make_unique<CudaStorage>(y);
    storage->check(A, N_VGetLength(y));
    if (SUNMatrix_cuSparse_SparseType(A) == SUNMAT_CUSPARSE_BCSR) return std::make_unique<CellAdapter>(y, A);
    return sparse_adapter(std::move(storage), y, A);
}

}  // namespace krylith
