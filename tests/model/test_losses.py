"""The fast pre-training step against a slow, literal reading of equations 2 to 4."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from modeling_unter import UnterForPretraining
from modeling_unter.model import losses
from modeling_unter.model.markers import append_markers, encode, text_layout
from modeling_unter.model.targets import IGNORE, Fact, MaskedText, Page, make_batch, sample_vocabulary
from modeling_unter.pretraining.step import recompute_layers


def rows():
    first = MaskedText([2, 20, 21, 4, 23, 24, 25, 3], [IGNORE] * 3 + [22, IGNORE, 24, IGNORE, IGNORE])
    first.pages = [Page((1, 2), [30, 31, 32, 33, 34, 35, 36]), Page((4, 4), [37])]
    first.facts = [Fact((1, 2), (4, 4), [40, 41], [42]), Fact((1, 2), (6, 6), [43], [44, 45, 46])]
    second = MaskedText([2, 4, 27, 3], [IGNORE, 26, IGNORE, IGNORE], [Page((2, 2), [50, 51, 52])])
    return [first, second, MaskedText([2, 28, 3], [IGNORE] * 3)]


def span_state(model, row, tokens, marker_ids):
    """Equation 1, with this span alone in an unpadded row and every layer run in full."""
    text = text_layout(model.backbone.config, torch.tensor([row.input_ids]), None, None)
    if model.config.span_representation == "boundary":
        return encode(model.backbone, text).last_hidden_state[0, list(tokens)]
    layout = append_markers(text, torch.tensor([[tokens]]), marker_ids)
    return encode(model.backbone, layout).last_hidden_state[0, -len(tokens) :]


def log_probability(model, state, token):
    return F.linear(state, model.get_input_embeddings().weight, model.output_bias).log_softmax(-1)[token]


def literal_sequence(model, span, tokens, window):
    """-log P(y_t | y_{t-k:t-1}, g_s) for each t, given nothing but the visible tokens."""
    decoder, terms = model.decoder, []
    weight = decoder.span_projection.weight[:, : span.numel()]
    prefix = span + decoder.prefix_positions.weight[: len(span)]
    for t in range(1, len(tokens)):
        seen = torch.arange(max(0, t - window) if window else 0, t)
        embedded = decoder.widen(model.get_input_embeddings()(torch.tensor(tokens)[seen]))
        inputs = decoder.input_norm(embedded + decoder.positions(seen)) + weight @ span.flatten()
        hidden = inputs[-1]
        for layer in decoder.layers:
            key, value = (
                layer.key_value(torch.cat([prefix, inputs])).unflatten(-1, (2, *layer.heads)).permute(1, 2, 0, 3)
            )
            query = layer.query(hidden).view(layer.heads)[:, None]
            hidden = layer.attention_norm(
                hidden + layer.output(F.scaled_dot_product_attention(query, key, value).flatten())
            )
            hidden = layer.output_norm(hidden + layer.feed_forward(hidden))
        terms.append(-log_probability(model, decoder.head(hidden), tokens[t]))
    return terms


def literal_losses(model, rows):
    config, mlm, pages, facts = model.config, [], [], []
    p1, p2, p3 = config.prompt_ids
    for row in rows:
        hidden = model.backbone(torch.tensor([row.input_ids])).last_hidden_state[0]
        mlm += [-log_probability(model, model.mlm_head(hidden[i]), y) for i, y in enumerate(row.labels) if y != IGNORE]
        for page in row.pages if config.knowledge in ("both", "pages") else ():
            span = span_state(model, row, page.span, config.page_marker_ids)
            pages += literal_sequence(model, span, [config.page_marker_ids[0], *page.tokens], config.decoder_window)
        for fact in row.facts if config.knowledge in ("both", "facts") else ():
            tokens = [p1, *fact.relation_tokens, p2]
            if config.pair_aware:
                span = span_state(model, row, (*fact.head, *fact.tail), config.pair_marker_ids)
            else:
                span, tokens = (
                    span_state(model, row, fact.head, config.fact_marker_ids),
                    [*tokens, *fact.tail_tokens, p3],
                )
            facts += literal_sequence(model, span, tokens, 0)
    return [
        torch.stack(terms).mean() if terms else torch.zeros((), dtype=torch.double) for terms in (mlm, pages, facts)
    ]


def load(folder, **options):
    torch.manual_seed(1)
    return UnterForPretraining.from_pretrained(folder, **options).double()


def gradients(model, loss):
    model.zero_grad()
    loss.backward(retain_graph=True)
    return {name: torch.zeros_like(p) if p.grad is None else p.grad.clone() for name, p in model.named_parameters()}


def run(model, rows):
    input_ids, targets = make_batch(model.config, rows)
    return model(input_ids, targets=targets)


def assert_literal(model):
    fast, slow = run(model, rows()), literal_losses(model, rows())
    assert_close([fast.mlm_loss, fast.page_loss, fast.fact_loss], slow, atol=1e-6, rtol=1e-6)
    assert_close(fast.loss, sum(slow), atol=1e-6, rtol=1e-6)
    for scale in (1, 3):
        assert_close(gradients(model, scale * fast.loss), gradients(model, scale * sum(slow)), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("attention", ["eager", "sdpa", "unter"])
def test_loss_and_gradients_equal_the_literal_ones(backbone, family, attention, monkeypatch):
    monkeypatch.setitem(losses.CHUNK_ROWS, "cpu", 7)
    assert_literal(load(backbone(family), attn_implementation=attention))


@pytest.mark.parametrize(
    "variant",
    [
        {"knowledge": "pages"},
        {"knowledge": "facts"},
        {"knowledge": "none"},
        {"span_representation": "boundary"},
        {"pair_aware": True},
        {"decoder_layers": 2},
        {"decoder_window": 1},
        {"decoder_window": 5},
        {"decoder_window": 0, "decoder_layers": 2},
    ],
    ids=str,
)
def test_every_variant_equals_its_literal_reading(backbone, variant):
    assert_literal(load(backbone(), **variant))


def test_gradient_checkpointing_changes_no_gradient(backbone, family):
    model = load(backbone(family)).train()
    found = []
    for _ in range(2):
        torch.manual_seed(0)
        found.append(gradients(model, run(model, rows()).loss))
        recompute_layers(model)
    assert_close(*found)


@pytest.mark.parametrize("layers", [1, 3])
def test_a_page_prediction_moves_with_two_tokens_and_the_span_alone(backbone, layers):
    model = load(backbone(), decoder_layers=layers)

    def states(page, span=(1, 2), other=(60, 61)):
        row = MaskedText([2, 20, 21, 22, 3], [IGNORE] * 5, [Page((3, 3), other), Page(span, page), Page((2, 3), other)])
        decoded = []
        with model.decoder.register_forward_hook(lambda *call: decoded.append(call[2])):
            run(model, [row])
        return decoded[0][2:-2]

    page = list(range(30, 38))
    for changed in range(len(page)):
        moved = (states(page) != states([*page[:changed], 99, *page[changed + 1 :]])).any(-1)
        assert moved.tolist() == [t in (changed + 1, changed + 2) for t in range(len(page))]
    assert (states(page) != states(page, span=(1, 1))).any(-1).all()
    assert torch.equal(states(page), states(page, other=(70, 71)))


def test_a_batch_without_targets_has_no_loss_and_still_reaches_every_weight(backbone, family):
    model = load(backbone(family))
    output = run(model, rows()[2:])
    assert [output[name].item() for name in ("loss", "mlm_loss", "page_loss", "fact_loss")] == [0, 0, 0, 0]
    output.loss.backward()
    assert all(p.grad is not None and not p.grad.any() for p in model.parameters() if p.requires_grad)


def test_the_sampled_softmax_estimates_the_exact_loss(backbone):
    model = load(backbone())
    input_ids, targets = make_batch(model.config, rows())
    size, rng = model.config.encoder_config.vocab_size, np.random.default_rng(0)
    exact = model(input_ids, targets=targets).loss
    everything = model(input_ids, targets=sample_vocabulary(targets, size, size, rng)).loss
    assert_close(gradients(model, everything), gradients(model, exact))
    estimates = [model(input_ids, targets=sample_vocabulary(targets, size, 40, rng)).loss.item() for _ in range(20)]
    assert np.std(estimates) > 0 and np.mean(estimates) == pytest.approx(exact.item(), rel=0.005)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.bfloat16), ("cpu", torch.float16)]
    + [pytest.param("cuda", dtype, marks=pytest.mark.cuda) for dtype in (torch.bfloat16, torch.float16)],
)
def test_mixed_precision_stays_near_full_precision(backbone, device, dtype):
    from accelerate.utils import send_to_device

    model = load(backbone()).float().to(device)
    input_ids, targets = send_to_device(make_batch(model.config, rows()), device)
    targets = targets._replace(counts=targets.counts * 10**6)  # a share of a large global batch must not underflow
    exact = gradients(model, model(input_ids, targets=targets).loss * 10**6)
    with torch.autocast(device, dtype):
        loss = model(input_ids, targets=targets).loss
    mixed = gradients(model, loss * 10**6)
    flat = [torch.cat([grad.flatten() for grad in found.values()]) for found in (exact, mixed)]
    assert (flat[0] - flat[1]).norm() < 0.05 * flat[0].norm()
