"""Embeds made-up support tickets of varying length, and saves the vectors."""

import random

import numpy
from sentence_transformers import SentenceTransformer

WORDS = ["the", "printer", "invoice", "is", "late", "again", "please", "reset", "my", "password"]
CHUNK = 64

draw = random.Random(0)
tickets = [" ".join(draw.choices(WORDS, k=draw.randint(8, 40))) for _ in range(50_000)]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
chunks = (tickets[at : at + CHUNK] for at in range(0, len(tickets), CHUNK))
vectors = [model.encode(chunk, batch_size=16) for chunk in chunks]
numpy.save("vectors.npy", numpy.concatenate(vectors))
