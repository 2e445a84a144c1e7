"""gpumat.linalg and gpumat.fft. On opencl, most of both is NumPy's work."""

import numpy as np
import pytest
from helpers import (
    COMPLEXES,
    agree,
    close,
    counting,
    ints,
    needs_cuda,
    needs_current_numpy,
    needs_kernels,
    same,
    up,
)

import gpumat as gm

TYPES = ["float32", "float64", "complex64", "complex128"]


@pytest.fixture(autouse=True)
def no_fallback_on_cuda(device, recwarn):
    with counting() as grown:
        yield
    assert grown["fallbacks"] == 0 or device.kind == "opencl"


def normal(*shape, dtype="float64", seed=0):
    values = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    return (values[0] + 1j * values[1] if "complex" in dtype else values[0]).astype(dtype)


def near(got, want):
    want = np.asarray(want)
    close(
        got,
        want,
        0,
        3000 * np.finfo(got.dtype).eps * max(abs(want).max(initial=0), 1)
        if got.dtype.kind in "fc"
        else 0,
    )


def well_conditioned(*shape, dtype):
    """Its rows are shuffled, so that elimination has to pivot."""
    n = shape[-1]
    return (
        normal(*shape, dtype=dtype) / n**0.5 / 4
        + np.eye(n)[np.random.default_rng(n).permutation(n)]
    ).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1), (300, 3, 3), (2, 3, 20, 20), (2, 131, 131), (0, 4, 4), (0, 0)], ids=str
)
def test_solve_invert_and_determinants(dtype, shape):
    def program(xp, a, b):
        la, positive = xp.linalg, a @ a.mT.conj()
        return [
            la.solve(a, b),
            la.solve(a.mT, b[:, 0]),
            la.inv(a),
            la.det(a),
            *la.slogdet(a),
            la.cholesky(positive),
            la.cholesky(positive, upper=True),
            la.matrix_power(a, -3),
        ]

    agree(
        program,
        well_conditioned(*shape, dtype=dtype) if shape[-1] else normal(*shape, dtype=dtype),
        normal(shape[-1], 2, dtype=dtype),
        compare=near,
    )


@pytest.mark.parametrize("n", [3, 150])
def test_failures_come_from_the_call(n):
    a = np.stack([np.eye(n)] * 3)
    a[1, -1] = 0
    for function in (
        gm.linalg.inv,
        gm.linalg.cholesky,
        lambda x: np.linalg.solve(x, x),
        lambda x: gm.linalg.solve_triangular(x, x),
        lambda x: gm.linalg.inv(x[:, 1:]),
    ):
        with pytest.raises(np.linalg.LinAlgError):
            function(up(a))
    same(gm.linalg.det(a), [1.0, 0.0, 1.0])
    with pytest.raises(TypeError, match="float16"):
        gm.linalg.inv(a.astype("float16"))


@needs_kernels
def test_tiny_problems_take_one_launch():
    a = up(np.eye(6) * 2 + 0.1)
    for function in (gm.linalg.inv, gm.linalg.cholesky, lambda x: gm.linalg.solve(x, x[0])):
        with counting() as grown:
            function(a)
        assert grown["launches"] <= 2  # the second sends the failure flag to the host


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(70, 33), (2, 5, 37), (3, 1, 1), (0, 3)], ids=str)
def test_qr_svd_and_what_builds_on_them(dtype, shape):
    host = normal(*shape, dtype=dtype)
    a, k = up(host), min(shape[-2:])
    for mode in ("reduced", "complete"):
        q, r = gm.linalg.qr(a, mode)
        assert (q.shape, r.shape) == tuple(part.shape for part in np.linalg.qr(host, mode))
        near(q @ gm.triu(r), host)
        near(
            q.mT.conj() @ q,
            np.broadcast_to(
                np.eye(q.shape[-1], dtype=dtype), (*shape[:-2], q.shape[-1], q.shape[-1])
            ),
        )
        u, s, vh = gm.linalg.svd(a, mode == "complete")
        assert (u.shape, vh.shape) == tuple(
            part.shape for part in np.linalg.svd(host, mode == "complete")[::2]
        )
        near(u[..., :k] * s[..., None, :] @ vh[..., :k, :], host)
    if host.size:
        agree(
            lambda xp, x: [
                xp.linalg.svdvals(x),
                abs(xp.linalg.qr(x, "r")),
                np.linalg.pinv(x),
                xp.linalg.matrix_rank(x),
                xp.linalg.cond(x),
                xp.linalg.matrix_norm(x, ord="nuc"),
                xp.linalg.matrix_norm(x, ord=-2, keepdims=True),
            ],
            host,
            compare=near,
        )
    same(a, host)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(9, 9), (2, 5, 5), (0, 0)], ids=str)
