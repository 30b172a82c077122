"""Finds the mood of many short reviews."""

import random

from transformers import pipeline

random.seed(0)
WORDS = ["the", "team", "found", "a", "slow", "film", "very", "good", "bad", "near", "river"]
reviews = [" ".join(random.choices(WORDS, k=random.randint(5, 14))) for _ in range(2000)]

mood = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")
answers = mood(reviews)
with open("moods.txt", "w") as file:
    file.writelines(f"{one['label']} {one['score']:.3f}\n" for one in answers)
