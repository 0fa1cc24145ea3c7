"""The runner against torch, operator by operator."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as f

from rlnotes_agents.common.compiled.graphs import dynamo
from rlnotes_agents.common.compiled.graphs.lowering import known_operators, lower
from rlnotes_agents.common.compiled.graphs.program import Program
from rlnotes_agents.common.compiled.graphs.runner import Op

# Functions of two matrices and a column of indices.
SMOOTH = {
    "arithmetic": lambda x, y, i: (
        x + y * 2 - y / (x * x + 1),
        3 - x,
        -x,
        torch.add(x, y, alpha=2),
        1 / (y * y + 1),
    ),
    "broadcasting": lambda x, y, i: (
        x + y[0],
        x * y[:, :1],
        x.T + y.T.contiguous(),
        x[:, None] * y[None] + 1,
    ),
    "powers": lambda x, y, i: (x**2, x**3, x.abs() ** 1.5, 2**x, (x * x + 1).sqrt(), (y * y + 1).rsqrt()),
    "exponentials": lambda x, y, i: (
        x.exp(),
        x.expm1(),
        x.abs().log(),
        x.abs().log1p(),
        x.sigmoid(),
        x.tanh(),
    ),
    "waves": lambda x, y, i: (x.sin(), x.cos(), x.erf(), x.sign() * y, x.trunc() * y),
    "activations": lambda x, y, i: (
        f.relu(x),
        f.gelu(x),
        f.silu(x),
        f.elu(x),
        f.leaky_relu(x),
        f.softplus(x),
    ),
    "bounds": lambda x, y, i: (x.clamp(-0.5, 0.5), x.clamp_min(0), x.maximum(y), x.minimum(y), f.hardtanh(x)),
    "sums": lambda x, y, i: (x.sum(), x.sum(0), x.T.sum(0, True), x.mean(), x.mean(-1), x.var(1), y.std()),
    "extremes": lambda x, y, i: (
        x.amax(1),
        x.amin(0),
        x.max(),
        x.min(),
        *x.max(1),
        *y.T.min(1),
        x.argmax(1),
        y.argmin(0),
    ),
    "softmax": lambda x, y, i: (
        x.softmax(1),
        x.log_softmax(0),
        y.logsumexp(1),
        f.layer_norm(x, (7,), y[0], y[1]),
    ),
    "losses": lambda x, y, i: (
        f.mse_loss(x, y),
        f.huber_loss(x, y),
        f.smooth_l1_loss(x, y),
        f.l1_loss(x, y),
        x.norm(),
    ),
    "indices": lambda x, y, i: (
        x.gather(1, i),
        x.T.gather(0, i.T),
        x.scatter(1, i, 2.0),
        x.scatter_add(1, i, y[:, :1]),
    ),
    "products": lambda x, y, i: (x @ y.T, x.T @ y, f.linear(x, y, y[:, 0]), x[0] @ y[1], x @ y[0]),
    "parts": lambda x, y, i: (
        torch.cat([x, y], 1) * 2,
        torch.stack([x, y]) + 1,
        x[1:, ::2] * 2,
        x.T.reshape(-1) * 2,
        x[2] * 2,
    ),
    "comparisons": lambda x, y, i: (
        x < y,
        x <= 0,
        x > y,
        x >= 0,
        i == 1,
        i != 1,
        x.isnan(),
        x.isinf(),
        x.where(y > 0, y),
    ),
    "logic": lambda x, y, i: (
        (x > 0) & (y > 0),
        (x > 0) | ~(y > 0),
        (x * 3).long(),
        x.bool(),
        i * x,
        x.masked_fill(y > 0, -2),
    ),
    "in place": lambda x, y, i: (
        (x * 2).add_(y).relu_(),
        (x @ y.T).view(-1).mul_(2),
        torch.zeros(5, 7).add_(x),
    ),
    "copies": lambda x, y, i: (x.clone(), (x * 1).copy_(y), torch.var_mean(x, 0)[1], torch.var_mean(x, 0)[0]),
}
LEFT_TO_TORCH = {
    "others": lambda x, y, i: (
        x.sort(1)[0],
        x.cumsum(0) * y,
        x[torch.arange(5), i[:, 0]],
        i + 2**40,
        x.double().sum() * y,
    ),
    "random": lambda x, y, i: (x + torch.randn_like(x.T @ y).sum(), f.dropout(x @ y.T, 0.5)),
}


def traced(function, inputs):
    def with_gradients(*inputs):
        results = function(*inputs)
        total = sum((each * each).sum() for each in results if each.requires_grad)
        return [*results, *torch.autograd.grad(total, inputs[:2], materialize_grads=True)]

    return with_gradients, dynamo.operators_of(with_gradients, inputs)


def run(program):
    program.finish()
    return all(step() for step in program.steps)


def some_inputs():
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.randn(5, 7, generator=generator, requires_grad=True) for _ in range(2))
    return x, y, torch.randint(7, (5, 1), generator=generator)


@pytest.mark.parametrize("name", SMOOTH | LEFT_TO_TORCH)
def test_results_and_gradients_are_torchs(name):
    inputs, program = some_inputs(), Program()
    function, graph = traced((SMOOTH | LEFT_TO_TORCH)[name], inputs)
    outputs = lower(graph, inputs, program)
    for seed in range(2):
        with torch.no_grad():
            inputs[0].mul_(-1.5)
        torch.manual_seed(seed)
        assert run(program)
        torch.manual_seed(seed)
        for found, expected in zip(outputs, function(*inputs), strict=True):
            torch.testing.assert_close(found.to(expected.dtype), expected.detach(), rtol=2e-5, atol=2e-5)
    assert (len(program.steps) == 1) == (name in SMOOTH)


def test_each_known_operator_is_one_of_torchs():
    assert [name for name in known_operators() if not hasattr(torch.ops.aten, name)] == []


@pytest.mark.parametrize(
    ("op", "function"), [(Op.EXP, torch.exp), (Op.TANH, torch.tanh), (Op.RELU, torch.relu)]
)
def test_our_own_series_hold_over_all_of_float32(op, function):
    sizes = torch.cat(
        [torch.logspace(-40, 38, 5000), torch.linspace(0, 110, 5000), torch.tensor([np.inf, np.nan])]
    )
    numbers, program = torch.cat([sizes, -sizes]), Program()
    found = program.each(op, numbers)
    assert run(program)
    torch.testing.assert_close(
        found, function(numbers.double()).float(), rtol=4e-7, atol=3e-45, equal_nan=True
    )


@given(
    st.integers(1, 70), st.integers(1, 70), st.integers(1, 140), st.booleans(), st.booleans(), st.booleans()
)
def test_a_product_of_any_shape_and_layout(rows, depth, columns, turns_a, turns_b, has_bias):
    a = (
        torch.randint(-9, 9, (depth, rows)).float().T
        if turns_a
        else torch.randint(-9, 9, (rows, depth)).float()
    )
    b = (
        torch.randint(-9, 9, (columns, depth)).float().T
        if turns_b
        else torch.randint(-9, 9, (depth, columns)).float()
    )
    bias, program = torch.arange(float(columns)), Program()
    found = program.matmul(a, b, bias if has_bias else None)
    assert run(program)
    assert found.equal(a @ b + has_bias * bias)


@pytest.mark.parametrize("index", [-1, 7, 2**24 + 1])
def test_the_runner_stops_at_an_index_out_of_range(index):
    inputs, program = some_inputs(), Program()
    lower(traced(SMOOTH["indices"], inputs)[1], inputs, program)
    inputs[2][3] = index
    assert not run(program)