def test_hermitian_reads_only_the_lower_triangle(dtype, shape):
    def results(xp, x):
        u, s, vh = xp.linalg.svd(x, hermitian=True)
        rank = xp.linalg.matrix_rank(xp.triu(x, 1), hermitian=True)
        return [s, u * s[..., None, :] @ vh, xp.linalg.pinv(x, hermitian=True), rank]

    agree(results, normal(*shape, dtype=dtype), compare=near)


def test_options_that_cannot_hold():
    with pytest.raises(np.linalg.LinAlgError):
        gm.linalg.pinv(gm.ones((2, 3)), hermitian=True)
    for function in (gm.linalg.pinv, gm.linalg.matrix_rank):
        with pytest.raises(ValueError, match="not both"):
            function(gm.eye(2), 0.1, rtol=0.1)


def with_condition(condition, *shape, dtype):
    u, _, vh = np.linalg.svd(
        normal(*shape, dtype=dtype).astype(np.promote_types(dtype, float)), False
    )
    return (u * np.geomspace(1, 1 / condition, u.shape[-1]) @ vh).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "dtype", "condition", "scale"),
    [
        ((701, 33), "float32", 3, 1e30),
        ((701, 33), "float32", 16_000, 1e-25),
        ((701, 33), "float32", 1e9, 1),
        ((33, 701), "float32", 100, 1),
        ((2, 701, 33), "complex64", 100, 1),
    ],
    ids=str,
)
def test_svd_of_a_long_matrix_is_accurate_at_any_condition(shape, dtype, condition, scale):
    host = with_condition(condition, *shape, dtype=dtype) * scale
    wide, eps = np.promote_types(dtype, float), np.finfo(dtype).eps
    parts = gm.linalg.svd(up(host), False)
    assert [(p.shape, p.dtype) for p in parts] == [
        (p.shape, p.dtype) for p in np.linalg.svd(host, False)
    ]
    u, s, vh = (part.to_numpy().astype(wide) for part in parts)
    exact = np.linalg.svdvals(host.astype(wide))
    errors = [
        (s - exact) / scale,
        (gm.linalg.svdvals(up(host)).to_numpy() - exact) / scale,
        (u * s[..., None, :] @ vh - host) / scale,
        u.mT.conj() @ u - np.eye(33),
        vh @ vh.mT.conj() - np.eye(33),
    ]
    # Householder reflections, which take the worst condition, lose some more roundings.
    assert max(abs(error).max() for error in errors) < (4 if condition < 2**14 else 100) * eps


def test_svd_of_a_long_matrix_of_zeros_or_with_a_nan():
    host = np.zeros((701, 33), "float32")
    same(gm.linalg.svdvals(up(host)), host[0])
    host[-1, -1] = np.nan
    with pytest.raises(np.linalg.LinAlgError):
        gm.linalg.svd(up(host), False)


@needs_cuda
def test_svd_of_a_matrix_that_is_widened_in_bands():
    a = gm.random.default_rng(0).standard_normal((70_001, 1000), "float32")
    u, s, vh = gm.linalg.svd(a, False)
    assert abs(u * s @ vh - a).max() < 1e-4
    assert abs(u.T @ u - gm.eye(1000)).max() < 1e-5


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(45, 45), (2, 3, 37, 37)], ids=str)
def test_eigenvalues(dtype, shape):
    host = normal(*shape, dtype=dtype)
    agree(lambda xp, x: [xp.linalg.eigvalsh(x), xp.linalg.eigvalsh(x, "U")], host, compare=near)
    for a, solver in ((host + host.mT.conj(), gm.linalg.eigh), (host, gm.linalg.eig)):
        values, vectors = solver(a)
        near(vectors * values[..., None, :], a @ vectors.to_numpy())
        near(gm.linalg.vector_norm(vectors, axis=-2), np.ones(shape[:-1], host.real.dtype))
    near(gm.linalg.eigvals(host).sum(-1), np.linalg.trace(host).astype(np.result_type(dtype, 1j)))


