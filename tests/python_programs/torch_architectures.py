"""usage: torch_architectures.py [NAME...]

Trains public architectures from Transformers for two steps on a padded batch, with random weights. It prints the most
bytes that PyTorch had allocated for each, and the most that its tensors had asked for, as JSON.
"""

import gc
import json
import sys

import torch
import transformers

DECODER = {"hidden_size": 512, "intermediate_size": 1536, "num_hidden_layers": 4, "num_attention_heads": 8}
GROUPED = {**DECODER, "num_key_value_heads": 2, "vocab_size": 16000}
CAUSAL, MASKED, TRANSLATING = "AutoModelForCausalLM", "AutoModelForMaskedLM", "AutoModelForSeq2SeqLM"

ARCHITECTURES = {
    "t5": (TRANSLATING, torch.float32, {"decoder_start_token_id": 0}),
    "bart": (TRANSLATING, torch.bfloat16, {"encoder_layers": 3, "decoder_layers": 3}),
    "roberta": (MASKED, torch.float32, {}),
    "albert": (MASKED, torch.bfloat16, {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}),
    "deberta-v2": (MASKED, torch.float32, {**DECODER, "vocab_size": 16000}),
    "longformer": (MASKED, torch.float32, {**DECODER, "attention_window": 64}),
    "bloom": (CAUSAL, torch.bfloat16, {"hidden_size": 512, "n_layer": 4, "vocab_size": 16000}),
    "gemma2": (CAUSAL, torch.bfloat16, {**GROUPED, "sliding_window": 128}),
    "qwen3": (CAUSAL, torch.bfloat16, GROUPED),
    "mixtral": (CAUSAL, torch.float32, GROUPED),
    "opt": (CAUSAL, torch.float32, {}),
    "gpt_neox": (CAUSAL, torch.bfloat16, {**DECODER, "vocab_size": 16000}),
}


def train(name):
    kind, dtype, sizes = ARCHITECTURES[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **sizes)
    with torch.device("cuda"):
        model = getattr(transformers, kind).from_config(config, dtype=dtype).train()
    tokens = torch.randint(5, 1000, (4, 256)).cuda()
    mask = (torch.arange(256) < torch.tensor([[256], [200], [131], [77]])).long().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        model(input_ids=tokens, attention_mask=mask, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def peak_of(name):
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    train(name)
    return [torch.cuda.memory_stats()[f"{kind}_bytes.all.peak"] for kind in ("allocated", "requested")]


torch.cuda.init()
torch.backends.cuda.enable_cudnn_sdp(False)  # Its workspaces are NVIDIA's secret.
print(json.dumps({name: peak_of(name) for name in sys.argv[1:] or ARCHITECTURES}))
