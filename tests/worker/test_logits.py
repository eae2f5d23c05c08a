"""Our Llama decoder, int8 layers and prefix cache, checked by their logits on the real SmolLM2. `-s` prints figures."""

import copy

import pytest
import torch
import transformers

from backend.admission.families import FAMILIES
from backend.config.profile import EngineSpec
from backend.hub import fetch_checkpoint
from backend.worker.checkpoint import open_checkpoint
from backend.worker.continuous_chat import ContinuousChat
from backend.worker.int8 import int8_available
from backend.worker.llama import Llama, Span
from backend.worker.prefix_cache import PrefixCache
from backend.worker.requests import ChatBody
from backend.worker.runner import Work
from backend.worker.scheduler import BLOCK

pytestmark = pytest.mark.slow
SMOLLM = EngineSpec(role="respond", kind="embedded", model="HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu")
ROUNDING = 1e-3  # float32 sums in another order; the logits themselves reach about 30
TEXTS = [
    "The bridge was opened in 1883, after fourteen years of work. Its towers are built of limestone and granite, and "
    "its deck hangs from four steel cables. On the first day, thousands of people walked across the river, and many "
    "of them came back the next morning to walk across it again.",
    "To make bread, mix flour, water, salt and yeast. Knead the dough until it is smooth, leave it to rise in a warm "
    "place for an hour, and then bake it in a hot oven until the crust is brown.",
    "def mean(numbers):\n    if not numbers:\n        raise ValueError('empty')\n"
    "    return sum(numbers) / len(numbers)",
]
needs_int8 = pytest.mark.skipif(not int8_available(torch.device("cpu")), reason="int8 needs an x86 processor")


@pytest.fixture(autouse=True)
def _inference_mode():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module")
def folder():
    return fetch_checkpoint(SMOLLM.model, lambda *_: None)


@pytest.fixture(scope="module")
def stock(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture(scope="module")
def texts(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)(TEXTS).input_ids


@pytest.fixture(scope="module")
def expected(stock, texts):
    """transformers' logits after every token of each text."""
    with torch.inference_mode():
        return [stock(torch.tensor([tokens])).logits[0] for tokens in texts]


def our_decoder(stock, int8):
    model = copy.deepcopy(stock)  # Llama takes its layers away
    return Llama(model.model, model.lm_head, int8, torch.float32)


@pytest.fixture(scope="module")
def float32(stock):
    return our_decoder(stock, int8=False)


@pytest.fixture(scope="module")
def int8(stock):
    return our_decoder(stock, int8=True)


def run(llama, texts, steps):
    """Each step maps a text's index to how many tokens it adds. Gives the logits by (index, position)."""
    caches = [llama.new_kv_cache(len(tokens)).fill_(torch.nan) for tokens in texts]  # an unwritten slot must show
    done, logits = [0] * len(texts), {}
    for step in steps:
        spans = [Span(llama.embed(texts[i][done[i] : done[i] + n]), caches[i], done[i]) for i, n in step.items()]
        for (index, count), row in zip(step.items(), llama.forward(spans), strict=True):
            done[index] += count
            logits[index, done[index] - 1] = row
    return logits


def largest_difference(name, ours, theirs):
    difference = float((torch.stack(list(ours)) - torch.stack(list(theirs))).abs().max())
    print(f"\n{name}: largest difference {difference:.1e}")
    return difference


# Prefills of several lengths share steps with decodes, and the texts join, leave and change places.
MIXED_STEPS = [{0: 32, 1: 5}, {1: 1, 0: 19, 2: 16}, {2: 7, 0: 1, 1: 1}, {0: 1, 1: 1, 2: 1}, {2: 1, 1: 1}]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([{0: 1}], id="one token"),
        pytest.param([{0: 3 * BLOCK + 5}], id="prefill"),
        pytest.param([{0: BLOCK}, {0: 2 * BLOCK}, {0: 1}, {0: 7}], id="chunked prefill"),
        pytest.param([{0: BLOCK - 3}] + [{0: 1}] * 8, id="decode"),
        pytest.param(MIXED_STEPS, id="mixed batch"),
    ],
)
def test_float32_gives_the_logits_of_transformers(float32, texts, expected, steps):
    logits = run(float32, texts, steps)
    assert largest_difference("float32", logits.values(), (expected[i][at] for i, at in logits)) < ROUNDING


@needs_int8
def test_int8_predicts_nearly_what_float32_does(int8, texts, expected):
    steps = [{i: 1 for i, tokens in enumerate(texts) if at < len(tokens)} for at in range(max(map(len, texts)))]
    logits = run(int8, texts, steps)
    ours = torch.stack(list(logits.values())).log_softmax(-1)
    exact = torch.stack([expected[i][at] for i, at in logits]).log_softmax(-1)
    agreement = float((ours.argmax(-1) == exact.argmax(-1)).float().mean())
    divergence = float((exact.exp() * (exact - ours)).sum(-1).mean())
    print(f"\nint8: top-1 agreement {agreement:.1%}, mean KL {divergence:.4f}, over {len(ours)} positions")
    assert agreement > 0.85
    assert 0 < divergence < 0.03


@needs_int8
def test_int8_logits_do_not_depend_on_the_batch(int8, texts):
    together = run(int8, texts, MIXED_STEPS)
    alone = run(int8, texts, [{index: count} for step in MIXED_STEPS for index, count in step.items()])
    assert largest_difference("int8 batch", together.values(), (alone[key] for key in together)) < ROUNDING


class TestPrefixCache:
    first = ({"role": "user", "content": TEXTS[0]},)

    @pytest.fixture(scope="class", params=[False, pytest.param(True, marks=needs_int8)], ids=["float32", "int8"])
    @staticmethod
    def chat(request, folder):
        return ContinuousChat(open_checkpoint(SMOLLM, FAMILIES["text"], folder), int8=request.param)

    def ask(self, chat, messages):
        """The logits of a short reply, the prompt's tokens, and how many of those were not computed."""
        work, logits = Work(chat.prepare(ChatBody(messages=messages, max_tokens=3)), lambda _: None), []
        reply, prompt = work.request.reply, list(work.request.token_ids)
        advance = reply.advance
        reply.advance = lambda row, work: logits.append(row.clone()) or advance(row, work)
        chat.activity.recent.clear()
        while not work.over:
            chat.step([work])
        computed = sum(sum(batch.lengths) for batch in chat.activity.recent) - (len(logits) - 1)
        return logits, prompt, len(prompt) - computed

    @pytest.mark.parametrize(
        "second",
        [
            pytest.param(first, id="the same"),
            pytest.param(
                [*first, {"role": "assistant", "content": "I see."}, {"role": "user", "content": "When did it open?"}],
                id="a follow-up",
            ),
            pytest.param([{"role": "user", "content": TEXTS[0].replace("granite", "marble")}], id="one word changed"),
        ],
    )
    def test_a_reused_prefix_changes_no_logit(self, chat, monkeypatch, second):
        monkeypatch.setattr(chat, "_prefixes", PrefixCache(2**28))
        fresh, _, reused = self.ask(chat, second)
        assert reused == 0

        monkeypatch.setattr(chat, "_prefixes", PrefixCache(2**28))
        _, cached_prompt, _ = self.ask(chat, self.first)
        logits, prompt, reused = self.ask(chat, second)
        assert largest_difference("prefix cache", logits, fresh) < ROUNDING
        shared = next(n for n in range(len(prompt) - 1, 0, -1) if prompt[:n] == cached_prompt[:n])
        assert reused == shared // BLOCK * BLOCK > 2 * BLOCK
