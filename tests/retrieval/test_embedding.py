import numpy as np
import torch
import transformers

from structgen.retrieval.embedding import REPOSITORY, sentence_model


def test_the_vectors_are_those_of_transformers():
    texts = ["Where is my card?", "Why is my card late?", "", "Ünïcode 北京 text", "word " * 300]
    tokens = transformers.AutoTokenizer.from_pretrained(REPOSITORY)(
        texts, padding=True, truncation=True, max_length=128, return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(REPOSITORY)(**tokens).last_hidden_state
    expected = torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1)).numpy()
    np.testing.assert_allclose(sentence_model().embed(texts), expected, atol=2e-3)
