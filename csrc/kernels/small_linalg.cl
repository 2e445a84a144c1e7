/* Gaussian elimination with partial pivoting, or with CHOLESKY that factorisation, of matrices that
 * fit in shared memory. A team of threads takes each matrix, beside its right-hand sides. The
 * generated text defines `number`, `real`, CAPACITY, and the operations used here. */

#define M(row, column) matrix[(row) * pitch + (column)]
#define ENTRY(x, row, column)                                             \
    (x + p.x.offset + which * p.x.batch_stride + (row) * p.x.row_stride + \
     (column) * p.x.column_stride)

/* Spreads the entries of a rectangle over the team. */
#define EACH(row, first_row, rows, column, first_column, columns)                       \
    for (int row = (first_row) + down; works && row < (first_row) + (rows);             \
         row += p.team / p.across)                                                      \
        for (int column = (first_column) + across; column < (first_column) + (columns); \
             column += p.across)

KERNEL(GM_GROUP_THREADS)
gm_small_linalg(GLOBAL const char *a, GLOBAL const char *b, GLOBAL char *x, GLOBAL b8 *failures,
                const gm_small_linalg_params p)
{
    begin_kernel();
    SHARED number memory[CAPACITY];
    const int n = p.n, width = n + p.sides, pitch = width | 1, slot = thread_id() / p.team,
              rank = thread_id() % p.team;
    const int across = rank % p.across, down = rank / p.across;
    const i64 which = (i64)group_id() * p.matrices_per_group + slot;
    const bool works = slot < p.matrices_per_group && which < p.batch;
    LOCAL number *matrix = memory + (works ? slot * n * pitch : 0);
    bool has_failed = false;

    EACH(row, 0, n, column, 0, width)
    M(row, column) = column < n  ? AT(const number, ENTRY(a, row, column))
                     : p.inverts ? from_real(column - n == row)
                                 : AT(const number, ENTRY(b, row, column - n));
    group_barrier();

#if CHOLESKY
    for (int step = 0; step < n; step++) {
        const real diagonal = to_real(M(step, step));
        has_failed |= !(diagonal > 0);
        const number root = from_real(sqrt(diagonal));
        group_barrier();
        for (int row = step + rank; works && row < n; row += p.team)
            M(row, step) = row == step ? root : over(M(row, step), root);
        group_barrier();
        EACH(row, step + 1, n - step - 1, column, step + 1, row - step)
        M(row, column) = minus(M(row, column), times(M(row, step), conjugate(M(column, step))));
        group_barrier();
    }
    EACH(row, 0, n, column, 0, n)
    AT(number, ENTRY(x, row, column)) = column <= row ? M(row, column) : from_real(0);
#else
    bool is_odd = false;
    for (int step = 0; step < n; step++) {
        int best = step;
        real largest = size_of(M(step, step));
        for (int row = step + 1; row < n; row++) {
            const real size = size_of(M(row, step));
            best = size > largest ? row : best;
            largest = size > largest ? size : largest;
        }
        const number pivot = M(best, step);
        has_failed |= largest == 0;
        is_odd ^= best != step;
        group_barrier();
        for (int column = step + rank; works && best != step && column < width; column += p.team) {
            const number kept = M(step, column);
            M(step, column) = M(best, column);
            M(best, column) = kept;
        }
        group_barrier();
        for (int row = step + 1 + rank; works && largest != 0 && row < n; row += p.team)
            M(row, step) = over(M(row, step), pivot);
        group_barrier();
        EACH(row, step + 1, n - step - 1, column, step + 1, width - step - 1)
        M(row, column) = minus(M(row, column), times(M(row, step), M(step, column)));
        group_barrier();
    }

    /* With no right-hand side, the result is a row of pivots whose product is the determinant. */
    for (int step = rank; works && !p.sides && step < n; step += p.team)
        AT(number, ENTRY(x, 0, step)) =
            is_odd && step == 0 ? minus(from_real(0), M(0, 0)) : M(step, step);
    for (int step = p.sides ? n - 1 : -1; step >= 0; step--) {
        for (int column = n + rank; works && column < width; column += p.team)
            AT(number, ENTRY(x, step, column - n)) = M(step, column) =
                over(M(step, column), M(step, step));
        group_barrier();
        EACH(row, 0, step, column, n, p.sides)
        M(row, column) = minus(M(row, column), times(M(row, step), M(step, column)));
        group_barrier();
    }
#endif
    if (works && rank == 0)
        failures[which] = has_failed;
}
