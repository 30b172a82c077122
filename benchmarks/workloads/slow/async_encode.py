"""Answer requests for embeddings, and health checks, on one event loop."""

import asyncio

from sentence_transformers import SentenceTransformer

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


async def embed(texts):
    vectors = model.encode(texts)
    return vectors.tolist()


async def client(number):
    while True:
        await embed([f"Question {number} is about the weather in the hills." * 3] * 8)
        await asyncio.sleep(0.001)


async def health_checks():
    while True:
        await asyncio.sleep(0.01)


async def main():
    await asyncio.gather(health_checks(), client(1), client(2))


asyncio.run(main())
