import json

import numpy as np
import pytest
import torch

from sasya.embed.models.fast_vit import HAS_INT8
from sasya.embed.models.image_encoder import ImageEncoder
from sasya.embed.models.int8_linear import Int8Linear
from sasya.embed.models.loading import compute_weights_id, load_tokenizer
from sasya.embed.models.text import embed_prompts
from sasya.embed.params import DEFAULT_MODEL, EmbedParams
from sasya.project.sample.plants import PLANTS, draw_image
from sasya.sources.images.decode import decode_photo


@pytest.fixture(scope="module")
def exact_encoder():
    return ImageEncoder(EmbedParams(quality="exact"), "cpu")


def encode_images(encoder, images):
    return np.concatenate([encoder([encoder.preprocess(image)]) for image in images]).astype(float)


def test_exact_vectors_match_the_transformers_implementation(exact_encoder):
    from huggingface_hub import snapshot_download
    from transformers import SiglipImageProcessor, SiglipModel

    repository, revision = compute_weights_id(DEFAULT_MODEL).split("@")
    files = ["config.json", "preprocessor_config.json", "model.safetensors"]
    directory = snapshot_download(repository, revision=revision, allow_patterns=files)
    image = draw_image(PLANTS["Zinnia elegans"], "red", 0).crop((0, 0, 384, 300))
    pixels = SiglipImageProcessor.from_pretrained(directory)(
        image, return_tensors="pt"
    ).pixel_values
    tokens = torch.tensor([[262, 266, 1226, 4397] + [1] * 60])  # "a red flower", padded in full.
    with torch.inference_mode():
        expected = SiglipModel.from_pretrained(directory)(tokens, pixels)

    assert encode_images(exact_encoder, [image])[0] @ expected.image_embeds[0].numpy() > 0.9995
    (text,) = embed_prompts(
        DEFAULT_MODEL, compute_weights_id(DEFAULT_MODEL), ["A red flower."]
    ).values()
    assert np.linalg.norm(text) == pytest.approx(111.4, abs=0.1)
    assert text @ expected.text_embeds[0].numpy() / np.linalg.norm(text) > 0.9995


@pytest.mark.slow
def test_fast_vectors_stay_close_on_real_photos(exact_encoder, shared_data):
    paths = sorted(shared_data.glob("garden/*/*"))[::150]
    images = [decode_photo(path.read_bytes()) for path in paths]
    reference = encode_images(exact_encoder, images)
    for quality, min_cosine in (("fast", 0.995), ("fastest", 0.99)):
        fast = encode_images(ImageEncoder(EmbedParams(quality=quality), "cpu"), images)
        assert (fast * reference).sum(axis=1).mean() >= min_cosine


def test_a_vector_does_not_depend_on_its_batch():
    batched = ImageEncoder(EmbedParams(quality="exact"), "cpu")
    batched.batch_size = 2  # As on a GPU, where short batches are padded.
    red, leaf = (
        batched.preprocess(draw_image(PLANTS["Zinnia elegans"], subject, 0))
        for subject in ("red", "leaf")
    )
    assert (batched([red, leaf])[0] == batched([red])[0]).all()


@pytest.mark.skipif(not HAS_INT8, reason="8-bit layers run on x86 only")
@pytest.mark.parametrize("tokens", [1, 80, 256])
def test_int8_products_do_not_saturate(tokens):
    torch.manual_seed(0)
    layer = torch.nn.Linear(768, 64).requires_grad_(False)
    layer.weight.copy_(torch.randn(64, 1).sign().expand(64, 768))  # Every pair at its bound.
    inputs = torch.ones(tokens, 768)
    inputs[:, 0] = 0
    torch.testing.assert_close(Int8Linear(layer)(inputs.clone()), layer(inputs), rtol=0.01, atol=0)


def test_moving_the_encoder_to_a_device_does_not_change_the_weights_id(tmp_path):
    import open_clip
    from safetensors.torch import save_file

    config = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
        "text_cfg": {"context_length": 4, "vocab_size": 8, "width": 8, "heads": 1, "layers": 1},
    }
    save_file(open_clip.CLIP(**config).state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    model = f"local-dir:{tmp_path}"
    expected = compute_weights_id.__wrapped__(model)
    ImageEncoder(EmbedParams(model=model), "meta")  # Like a GPU, it has no NumPy view.
    assert compute_weights_id.__wrapped__(model) == expected


@pytest.mark.slow
def test_a_partial_hub_snapshot_is_completed_and_then_needs_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**9)
    model, prompts = "hf-hub:timm/ViT-B-16-SigLIP2-256", ["a red flower"]
    expected = [[235250, 3118, 10377, 1]]
    # Fetching the model's config creates a snapshot directory without the tokenizer.
    assert load_tokenizer(model)(prompts)[:, :4].tolist() == expected
    next(tmp_path.glob("*/snapshots/*/tokenizer.json")).unlink()
    assert load_tokenizer(model)(prompts)[:, :4].tolist() == expected
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert load_tokenizer(model)(prompts)[:, :4].tolist() == expected
