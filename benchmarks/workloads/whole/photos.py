"""Trains a small network on JPEG files, which it decodes and augments one by one."""

import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset


def make_photos(folder, count=640):
    folder.mkdir()
    generator = np.random.default_rng(0)
    for number in range(count):
        blotches = generator.integers(0, 256, (24, 32, 3), dtype=np.uint8)
        photo = Image.fromarray(blotches).resize((640, 480), Image.BICUBIC)
        photo.save(folder / f"{number % 10}-{number}.jpg", quality=90)


class Photos(Dataset):
    def __init__(self, folder):
        self.paths = sorted(folder.glob("*.jpg"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        path = self.paths[index]
        image = Image.open(path).convert("RGB")
        left, top = random.randint(0, 160), random.randint(0, 40)
        image = image.crop((left, top, left + 440, top + 440)).resize((64, 64))
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)
        return pixels.float() / 255, int(path.name[0])


def block(before, after):
    return nn.Sequential(
        nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)
    )


def main():
    folder = Path("photos")
    if not folder.exists():
        make_photos(folder)
    loader = DataLoader(Photos(folder), batch_size=16, shuffle=True)
    model = nn.Sequential(block(3, 16), block(16, 32), nn.Flatten(), nn.Linear(32 * 16 * 16, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    for epoch in range(1000):
        for images, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            print(f"step of epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
