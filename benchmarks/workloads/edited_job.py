"""Six kinds of job, each of which can be given one edit: `edited_job.py JOB [EDIT]`."""

import sys
import time

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

JOB, EDIT = [*sys.argv[1:], ""][:2]
if EDIT == "threads":
    torch.set_num_threads(1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.LSTM(48, 96, batch_first=True), nn.Linear(96, 10)

    def forward(self, x):
        return self.head(self.rnn(x.reshape(-1, 16, 48))[0][:, -1])


class Attends(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(48, 4, 128, dropout=0.0, batch_first=True)
        self.head = nn.Linear(48, 10)

    def forward(self, x):
        return self.head(self.layer(x.reshape(-1, 16, 48)).mean(1))


class Convolves(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.Dropout(dropout)),
            *(nn.Flatten(), nn.Linear(32 * 64, 10)),
        )

    def forward(self, x):
        return self.layers(x)


class Dense(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(768, 512), nn.ReLU(), nn.Linear(512, 10))

    def forward(self, x):
        return self.layers(x.flatten(1))


MODELS = {
    "mlp_sgd": (Dense, torch.optim.SGD, {"lr": 0.05, "momentum": 0.9}),
    "cnn_adamw": (lambda: Convolves(0.0), torch.optim.AdamW, {"lr": 1e-3}),
    "cnn_dropout": (lambda: Convolves(0.2), torch.optim.SGD, {"lr": 0.02}),
    "accumulates": (Attends, torch.optim.Adam, {"lr": 1e-3}),
    "by_hand": (Recurrent, None, {}),
    "inference": (lambda: Convolves(0.0), None, {}),
}
make, kind, options = MODELS[JOB]
model = make()
images = torch.randn(12_000, 3, 16, 16)
labels = images.flatten(1)[:, :10].argmax(1)
batches = DataLoader(TensorDataset(images[:10_000], labels[:10_000]), 32, shuffle=True)
held_out = DataLoader(TensorDataset(images[10_000:], labels[10_000:]), 100)
decay = 0.0 if EDIT == "no weight decay" else 0.05
optimizer = scheduler = None
if kind:
    how = {name: name == EDIT for name in ("fused", "foreach")}
    optimizer = kind(model.parameters(), weight_decay=decay, **options, **how)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10)
if EDIT == "channels_last":
    model.to(memory_format=torch.channels_last)
if EDIT == "compile":
    model.compile()
stale = make()
stale.load_state_dict(model.state_dict())


def update():
    if EDIT != "no clipping":
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
    if optimizer:
        optimizer.step()
    else:
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * (weight.grad + decay * weight)
    model.zero_grad()


def train():
    model.train()
    first = None
    for step, batch in enumerate(batches):
        first = first or batch
        x, y = first if EDIT == "a repeated batch" else batch
        loss = functional.cross_entropy(model(x), y)
        loss.backward()
        is_skipped = EDIT == "every tenth update skipped" and step % 10 == 9
        if not is_skipped and (JOB != "accumulates" or step % 2 == 1):
            update()
    return loss.item()


@torch.no_grad()
def validate():
    judged = (stale if EDIT == "stale weights" else model).eval()
    right, output = 0, None
    for x, y in held_out:
        output = judged(x) if output is None or EDIT != "a cached output" else output
        if EDIT == "a vectorised metric":
            right += int((output.argmax(1) == y).sum())
        else:
            right += sum(int(row.argmax() == label) for row, label in zip(output, y, strict=True))
    return right


for epoch in range(30):
    began = time.time()
    if JOB == "inference":
        model.load_state_dict(make().state_dict())
    else:
        print(f"epoch {epoch}: loss {train():.4f}")
    if scheduler and EDIT != "no scheduler":
        scheduler.step()
    if EDIT != "no validation":
        print(f"{validate()} right, in {time.time() - began:.2f}")
if EDIT != "no save":
    torch.save(model.state_dict(), "model.pt")
