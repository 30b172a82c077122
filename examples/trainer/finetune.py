"""Trains a small BERT to tell two kinds of made-up sentence apart, with Hugging Face's Trainer."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

WORDS, LENGTH = 2000, 48


def sentences(count):
    labels = torch.randint(2, (count,))
    words = torch.randint(WORDS // 2, (count, LENGTH)) + labels[:, None] * (WORDS // 2)
    return [{"input_ids": row, "labels": label} for row, label in zip(words, labels)]


sizes = BertConfig(
    vocab_size=WORDS,
    hidden_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    intermediate_size=512,
)
arguments = TrainingArguments(
    output_dir="checkpoints",
    num_train_epochs=50,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=2,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    report_to="none",
    use_cpu=True,
)
model = BertForSequenceClassification(sizes)
Trainer(model, arguments, train_dataset=sentences(8000), eval_dataset=sentences(400)).train()