@pytest.mark.parametrize("shape", [(50, 7), (7, 50)])
def test_least_squares(shape):
    agree(
        lambda xp, a, b: [*xp.linalg.lstsq(a, b), *np.linalg.lstsq(a[:, [0, 0, 1]], b[:, 0])],
        normal(*shape),
        normal(shape[0], 3),
        compare=near,
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lower", [False, True])
def test_triangular_and_cholesky_solves(dtype, lower):
    a, b = (
        (normal(2, 35, 35, dtype=dtype) / 9 + 2 * np.eye(35)).astype(dtype),
        normal(35, 4, dtype=dtype),
    )
    triangle = np.tril(a) if lower else np.triu(a)
    for trans, matrix in enumerate([triangle, triangle.mT, triangle.mT.conj()]):
        near(gm.linalg.solve_triangular(a, b, trans, lower), np.linalg.solve(matrix, b))
    unit = np.where(np.eye(35), 1, triangle)
    near(
        gm.linalg.solve_triangular(a, b[:, 0], lower=lower, unit_diagonal=True),
        np.linalg.solve(unit, b[:, 0]),
    )
    positive = a @ a.mT.conj()
    near(
        gm.linalg.cho_solve((gm.linalg.cholesky(positive, upper=not lower), lower), b[:, 0]),
        np.linalg.solve(positive, b[:, 0]),
    )


def test_multi_dot():
    agree(
        lambda xp, v, a, b: xp.linalg.multi_dot([v, a, b, a, b[:, 0]]),
        ints(9),
        ints(9, 4),
        ints(4, 9),
    )


TRANSFORMS = [
    "fft(z)",
    "ifft(z, 50, 0)",
    "fft(x.T, 7, norm='ortho')",
    "fft2(z[::-1])",
    "ifftn(z, norm='forward')",
    "fftn(z.reshape(2, 3, 5, 35), (2, 4, 4, 9), (3, 0, 1, 2))",
    "fft(z, axis=0)",
    "fft2(z.T)",
    "fftn(z.transpose(1, 2, 0), (4, 9), (2, 0))",
    "rfft(x)",
    "rfft(x[:, 0, 1:], axis=0)",
    "irfft(z)",
    "irfft(z, 33, 1)",
    "rfft2(x)",
    "irfft2(z)",
    "rfftn(x, (4, 9), (2, 0))",
    "irfftn(z, (5, 6, 7), (0, 1, 2))",
    "hfft(z)",
    "ihfft(x, norm='forward')",
    "fft(x > 0)",
    "fft(z[:0])",
    "fft(x, 1)",
    "irfft(z, 1)",
    "fftshift(x)",
    "ifftshift(x, 1)",
    "fftfreq(7, 0.1)",
    "rfftfreq(8)",
]


@pytest.mark.parametrize("dtype", COMPLEXES)
@pytest.mark.parametrize("call", TRANSFORMS)
def test_transforms_match_and_leave_their_input_alone(call, dtype):
    z = normal(6, 5, 35, dtype=dtype)
    agree(lambda xp, z, x: eval(f"xp.fft.{call}"), z, z.real.copy(), compare=near)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "irfft2"])
def test_transforms_of_float16(name):
    host = ints(4, 9, dtype="float16")
    want = getattr(np.fft, name)(host)
    close(getattr(gm.fft, name)(up(host)), want, 0, 2e-3 * abs(want).max())


@needs_cuda
def test_more_plans_than_are_kept():
    for n in (*range(2, 50), 2, 49):
        agree(lambda xp, x: np.fft.fft(x), normal(n), compare=near)


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
@pytest.mark.parametrize("p", [None, -2, 1, -1, "fro"])
def test_the_condition_of_a_singular_matrix_is_infinite(p):
    stack = np.array([[[2.0, 1], [0, 1]], [[0, 0], [0, 0]], [[1, 0], [0, 0]]])
    close(gm.linalg.cond(up(stack), p), np.linalg.cond(stack, p))


@needs_current_numpy
@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
@pytest.mark.parametrize("p", [None, "nuc", 1])
def test_the_condition_of_a_matrix_that_is_not_finite(p):
    stack = np.array([[[first, 1], [0, 1]] for first in (2, 0, np.inf, np.nan)])
    close(gm.linalg.cond(up(stack), p), np.linalg.cond(stack, p))


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
@pytest.mark.parametrize("name", ["fft2", "ifft2", "rfft2"])
def test_transforms_of_a_large_odd_plane(name, big):
    host = ints(big - 2, big // 2 + 7, dtype="float64")
    close(getattr(gm.fft, name)(up(host)), getattr(np.fft, name)(host), atol=1e-7)
