"""A sentiment model's score for a review with some of its words masked. It needs torch and transformers."""

from collections.abc import Callable

import numpy as np

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEW = (
    "The plot is not bad and the cast never fails to charm, "
    "but the slow ending is hardly worth the very long, dull wait."
)
_BATCH = 128


def masked_score(words: list[str]) -> Callable[[np.ndarray], np.ndarray]:
    """From booleans `[m, words]`, True where a word is kept, to the log-odds that the review is positive."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSequenceClassification.from_pretrained(MODEL)

    def score(kept: np.ndarray) -> np.ndarray:
        texts, odds = [" ".join(row) for row in np.where(kept, words, tokenizer.mask_token)], []
        for start in range(0, len(texts), _BATCH):
            with torch.inference_mode():
                logits = model(**tokenizer(texts[start : start + _BATCH], padding=True, return_tensors="pt")).logits
            odds.append((logits[:, 1] - logits[:, 0]).numpy())
        return np.concatenate(odds).astype(float)

    return score
