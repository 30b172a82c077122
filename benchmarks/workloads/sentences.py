"""A sentence-transformers model as people call it: slow to import, and with a tokenizer."""

from sentence_transformers import SentenceTransformer

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def build(count=16):
    try:  # the cached copy first, so that start-up times do not include the network
        model = SentenceTransformer(NAME, device="cpu", local_files_only=True)
    except OSError:
        model = SentenceTransformer(NAME, device="cpu")
    texts = [f"Parcel {n} left the depot {'very ' * (n % 7)}late on Monday." for n in range(count)]
    return lambda: model.encode(texts)
