"""Work that is done again or thrown away is seen in the tensors, whatever the code looks like."""

import linecache

import pytest
import torch
import torch.nn.functional as F  # noqa: N812

from corewise.worker.observers.dataflow import Dataflow

torch.manual_seed(0)
NET, LABELS = torch.nn.Linear(256, 256), torch.randn(64, 256)


def healthy(x):
    return NET(x).relu().sum().item()


def labels_again(x):
    known = NET(LABELS)
    return (NET(x) @ known.T).sum().item()


def second_forward(x):
    loss = NET(x).sum()
    guesses = NET(x)
    return loss.item(), guesses.argmax().item()


def dropped(x):
    spare = NET(x * 2)
    return spare.shape, NET(x).sum().item()


def only_one_input(_):
    return NET(LABELS).sum().item()


def only_a_benchmark(x):
    NET(x)


def broadcast(x):
    pairs = x[:, None] * LABELS
    return pairs.sum(-1).max().item()


def expanded(x):
    return F.cosine_similarity(x[:, None].expand(64, 64, 256), LABELS, dim=-1).max().item()


def masked(x):
    features = NET(x.expand(64, 64, 256))
    return (features * (x[:, :1] > 0).expand(64, 64, 256).float()).sum(1).max().item()


def expanded_weights(x):
    return torch.bmm(NET.weight.expand(64, -1, -1), x[..., None]).sum().item()


def kept_whole(x):
    return (x[:, None] * LABELS).numpy()


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (healthy, {}),
        (labels_again, {"repeated": "known = NET(LABELS)"}),
        (second_forward, {"repeated": "guesses = NET(x)"}),
        (dropped, {"unread": "spare = NET(x * 2)"}),
        (only_one_input, {}),
        (only_a_benchmark, {}),
        (broadcast, {"temporary": "pairs = x[:, None] * LABELS"}),
        (expanded, {"temporary": "return F.cosine_similarity"}),
        (expanded_weights, {"temporary": "return torch.bmm"}),
        (kept_whole, {}),
        (masked, {}),
    ],
)
def test_the_line_at_fault_is_found(step, expected):
    dataflow, batches = Dataflow(torch), list(torch.randn(4, 64, 256))
    for _ in dataflow.follow(len(batches)):
        step(batches.pop())
    found = {
        one["kind"]: linecache.getline(*one["lines"][0]["line_at"]).strip()
        for one in dataflow.findings(sees_all_reads=True)
    }
    assert found.keys() == expected.keys()
    assert all(found[kind].startswith(line) for kind, line in expected.items())
