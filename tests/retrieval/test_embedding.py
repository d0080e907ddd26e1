from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from structgen.errors import ModelError
from structgen.retrieval.embedding import REPOSITORY, SentenceModel, sentence_model


def test_the_vectors_are_those_of_transformers():
    texts = ["Where is my card?", "Why is my card late?", "", "Ünïcode 北京 text", "word " * 300]
    tokens = transformers.AutoTokenizer.from_pretrained(REPOSITORY)(
        texts, padding=True, truncation=True, max_length=128, return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(REPOSITORY)(**tokens).last_hidden_state
    expected = torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1)).numpy()
    np.testing.assert_allclose(sentence_model().embed(texts), expected, atol=2e-3)


def test_it_is_downloaded_as_other_models_are(monkeypatch):
    def offline(*_, **__):
        raise OSError

    announced = []
    monkeypatch.setattr("structgen._internal.downloads.announce", lambda *line: announced.append(line[:2]))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda _: SimpleNamespace(size=90))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ModelError, match="cannot be downloaded"):
        SentenceModel()
    assert announced == [(f"Downloading model.safetensors of {REPOSITORY}", 90)]
