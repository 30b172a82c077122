"""Has a language model continue some prompts."""

from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
options = {"max_new_tokens": 24, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
rules = "You steer a robot arm. Look at the scene, and say what the arm does next. " * 4
for number in range(25):
    inputs = tokenizer(f"{rules}Scene {number}:", return_tensors="pt")
    output = model.generate(**inputs, use_cache=False, **options)
    print(tokenizer.decode(output[0, -24:]).replace("\n", " "))
