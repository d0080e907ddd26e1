"""A `ScriptedModel` with the tiny models' tokens, which a test can steer, watch and hold up."""

from structgen.backends.scripted.context import ScriptedContext
from structgen.model import backend_of
from structgen.requests import Capability
from structgen.testing import ScriptedModel
from tests.tiny_models import CHATML


class Script(ScriptedModel):
    """`feeds` are all that it has been given, and `tokens` those of the slot that was fed last.

    `filter` sees each call's feeds and logits, and gives the logits to use. It may also wait or raise.
    """

    def __init__(self, path, template_tail=None, leader=None, **options):
        self.file, self.leader = path, leader or self
        self.reset()
        lead = self.leader

        class Watched(ScriptedContext):
            def __init__(self, *arguments):
                super().__init__(*arguments)
                self.batch_size = 256

            def decode(self, feeds):
                rows = super().decode(feeds)
                lead.feeds += feeds
                lead.tokens = self.sequences[feeds[-1].slot].copy()
                return lead.filter(feeds, rows)

        self._context_type = Watched
        template = None if template_tail is None else CHATML + template_tail
        options = {"n_ctx": 2048, "chat_template": template} | options
        super().__init__(lambda _: lead.texts, strict=False, tokenizer=path, **options)
        backend_of(self).capabilities = frozenset(Capability)  # These tests wish for the answer to each question.

    def reset(self):
        self.texts, self.feeds, self.tokens, self.filter = (), [], [], lambda _, rows: rows

    def wants(self, *texts):
        """From now on, the model tries to answer with the first of `texts` that it still can."""
        self.texts = texts

    def variant(self, **options):
        """A model with other options, which this one steers and watches."""
        return Script(self.file, leader=self, **options)

    @property
    def seen(self):
        return self.detokenize(self.tokens).encode()
