"""Fine-tunes a small BERT with Hugging Face's Trainer."""

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)


class ShowSteps(TrainerCallback):
    def on_step_end(self, args, state, control, **kwargs):
        print(f"step {state.global_step}")


def reviews(count):
    words, labels = torch.randint(30_522, (count, 64)), torch.randint(2, (count,))
    return [{"input_ids": row, "labels": label} for row, label in zip(words, labels, strict=True)]


sizes = BertConfig(
    hidden_size=256, num_hidden_layers=2, num_attention_heads=4, intermediate_size=1024
)
arguments = TrainingArguments(
    output_dir="checkpoints",
    num_train_epochs=1000,
    per_device_train_batch_size=8,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    disable_tqdm=True,
    report_to="none",
)
model = BertForSequenceClassification(sizes)
trainer = Trainer(
    model, arguments, train_dataset=reviews(4000), eval_dataset=reviews(80), callbacks=[ShowSteps]
)
trainer.train()
