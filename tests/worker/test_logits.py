"""Our Llama decoder, int8 layers and prefix cache, checked by their logits on the real SmolLM2. `-s` prints figures."""

from statistics import mean

import pytest
import torch
import transformers

from backend.config.profile import load_profile
from backend.errors import SetupError
from backend.gate.families import FAMILIES
from backend.hub.files import fetch_checkpoint
from backend.worker.checkpoint import open_checkpoint
from backend.worker.continuous_chat import ContinuousChat
from backend.worker.graph import Weights
from backend.worker.llama import Llama, Span
from backend.worker.prefix_cache import PrefixCache
from backend.worker.requests import ChatBody
from backend.worker.runner import Work
from backend.worker.scheduler import BLOCK
from backend.worker.tiles import Tile
from backend.worker.vision import VisionTower

pytestmark = pytest.mark.slow
SMOLLM = load_profile("cpu").engines["smollm"].model_copy(update={"device": "cpu"})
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


@pytest.fixture(autouse=True)
def _inference_mode():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module")
def folder():
    return fetch_checkpoint(SMOLLM.model, lambda *_: None, SMOLLM.revision)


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


@pytest.fixture(scope="module")
def float32(folder, stock):
    return Llama(Weights(folder), stock.config, int8=False, slots=4, context=1024)


@pytest.fixture(scope="module")
def int8(folder, stock):
    return Llama(Weights(folder), stock.config, int8=True, slots=4, context=1024)


def run(llama, texts, steps):
    """Each step maps a text's index to how many tokens it adds. Gives the logits by (index, position)."""
    slots = [3, 0, 1]
    llama.kv_cache.array[..., :128, :] = 1e4  # what an earlier sequence left must not show
    done, logits = [0] * len(texts), {}
    for step in steps:
        spans = [Span(llama.embed(texts[i][done[i] : done[i] + n]), slots[i], done[i]) for i, n in step.items()]
        for (index, count), row in zip(step.items(), torch.from_numpy(llama.forward(spans)), strict=True):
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


def against_float32(int8, texts, expected):
    """The share of like top tokens, and each position's KL divergence by (index, position)."""
    steps = [{i: 1 for i, tokens in enumerate(texts) if at < len(tokens)} for at in range(max(map(len, texts)))]
    logits = run(int8, texts, steps)
    ours = torch.stack(list(logits.values())).log_softmax(-1)
    exact = torch.stack([expected[i][at] for i, at in logits]).log_softmax(-1)
    agreement = float((ours.argmax(-1) == exact.argmax(-1)).float().mean())
    return agreement, dict(zip(logits, (exact.exp() * (exact - ours)).sum(-1).tolist(), strict=True))


def test_int8_predicts_nearly_what_float32_does_at_every_position_of_the_smallest_model(texts):
    revision = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
    try:
        folder = fetch_checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", lambda *_: None, revision)
    except SetupError as error:
        pytest.skip(str(error))
    stock = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    int8 = Llama(Weights(folder), stock.config, int8=True, slots=4, context=1024)
    agreement, divergences = against_float32(int8, texts, [stock(torch.tensor([each])).logits[0] for each in texts])
    print(f"\nint8, 135M: top-1 {agreement:.1%}, mean KL {mean(divergences.values()):.4f}")
    assert agreement > 0.85
    assert 0 < mean(divergences.values()) < 0.03


def test_int8_predicts_nearly_what_float32_does_wherever_a_word_is_drawn(int8, texts, expected):
    agreement, divergences = against_float32(int8, texts, expected)
    # No word is ever drawn after the first token alone, as every prompt opens with the chat template.
    first = mean(each for (_, at), each in divergences.items() if at == 0)
    later = mean(each for (_, at), each in divergences.items() if at > 0)
    print(f"\nint8: top-1 {agreement:.1%} of {len(divergences)}, mean KL {later:.4f}, at the first token {first:.1f}")
    assert agreement > 0.85
    assert 0 < later < 0.03


def test_a_second_start_reads_no_weight_of_the_checkpoint(folder, stock, int8, texts, monkeypatch):
    monkeypatch.delattr(Weights, "__getitem__")
    again = Llama(Weights(folder), stock.config, int8=True, slots=4, context=1024)
    assert torch.equal(*(run(each, texts, [{0: 9}])[0, 8] for each in (int8, again)))


def test_int8_logits_do_not_depend_on_the_batch(int8, texts):
    together = run(int8, texts, MIXED_STEPS)
    alone = run(int8, texts, [{index: count} for step in MIXED_STEPS for index, count in step.items()])
    assert largest_difference("int8 batch", together.values(), (alone[key] for key in together)) < ROUNDING


@pytest.mark.parametrize("chunk", [2, 7, BLOCK, 4 * BLOCK])
def test_int8_logits_do_not_depend_on_how_a_prompt_is_cut(int8, texts, chunk):
    tokens = [(3 * texts[0] + 2 * texts[1])[:258]]
    whole = run(int8, tokens, [{0: 258}])[0, 257]
    cut = run(int8, tokens, [{0: min(chunk, 258 - at)} for at in range(0, 258, chunk)])[0, 257]
    assert largest_difference("int8 chunks", [whole], [cut]) < ROUNDING


@pytest.mark.parametrize(("int8", "least_cosine"), [(False, 0.99999), (True, 0.99)], ids=["float32", "int8"])
def test_the_vision_tower_gives_the_embeddings_of_transformers(tmp_path, int8, least_cosine):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    tower = {**sizes, "num_hidden_layers": 4, "image_size": 128, "patch_size": 16}
    text = {**sizes, "num_hidden_layers": 1, "vocab_size": 8, "pad_token_id": 0, "model_type": "llama"}
    config = transformers.Idefics3Config(vision_config=tower, text_config=text, scale_factor=4, pad_token_id=0)
    model = transformers.Idefics3ForConditionalGeneration(config).eval()
    for weight in model.parameters():
        weight.add_(0.1 * torch.randn_like(weight))  # so that no bias is zero
    model.save_pretrained(tmp_path)
    pixels = torch.randn(3, 128, 128)
    expected = model.model.connector(model.model.vision_model(pixels[None]).last_hidden_state)[0]
    tile = Tile(-1, lambda: VisionTower(Weights(tmp_path), config, int8).encode(pixels.numpy()))
    while tile.embeddings is None:
        tile.advance()
    assert torch.cosine_similarity(torch.from_numpy(tile.embeddings), expected).min() > least_cosine


def test_a_prompt_of_any_length_gets_the_same_reply_in_a_crowd(folder):
    chat = ContinuousChat(open_checkpoint(SMOLLM, FAMILIES["text"], folder), int8=True)
    chat._prefixes = PrefixCache(0)

    def logits(lengths):
        questions = ([{"role": "user", "content": " ".join(["rain"] * length)}] for length in lengths)
        works = [Work(chat.prepare(ChatBody(messages=each, max_tokens=3)), lambda _: None) for each in questions]
        rows = {work: [] for work in works}
        for work in works:
            advance = work.request.reply.advance
            work.request.reply.advance = lambda row, work, then=advance: rows[work].append(row) or then(row, work)
        while active := [work for work in works if not work.over]:
            chat.step(active)
        return [row for work in works for row in rows[work]]

    lengths = range(1, 3 * BLOCK)  # more of them than may run at once
    alone = [row for length in lengths for row in logits([length])]
    assert largest_difference("int8 crowd", logits(lengths), alone) == 0


class TestPrefixCache:
    first = ({"role": "user", "content": TEXTS[0]},)

    @pytest.fixture(scope="class", params=[False, True], ids=["float32", "int8"])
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
