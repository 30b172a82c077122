"""Fine-tune a small BERT on short reviews with the Hugging Face Trainer."""

import random

import transformers

tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
WORDS = ["good", "bad", "film", "plot", "slow", "fine", "long", "cast"]
reviews = [" ".join(random.choices(WORDS, k=random.randint(5, 30))) for _ in range(4000)]


def tokenize(text):
    tokens = tokenizer(text, truncation=True, padding="max_length", max_length=192)
    return {**tokens, "label": len(text) % 2}


config = transformers.BertConfig(
    hidden_size=96, num_hidden_layers=2, num_attention_heads=2, intermediate_size=384
)
arguments = transformers.TrainingArguments(
    "out", per_device_train_batch_size=8, num_train_epochs=100, save_strategy="no", report_to=[]
)
trainer = transformers.Trainer(
    transformers.BertForSequenceClassification(config),
    arguments,
    train_dataset=[tokenize(review) for review in reviews],
    data_collator=transformers.DataCollatorWithPadding(tokenizer),
)
trainer.train()
