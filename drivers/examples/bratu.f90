! Thermal ignition: -laplace(u) = lambda exp(u) on the unit square, with u = 0 on the walls, by Newton's method
! on biquadratic elements.
program bratu
    use, intrinsic :: iso_fortran_env, only: dp => real64
    use krylith
    implicit none
    integer, parameter :: n = 50, side = 2*n + 1, nodes = side**2, centre = (nodes + 1)/2
    integer, parameter :: lambdas(*) = [1, 2, 6]

    ! An element's nine shape functions at its nine Gauss points.
    real(dp) :: phi(9, 9), weight(9), stiffness(9, 9)
    integer, allocatable :: row(:), column(:)
    real(dp), allocatable :: jacobian(:), u(:), residual(:), step(:)
    type(krylith_solver) :: solver
    integer :: entries, status, i

    allocate (row(81*n**2 + nodes), column(81*n**2 + nodes), jacobian(81*n**2 + nodes))
    allocate (u(nodes), residual(nodes), step(nodes), source=0.0_dp)
    call tabulate_element()
    call assemble(0.0_dp)

    call solver%create(status, "--rtol 1e-6")
    call check(status)
    call solver%set_triplets(nodes, row(:entries), column(:entries), jacobian(:entries), status)
    call check(status)
    do i = 1, size(lambdas)
        call newton(real(lambdas(i), dp))
        print "(a, i0, a, f14.12)", "u(0.5, 0.5) at lambda ", lambdas(i), ": ", u(centre)
    end do
    call solver%destroy()

contains

    subroutine newton(lambda)
        real(dp), intent(in) :: lambda
        integer :: iteration
        do iteration = 1, 20
            call assemble(lambda)
            call solver%update_values(jacobian(:entries), status)
            call check(status)
            step = 0
            call solver%solve(residual, step, status)
            call check(status)
            u = u - step
            if (maxval(abs(step)) < 1e-7_dp) return
        end do
        error stop "Newton's method did not converge"
    end subroutine

    subroutine tabulate_element()
        real(dp), parameter :: h = 1.0_dp/n, t(3) = [-sqrt(0.6_dp), 0.0_dp, sqrt(0.6_dp)], w(3) = [5, 8, 5]*h/18
        real(dp) :: line(3, 3), slope(3, 3), d_dx(9), d_dy(9)
        integer :: p, q
        do p = 1, 3
            line(:, p) = [t(p)*(t(p) - 1)/2, 1 - t(p)**2, t(p)*(t(p) + 1)/2]
            slope(:, p) = [t(p) - 0.5_dp, -2*t(p), t(p) + 0.5_dp]*2/h
        end do
        stiffness = 0
        do q = 1, 3
            do p = 1, 3
                weight(3*q + p - 3) = w(p)*w(q)
                phi(:, 3*q + p - 3) = [outer(line(:, p), line(:, q))]
                d_dx = [outer(slope(:, p), line(:, q))]
                d_dy = [outer(line(:, p), slope(:, q))]
                stiffness = stiffness + w(p)*w(q)*(outer(d_dx, d_dx) + outer(d_dy, d_dy))
            end do
        end do
    end subroutine

    ! Lists each element's entries as they come: the solver sums the repeats.
    subroutine assemble(lambda)
        real(dp), intent(in) :: lambda
        real(dp) :: heat(9), local_residual(9), local_jacobian(9, 9)
        integer :: node(9), x, y, a, b
        entries = 0
        residual = 0
        do y = 0, n - 1
            do x = 0, n - 1
                node = [(((2*y + b)*side + 2*x + a, a=1, 3), b=0, 2)]
                heat = lambda*weight*exp(matmul(u(node), phi))
                local_residual = matmul(stiffness, u(node)) - matmul(phi, heat)
                local_jacobian = stiffness - matmul(phi*spread(heat, 1, 9), transpose(phi))
                do a = 1, 9
                    if (on_wall(node(a))) cycle
                    residual(node(a)) = residual(node(a)) + local_residual(a)
                    do b = 1, 9
                        if (.not. on_wall(node(b))) call add(node(a), node(b), local_jacobian(a, b))
                    end do
                end do
            end do
        end do
        do a = 1, nodes
            if (.not. on_wall(a)) cycle
            residual(a) = u(a)
            call add(a, a, 1.0_dp)
        end do
    end subroutine

    subroutine add(at_row, at_column, value)
        integer, intent(in) :: at_row, at_column
        real(dp), intent(in) :: value
        entries = entries + 1
        row(entries) = at_row
        column(entries) = at_column
        jacobian(entries) = value
    end subroutine

    logical function on_wall(node)
        integer, intent(in) :: node
        on_wall = node <= side .or. node > nodes - side .or. mod(node, side) <= 1
    end function

    function outer(a, b)
        real(dp), intent(in) :: a(:), b(:)
        real(dp) :: outer(size(a), size(b))
        outer = spread(a, 2, size(b))*spread(b, 1, size(a))
    end function

    subroutine check(code)
        integer, intent(in) :: code
        if (code /= KRYLITH_OK) error stop krylith_last_error()
    end subroutine

end program
