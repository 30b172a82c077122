"""Embed the titles of a catalogue."""

from sentence_transformers import SentenceTransformer

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


def embed_page(titles):
    vectors = []
    for title in titles:
        vectors.append(model.encode(title))
    return vectors


for page in range(1_000_000):
    embed_page([f"Blue cotton shirt number {page + item}" for item in range(32)])
